"""Bad files, arrays and boxes get one clear error, quietly and cheaply."""

import io
import os
import struct
import subprocess
import sys
import warnings
import zlib
from contextlib import suppress

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from roi_qdrant.errors import ImageError, ImageTooLargeError, InputError
from roi_qdrant.images.decode import MAX_BYTES, check_box, decode, read_file
from tests.images.test_decode import oriented, photo, saved

KINDS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and an address-space limit")


def png_claiming(width, height):
    data = saved(photo(), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def jpeg_claiming(width, height):
    data = saved(photo(), "JPEG")
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", height, width) + data[at + 4 :]


def flat_grey_jpeg(width, height):
    """A real JPEG of any size, without ever holding its pixels: every 32x8 strip is the same three bytes."""
    data = saved(Image.new("L", (32, 8), 128), "JPEG")
    at = data.index(b"\xff\xc0") + 5
    scan = data[-5:-2] * (width * height // 256)
    return data[:at] + struct.pack(">HH", height, width) + data[at + 4 : -5] + scan + data[-2:]


def decode_with_little_memory(*paths):
    """What each file gives in a process that may grow by only 100 MB."""
    script = """if True:
        import resource, sys
        from roi_qdrant.errors import ImageError
        from roi_qdrant.images.decode import decode, read_file
        cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 100_000_000
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for path in sys.argv[1:]:
            try:
                print(decode(read_file(path), 128).size)
            except ImageError as error:
                print(error.reason)
    """
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout.splitlines()


@pytest.mark.parametrize(("content", "reason"), [(b"", "empty"), (b"<html>Not found</html>", "not an image")])
def test_a_bad_file_is_named_with_its_reason(tmp_path, content, reason):
    path = tmp_path / "a.jpg"
    path.write_bytes(content)
    with pytest.raises(ImageError, match=reason) as caught:
        decode(path)
    assert caught.value.path == str(path)
    assert str(path) not in caught.value.reason


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("read", [read_file, decode])
def test_what_is_not_a_file_is_refused_without_waiting(tmp_path, read):
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, reason in [("pipe.jpg", "regular"), (".", "folder"), ("gone", "No such file"), ("a\0", "name")]:
        with pytest.raises(ImageError, match=reason):
            read(tmp_path / name)


@pytest.mark.parametrize("side", [None, 10])
@pytest.mark.parametrize(
    ("kind", "options"), [*((kind, {}) for kind in KINDS), ("JPEG", {"progressive": True})]
)
def test_truncated_files_are_reported(kind, options, side):
    data = saved(photo(), kind, **options)
    for share in (0.05, 0.5, 0.9):
        with pytest.raises(ImageError):
            decode(data[: int(len(data) * share)], side)


def test_a_tiled_heic_that_lacks_its_last_tiles_is_reported(monkeypatch):
    monkeypatch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 64, raising=False)
    data = saved(photo(256, 192), "HEIF", quality=95)
    assert decode(data + b"a trailer that is no box").size == (256, 192)
    with pytest.raises(ImageError, match="truncated HEIC file: 300 bytes"):
        decode(data[:-300])


@pytest.mark.parametrize("kind", KINDS)
def test_damage_gives_a_picture_or_an_image_error_and_no_noise(kind, capfd, recwarn):
    whole = np.frombuffer(oriented(photo(), 6, kind, compression="tiff_lzw"), np.uint8)
    random = np.random.default_rng(0)
    for _ in range(40):
        data = whole.copy()
        data[random.integers(0, len(data), 4)] = random.integers(0, 256, 4)
        with suppress(ImageError):
            assert decode(data.tobytes(), 32, max_pixels=10**6).pixels.shape[2] == 3
    assert kind == "TIFF" or capfd.readouterr().err == ""  # libtiff's own lines are the application's to stop
    assert not recwarn


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_damaged_exif_does_not_lose_the_picture(kind, recwarn):
    for exif in (b"Exif\0\0nonsense", b"Exif\0\0II*\0\x08\0\0\0\xff\x00\x12\x01"):
        assert decode(saved(photo(), kind, exif=exif)).size == (120, 90)
    assert not recwarn


def test_the_command_and_its_workers_keep_libtiff_quiet(cli, tmp_path):
    data = saved(photo(), "TIFF", compression="tiff_lzw")
    (tmp_path / "a.tif").write_bytes(data[:100] + b"\xff" * 400 + data[500:])
    script = "from roi_qdrant.ingest.pool import extract_all; from roi_qdrant.profiles import resolve_parts;"
    script += "print(*extract_all(resolve_parts('visual'), ['a.tif'], workers=1))"
    pooled = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "damaged" in pooled.stdout and pooled.stderr == ""
    assert len(cli("inspect", "a.tif").stderr.splitlines()) == 1


def test_a_warning_does_not_lose_the_picture_where_warnings_are_errors():
    data = saved(photo(), "PNG")
    chunk = b"acTL" + bytes(8)  # an animation of no frames
    data = data[:33] + struct.pack(">I", 8) + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]
    with warnings.catch_warnings(action="error"):
        assert decode(data).size == (120, 90)
        with pytest.raises(UserWarning):
            Image.open(io.BytesIO(data))


@pytest.mark.parametrize("kind", KINDS)
def test_pillows_own_pixel_limit_is_neither_applied_nor_changed(kind, monkeypatch):
    data = saved(photo(), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert decode(data, 20).size == (120, 90)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(saved(photo(), "PNG")))


def test_the_pixel_limit_holds_for_every_source():
    for source in (photo(), Image.fromarray(photo()), *(saved(photo(), kind) for kind in KINDS)):
        assert decode(source, max_pixels=120 * 90).size == (120, 90)
        with pytest.raises(ImageTooLargeError, match="120x90"):
            decode(source, max_pixels=120 * 90 - 1)


@linux_only
def test_limits_under_a_memory_cap(tmp_path):
    cases = [
        (flat_grey_jpeg(16320, 12240), None, "(16320, 12240)"),
        (jpeg_claiming(60000, 60000), None, "60000x60000 pixels is past the limit"),
        (png_claiming(20000, 20000), None, "20000x20000 pixels is past the limit"),
        (png_claiming(20000, 20000), MAX_BYTES, "20000x20000 pixels is past the limit"),
        (png_claiming(1, 10**8), None, "on a side"),
        (png_claiming(15000, 15000), None, "not enough memory"),
        (saved(photo(), "JPEG"), MAX_BYTES + 1, "bytes is past the limit"),
    ]
    paths = [tmp_path / str(number) for number in range(len(cases))]
    for path, (data, length, _) in zip(paths, cases, strict=True):
        path.write_bytes(data)
        os.truncate(path, length or len(data))
    for (_, _, expected), outcome in zip(cases, decode_with_little_memory(*paths), strict=True):
        assert expected in outcome


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (np.zeros((3, 20, 20), np.uint8), r"not \(3, 20, 20\)"),
        (np.zeros(5, np.uint8), r"not \(5,\)"),
        (np.zeros((0, 4, 3), np.uint8), "no pixels"),
        (np.zeros((4, 4, 3), np.int64), "not int64"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.full((4, 4, 3), 200.0), r"0\.\.1"),
        (None, "not NoneType"),
    ],
)
def test_a_bad_source_says_what_is_wrong(source, reason):
    with pytest.raises(ImageError, match=reason):
        decode(source)


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([10, 20, 30, 40], (10, 20, 30, 40)),
        (np.array([9.6, 20.2, 30.1, 39.9], np.float32), (10, 20, 30, 40)),
        ((-10, 70, 30, 1e308), (0, 70, 20, 10)),
    ],
)
def test_a_box_is_rounded_and_clipped(box, expected):
    assert check_box(box, (100, 80)) == expected


@pytest.mark.parametrize(
    "box",
    [
        (0, 0, 0, 5),
        (9, 9, -5, 5),
        (120, 0, 5, 5),
        (-9, 0, 9, 5),
        (0.1, 0.2, 0.7, 0.6),
        (1, 2, 3),
        (0, 0, np.nan, 5),
        (0, 0, 10**400, 5),
        "1234",
        b"1234",
        7,
    ],
)
def test_a_bad_box_is_the_callers_fault_and_names_the_size(box):
    with pytest.raises(InputError, match="120x90") as caught:
        decode(photo(), 32, box)
    assert not isinstance(caught.value, ImageError)


@settings(derandomize=True)
@given(st.lists(st.floats(-50, 150) | st.floats(), min_size=4, max_size=4))
def test_an_accepted_box_lies_inside_and_is_accepted_unchanged(numbers):
    try:
        x, y, width, height = box = check_box(numbers, (100, 80))
    except InputError:
        return
    assert 0 <= x < x + width <= 100
    assert 0 <= y < y + height <= 80
    assert check_box(box, (100, 80)) == box
