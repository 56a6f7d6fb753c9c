"""Point ids. An image's key follows from its id, and a region's key from its image's."""

import hashlib
import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any
from uuid import UUID, uuid5

from roi_qdrant.errors import InputError
from roi_qdrant.models import ImageId

Key = int | UUID

MAX_REGIONS = 256
_MAX_ID_LENGTH = 1024
_REGION_TAG = 0x726F6971_0000_80  # the top 56 bits of a region's UUID that holds its image's integer key
_LATER_IMAGE = "#image="
_DECIMAL = re.compile(r"0|[1-9][0-9]{0,19}")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def plain_id(image_id: object) -> ImageId:
    """The id as JSON can hold it, or an error if it cannot name an image."""
    if type(image_id) is int and 0 <= image_id < 2**64:  # first, since `Integral` is slow to test
        return image_id
    if isinstance(image_id, UUID):
        return str(image_id)
    if isinstance(image_id, str):
        if 0 < len(image_id) <= _MAX_ID_LENGTH and image_id.encode(errors="replace").decode() == image_id:
            return image_id
    elif isinstance(image_id, Integral) and not isinstance(image_id, bool) and 0 <= int(image_id) < 2**64:
        return int(image_id)
    raise InputError(
        f"an id is an unsigned 64-bit integer or text of 1 to {_MAX_ID_LENGTH} characters, "
        f"not {image_id!r:.80}"
    )


def key_of(image_id: object) -> Key:
    """Qdrant's own kinds of id stand for themselves, in any spelling. Other text is hashed."""
    plain = plain_id(image_id)
    if isinstance(plain, int):
        return plain
    if _DECIMAL.fullmatch(plain) and int(plain) < 2**64:
        return int(plain)
    if _UUID.fullmatch(plain):
        return UUID(plain)
    return short_hash(plain.encode())


def point_keys(ids: Any) -> list[Key]:
    """Of one id of a Qdrant point, or of many. No other text can be one."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    named = [*map(plain_id, ids if several else [ids])]
    for one in named:
        if isinstance(one, str) and not (_UUID.fullmatch(one) or str(key_of(one)) == one):
            raise InputError(f"the id of a point is an unsigned integer or a UUID, not {one!r:.80}")
    return [*dict.fromkeys(map(key_of, named))]


def image_id_of(point: ImageId, number: int) -> ImageId:
    """The first image of an attached point has the point's own id."""
    return point if number == 1 else f"{key_of(point)}{_LATER_IMAGE}{number}"


def point_id_in(later_image: ImageId) -> ImageId:
    point = str(later_image).partition(_LATER_IMAGE)[0]
    return int(point) if _DECIMAL.fullmatch(point) else point


def short_hash(data: bytes) -> int:
    """63 bits, so that it fits both a point id and an integer payload."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1


def region_keys(image: Key, stop: int, start: int = 0) -> list[Key]:
    if isinstance(image, UUID):
        return [uuid5(image, str(number)) for number in range(start, stop)]
    if image < 2**56:  # integers cost a fraction of what UUIDs do
        return [*range(image << 8 | start, (image << 8) + stop)]
    first = _REGION_TAG << 72 | image << 8
    return [UUID(int=first | number) for number in range(start, stop)]


def owner_of(region: Key) -> int | None:
    """The image key inside a region key. None for an image keyed by UUID, which leaves no room."""
    if isinstance(region, int):
        return region >> 8
    bits = region.int
    return (bits >> 8) & (2**64 - 1) if bits >> 72 == _REGION_TAG else None
