"""The stored forms: keypoints in 12 bytes each, and a thumbnail of a few kilobytes."""

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.extraction import Keypoints, resized, stored_count
from roi_qdrant.profiles.keypoints.vocabulary import vocabulary

KEYPOINTS, THUMBNAIL = "points", "thumbnail"  # the names of the blobs
HEADER = np.dtype([("width", "<u2"), ("height", "<u2")])
RECORD = np.dtype([("code", "<u8"), ("pose", "<u4")])
PLACES, ANGLES, SCALES = 1024, 64, 32  # with the flip they fill 32 bits
SCALES_AN_OCTAVE = 5  # finer than the detector measures, and still six octaves in all
POSE = (PLACES, PLACES, SCALES, ANGLES, 2)
"""The digits of a pose: x, y, scale, angle, and whether it is flipped."""

THUMBNAIL_PIXELS = 42  # for each keypoint that the picture may keep: 128 × 128 for a usual photo
THUMBNAIL_BYTES = 7  # likewise, so that the thumbnail is the smaller of the two blobs
QUALITIES = (85, 70, 55, 40, 28, 18)  # below the last, JPEG's blocks pass for edges


def pack_keypoints(keypoints: Keypoints) -> bytes:
    width, height = keypoints.size
    codes, flipped = vocabulary().encode(keypoints.descriptors)
    digits = (
        (keypoints.places.real + 0.5) * (PLACES / width),
        (keypoints.places.imag + 0.5) * (PLACES / height),
        np.log2(np.abs(keypoints.frames)) * SCALES_AN_OCTAVE,
        np.angle(keypoints.frames) * (ANGLES / 2 / np.pi) % ANGLES,
        flipped,
    )
    records = np.empty(len(keypoints), RECORD)
    records["pose"] = np.ravel_multi_index([digit.astype(int) for digit in digits], POSE, mode="clip")
    records["code"] = codes
    return np.array(keypoints.size, HEADER).tobytes() + records.tobytes()


def unpack_keypoints(blob: bytes) -> Keypoints:
    size = size_of(blob)
    return Keypoints(size, *unpack_records(records_of(blob), np.array(size))[:3])


def size_of(blob: bytes) -> tuple[int, int]:
    """The working size of the picture."""
    width, height = np.frombuffer(blob, HEADER, 1)[0].tolist()
    return width, height


def records_of(blob: bytes) -> Array:
    """One RECORD for each keypoint, the best first."""
    return np.frombuffer(blob, RECORD, offset=HEADER.itemsize)


def places_of(records: Array) -> Array:
    """(N, 2): x and y as shares of the picture's sides."""
    return ((np.stack(np.unravel_index(records["pose"], POSE)[:2], 1) + 0.5) / PLACES).astype(np.float32)


def unpack_records(records: Array, sizes: Array) -> tuple[Array, Array, Array, Array]:
    """Places, frames, descriptors and flips. `sizes` is one working size, or one for each record."""
    x, y, scale, angle, flipped = np.unravel_index(records["pose"], POSE)
    places = ((x + 0.5) * sizes[..., 0] + 1j * (y + 0.5) * sizes[..., 1]) / PLACES - (0.5 + 0.5j)
    descriptors = vocabulary().decode(records["code"], flipped)
    return places.astype(np.complex64), _SCALES[scale] * _TURNS[angle], descriptors, flipped


_SCALES = (2 ** ((np.arange(SCALES) + 0.5) / SCALES_AN_OCTAVE)).astype(np.float32)
_TURNS = np.exp(2j * np.pi * (np.arange(ANGLES) + 0.5) / ANGLES).astype(np.complex64)


def pack_thumbnail(pixels: Array, working_size: tuple[int, int]) -> bytes:
    """A JPEG of the best quality that fits, so that a smooth picture, with few keypoints, keeps most."""
    count, (height, width) = stored_count(working_size), pixels.shape[:2]
    factor = min((THUMBNAIL_PIXELS * count / (width * height)) ** 0.5, working_size[0] / width, 1)
    small = resized(pixels, (max(round(width * factor), 1), max(round(height * factor), 1)))
    small = cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
    for quality in QUALITIES:
        _, data = cv2.imencode(
            ".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        )
        if len(data) <= THUMBNAIL_BYTES * count:
            break
    return data.tobytes()


def unpack_thumbnail(blob: bytes) -> Array:
    """RGB pixels."""
    pixels = cv2.imdecode(np.frombuffer(blob, np.uint8), cv2.IMREAD_COLOR)
    assert pixels is not None
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
