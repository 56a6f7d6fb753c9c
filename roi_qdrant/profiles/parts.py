"""A profile as a list of parts: one decode, one record and one schema for them all."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeGuard

import numpy as np

from roi_qdrant.engines.base import Sparse, VectorShape
from roi_qdrant.errors import ImageError, InputError, ProfileError
from roi_qdrant.ids import MAX_REGIONS
from roi_qdrant.images.decode import ImageSource, check_box, decode
from roi_qdrant.models import FIRST, Array, Box, Features, Picture, Query
from roi_qdrant.profiles.base import Part, Profile, Space
from roi_qdrant.profiles.checks import check_features, check_vector
from roi_qdrant.profiles.packing import Packer, thumbnail_of
from roi_qdrant.store.manifest import Manifest, PartEntry
from roi_qdrant.store.schema import MAIN_SPACE, Blobs, Encoded, Exported, Regions, Schema

PACKED, _READABLE = "packed", "readable"
Known = Mapping[str, Blobs]
"""What has been extracted already: each part's blobs under its own names for them, by the part's name."""


class Scorer(NamedTuple):
    """A part that ranks, and where the store keeps what it ranks by."""

    profile: Profile
    packer: Packer
    blob: str
    space: str  # of its vectors, among both images and regions


@dataclass(frozen=True)
class Parts:
    """The first ranks by image. A later `Profile` ranks by words if it can, or waits for the day it leads."""

    all: tuple[Part, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.all[0], Profile):
            raise ProfileError(
                f"{self.all[0].name!r} cannot rank images, so it cannot come first: write visual+{self.name}"
            )

    @property
    def name(self) -> str:
        return "+".join(part.name for part in self.all)

    @property
    def versions(self) -> list[int]:
        return [part.version for part in self.all]

    @property
    def first(self) -> Profile:
        assert isinstance(self.all[0], Profile)
        return self.all[0]

    @cached_property
    def staged(self) -> list[Part]:
        """Those that have a stage in a search."""
        return [part for part in self.all if type(part).judge is not Part.judge]

    @cached_property
    def keypoints(self) -> Part | None:
        """The part that also tells cropped and edited copies."""
        return next((part for part in self.all if part.name == "keypoints"), None)

    @cached_property
    def side(self) -> int:
        return max(part.side for part in self.all)

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        """The parts whose regions are searched, by the name that a query has for each."""
        later = {part.name: _later_scorer(part) for part in self.all[1:] if _reads_words(part)}
        return {FIRST: Scorer(self.first, Packer(self.first), PACKED, MAIN_SPACE)} | later

    def identities(self) -> list[PartEntry]:
        """Fetches any model. Two parts with one identity store the same for an image."""
        return [PartEntry(one.name, one.version, one.stored_parameters(), one.prepare()) for one in self.all]

    def manifest(self) -> Manifest:
        identities = self.identities()
        pairs = zip(identities, self.all, strict=True)
        entries = [entry._replace(parameters=part.model_dump(mode="json")) for entry, part in pairs]
        is_plain = len(self.all) == len(self.schema().images) == 1 and not self.first.blob_names
        return Manifest.new(entries, identities, 1 if is_plain else 2)

    def schema(self) -> Schema:
        images: dict[str, VectorShape | None] = {
            one.space: _shape(one.profile.global_space) for one in self.scorers.values()
        }
        for part in self.all:
            images |= {
                part.qualified(name): one and _shape(one) for name, one in part.vector_spaces().items()
            }
        return Schema(images, {one.space: _shape(one.profile.region_space) for one in self.scorers.values()})

    def encode(self, picture: Picture | None, boxes: Sequence[Box], known: Known) -> Encoded:
        """`picture` is needed only for the parts that are not known."""
        blobs: Blobs = {}
        vectors: dict[str, Array | Sparse] = {}
        regions: dict[str, Regions] = {}
        for part in self.all:
            if part.name in known:
                own, features = known[part.name], None
            else:
                assert picture is not None
                own, features = self._extract(part, picture, boxes)
            if scorer := self.scorers.get(FIRST if part is self.first else part.name):
                features = features or _unpacked(scorer.packer, own)
                vectors[scorer.space], rows = scorer.profile.index_vectors(features)
                regions[scorer.space] = Regions(features, rows)
            blobs |= {stored: own[name] for name, stored in stored_names(part, part is self.first).items()}
            for name, vector in part.make_vectors(own).items():
                vectors[part.qualified(name)] = check_vector(part, name, vector)
        encoded = Encoded(blobs, vectors, regions)
        if encoded.region_count > MAX_REGIONS:
            raise ImageError(
                f"the parts gave {encoded.region_count} regions, past the limit of {MAX_REGIONS}"
            )
        return encoded

    @property
    def reader_of_words(self) -> str | None:
        """Its name among the `scorers`."""
        return next((name for name, one in self.scorers.items() if _reads_words(one.profile)), None)

    def describe_words(self, text: str) -> Query:
        if (name := self.reader_of_words) is None:
            raise InputError(f"this index cannot be searched by words: {self.remedy('words')}")
        return replace(self.scorers[name].profile.describe_words(text), part=name)

    def remedy(self, lacking: str) -> str:
        return f"run `roi-qdrant reindex --profile {self.name}+{lacking}`"

    def describe(self, image: ImageSource, box: Box | None = None) -> Query:
        return self.query(self.decode_query(image, box), box)

    def decode_query(self, image: ImageSource, box: Box | None) -> Picture:
        return decode(image, max(part.side for part in (self.first, *self.staged)), box)

    def query(self, picture: Picture, box: Box | None, judged: bool = True) -> Query:
        box = None if box is None else check_box(box, picture.size)
        own = self._shrunk(picture, self.first, box)
        features = self.first.extract_query(own) if box is None else self.first.extract_box(own, box)
        judges = self.staged if judged else ()
        examples = {one.name: one.make_example(self._shrunk(picture, one, box), box) for one in judges}
        return Query(features, box, examples=examples)

    @property
    def finders_of_objects(self) -> dict[str, Profile]:
        """Those of the `scorers` that have a way of their own, or else the first."""
        profiles = {name: one.profile for name, one in self.scorers.items()}
        own = {
            name: one for name, one in profiles.items() if type(one).find_objects is not Profile.find_objects
        }
        return own or {FIRST: self.first}

    def staged_blob_names(self) -> list[str]:
        return [part.qualified(name) for part in self.staged for name in part.blob_names]

    def stored_query(self, features: Features, blobs: Blobs) -> Query:
        examples = {one.name: one.stored_example(one.own_blobs(blobs), features.size) for one in self.staged}
        return Query(features, examples=examples)

    def _extract(self, part: Part, picture: Picture, boxes: Sequence[Box]) -> tuple[Blobs, Features | None]:
        picture = self._shrunk(picture, part, None)
        blobs = dict(part.make_blobs(picture))
        if blobs.keys() != {*part.blob_names}:
            raise ProfileError(f"the part {part.name!r} made the blobs {[*blobs]}, not {[*part.blob_names]}")
        if not isinstance(part, Profile):
            return blobs, None
        features = part.extract(picture, boxes)
        check_features(part, features)
        packer = self.scorers[FIRST].packer if part is self.first else Packer(part)
        blobs[PACKED] = packer.pack(features, thumbnail_of(picture))
        if part is not self.first:
            blobs[_READABLE] = _pack_arrays((features.colors, features.textures))
        return blobs, features

    def _shrunk(self, picture: Picture, part: Part, box: Box | None) -> Picture:
        """About as the decoder would have given it to this part alone."""
        if len(self.all) == 1:
            return picture
        rows, columns = (picture.crop(box) if box else picture.pixels).shape[:2]
        return Picture(decode(picture.pixels, part.side, (0, 0, columns, rows)).pixels, picture.size)


def stored_names(part: Part, is_first: bool) -> dict[str, str]:
    """The store's name for each of a part's blobs."""
    extras = (PACKED, _READABLE) if isinstance(part, Profile) and not is_first else ()
    return {name: part.qualified(name) for name in (*part.blob_names, *extras)} | (
        {PACKED: PACKED} if is_first else {}
    )


def known_from(exported: Exported, names: Mapping[str, Mapping[str, str]], first: str) -> Known:
    """`names` holds the `stored_names` of some parts, and `first` is the part that leads in that store."""
    known = {
        part: {name: exported.blobs[stored] for name, stored in own.items()} for part, own in names.items()
    }
    if first in known:
        known[first][_READABLE] = _pack_arrays(exported.readable or ())
    return known


def _reads_words(part: Part) -> TypeGuard[Profile]:
    return isinstance(part, Profile) and type(part).describe_words is not Profile.describe_words


def _later_scorer(part: Profile) -> Scorer:
    return Scorer(part, Packer(part), part.qualified(PACKED), part.name)


def _unpacked(packer: Packer, blobs: Blobs) -> Features:
    features = packer.unpack([blobs[PACKED]])[0].features(0)
    if not blobs[_READABLE]:
        return features
    file = io.BytesIO(blobs[_READABLE])
    return replace(features, colors=np.load(file), textures=np.load(file))


def _shape(space: Space) -> VectorShape:
    return VectorShape(space.indexed_size or space.size, space.distance)


def _pack_arrays(arrays: Sequence[Array]) -> bytes:
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array.astype(np.float32))
    return file.getvalue()
