"""The same picture gives the same pixels, however it was saved."""

import io
import struct
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw

from roi_qdrant.images.decode import decode, read_file

# How a camera would have stored an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def photo(width=120, height=90, seed=0):
    blobs = np.random.default_rng(seed).integers(30, 226, (5, 6, 3), np.uint8)
    return np.asarray(Image.fromarray(blobs).resize((width, height), Image.Resampling.BICUBIC))


def saved(image, kind, **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    file = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def oriented(pixels, orientation, kind, **options):
    exif = Image.Exif()
    exif[274] = orientation
    return saved(STORED[orientation](pixels), kind, exif=exif.tobytes(), **options)


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def swapped_profile():
    """sRGB with the red and blue primaries exchanged, so that its effect is known exactly."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def cmyk_profile():
    """A printer whose inks give only greys: lightness falls from white to black with the cyan ink alone."""
    ramp = bytes(range(256))
    corners = b"".join(bytes([255 if corner < 8 else 0, 128, 128]) for corner in range(16))
    matrix = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    table = b"mft1\0\0\0\0" + bytes([4, 3, 2, 0]) + matrix + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize(
    ("kind", "options", "tolerance"),
    [
        ("PNG", {}, 0),
        ("BMP", {}, 0),
        ("PPM", {}, 0),
        ("JPEG2000", {}, 0),
        ("TIFF", {}, 0),
        ("TIFF", {"compression": "tiff_lzw"}, 0),
        ("WEBP", {"lossless": True}, 0),
        ("WEBP", {"quality": 95}, 3),
        ("JPEG", {"quality": 95}, 2),
        ("JPEG", {"quality": 95, "progressive": True}, 2),
        ("GIF", {}, 6),
        ("AVIF", {"quality": 95, "speed": 10}, 3),
        ("HEIF", {"quality": 95}, 3),
    ],
)
def test_each_format_is_read_by_content_whatever_its_name(tmp_path, kind, options, tolerance):
    path = tmp_path / "picture.JPG"
    path.write_bytes(saved(photo(), kind, **options))
    for side in (None, 40):
        picture = decode(path, side)
        assert picture.size == (120, 90)
        assert picture.pixels.dtype == np.uint8
        assert picture.pixels.flags.c_contiguous
        assert difference(picture.pixels, decode(photo(), side).pixels) <= tolerance
        assert np.array_equal(decode(read_file(path), side).pixels, picture.pixels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(kind, orientation):
    picture = decode(oriented(photo(), orientation, kind, **({} if kind == "TIFF" else {"quality": 95})), 40)
    assert picture.size == (120, 90)
    assert difference(picture.pixels, decode(photo(), 40).pixels) < 3


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(12, 64), st.sampled_from(list(STORED)))
def test_reduced_jpeg_decoding_matches_shrinking_the_whole_picture(width, height, side, orientation):
    data = oriented(photo(width, height), orientation, "JPEG", quality=95, subsampling=0)
    small, whole = decode(data, side), decode(data)
    assert small.size == whole.size == (width, height)
    assert min(side, width, height) <= min(small.pixels.shape[:2]) <= 2 * side
    assert difference(small.pixels, decode(whole.pixels, side).pixels) < 1


def test_shrinking_averages_areas():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    assert np.abs(decode(pixels, 16).pixels - pixels.reshape(16, 4, 24, 4, 3).mean((1, 3))).max() <= 0.5


def test_a_box_keeps_its_own_detail_and_is_given_in_upright_pixels():
    pixels = photo(800, 400)
    box = (600, 100, 128, 160)
    picture = decode(oriented(pixels, 6, "JPEG", quality=95), 32, box)
    assert picture.pixels.shape == (100, 200, 3)
    assert difference(picture.crop(box), decode(pixels[100:260, 600:728], 32).pixels) < 2


def test_a_panorama_keeps_its_shorter_side():
    assert decode(saved(photo(6000, 200), "JPEG"), 100).pixels.shape == (100, 3000, 3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_an_embedded_profile_is_converted_to_srgb(kind):
    options = {} if kind == "TIFF" else {"quality": 95}
    data = saved(photo()[..., ::-1], kind, icc_profile=swapped_profile(), **options)
    assert difference(decode(data).pixels, photo()) < 3


@pytest.mark.parametrize("profile", [b"not a profile", cmyk_profile()], ids=["damaged", "for other channels"])
def test_an_unusable_profile_is_ignored(profile):
    assert np.array_equal(decode(saved(photo(), "PNG", icc_profile=profile)).pixels, photo())


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_follows_its_profile_if_it_has_one(kind):
    cyan = Image.new("CMYK", (32, 32), (255, 0, 0, 0))
    assert np.allclose(decode(saved(cyan, kind), 8).pixels, (0, 255, 255), atol=2)
    assert np.allclose(decode(saved(cyan, kind, icc_profile=cmyk_profile()), 8).pixels, 0, atol=6)


def test_lab_becomes_srgb():
    assert difference(decode(saved(Image.fromarray(photo()).convert("LAB"), "TIFF")).pixels, photo()) < 2


@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        ("PNG", "u2", 65535),
        ("TIFF", "u2", 65535),
        ("TIFF", ">u2", 65535),
        ("PPM", "u2", 65535),
        ("PNG", "u2", 4095),
        ("TIFF", "i4", 10**9),
        ("TIFF", "f4", 1),
    ],
)
def test_deep_images_are_scaled_not_clipped(kind, dtype, white):
    ramp = np.tile(np.arange(256), (4, 1))
    assert np.array_equal(decode(saved((ramp / 255 * white).astype(dtype), kind)).pixels[..., 1], ramp)


def test_one_bit_detail_is_averaged_to_grey():
    checks = np.indices((64, 64)).sum(0) % 2 == 0
    assert np.allclose(decode(saved(checks, "TIFF", compression="group4"), 16).pixels, 128, atol=1)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "AVIF"])
def test_an_animation_gives_its_first_frame(kind):
    first, second = (Image.new("RGB", (32, 32), color) for color in ("red", "blue"))
    data = saved(first, kind, save_all=True, append_images=[second])
    assert np.allclose(decode(data).pixels, (255, 0, 0), atol=4)


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (128, 255), (255, 0)])
@pytest.mark.parametrize(
    ("kind", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("TIFF", "RGBA"), ("GIF", "RGBA")]
)
def test_a_drawing_on_transparent_ground_stays_visible(ink, ground, kind, mode):
    drawing = Image.new("RGBA", (64, 64), (ink, ink, ink, 0))
    ImageDraw.Draw(drawing).rectangle((0, 0, 31, 31), (ink, ink, ink, 255))
    expected = np.full((16, 16, 3), ground)
    expected[:8, :8] = ink
    assert np.array_equal(decode(saved(drawing.convert(mode), kind), 16).pixels, expected)


@pytest.mark.parametrize(("dtype", "key"), [("u1", 7), ("u2", 60000)])
def test_a_colour_key_is_transparent(dtype, key):
    data = saved(np.array([[0, key]], dtype), "PNG", transparency=key)
    assert decode(data).pixels[0, :, 0].tolist() == [0, 255]


def test_arrays_of_every_kind_agree():
    rgb = photo()
    opaque = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    for array in (opaque, rgb * np.uint16(257), rgb / 255, (rgb / 255).astype("f2"), np.asfortranarray(rgb)):
        assert np.array_equal(decode(array).pixels, rgb)
    for grey in (rgb[..., 0], rgb[..., :1]):
        assert np.array_equal(decode(grey).pixels, rgb[..., [0, 0, 0]])
    assert decode(np.array([[False, True]])).pixels[0, :, 0].tolist() == [0, 255]


def test_the_callers_image_is_left_as_it_was():
    data = oriented(photo()[..., ::-1], 6, "JPEG", icc_profile=swapped_profile(), quality=95)
    image = Image.open(io.BytesIO(data))
    assert difference(decode(image, 20).pixels, decode(photo(), 20).pixels) < 3
    assert image.getexif()[274] == 6
    assert np.array_equal(image, Image.open(io.BytesIO(data)))


def test_threads_get_the_same_pixels():
    files = [saved(photo(seed=seed), "JPEG", icc_profile=swapped_profile()) for seed in range(4)] * 20
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(decode, files))
    assert all(
        np.array_equal(one.pixels, decode(data).pixels) for one, data in zip(together, files, strict=True)
    )


@pytest.mark.parametrize("ending", [".png", ".tif", ".ppm", ".jp2", None])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize(("low", "high"), [(0, 255), (0, 1023), (0, 4095), (0, 16383), (30_000, 31_000)])
def test_deep_values_in_a_small_part_of_the_range_are_spread_over_it(ending, grey, low, high):
    pixels = cv2.normalize(photo()[..., 0] if grey else photo(), None, 0, 255, cv2.NORM_MINMAX)
    deep = (low + pixels / 255 * (high - low)).round().astype(np.uint16)
    if low:
        deep[0, 0] = 0  # a dead pixel
    ending = ".pgm" if grey and ending == ".ppm" else ending
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if ending == ".jp2" else []
    source = (
        cv2.imencode(ending, deep if grey else deep[..., ::-1], lossless)[1].tobytes() if ending else deep
    )
    assert difference(decode(source).pixels, decode(pixels).pixels) < 4


def test_a_dim_8_bit_picture_and_a_plain_deep_one_stay_as_they_are():
    assert np.array_equal(decode(saved(photo() // 8, "PNG")).pixels, photo() // 8)
    assert (decode(np.full((8, 8, 3), 128 * 257, np.uint16)).pixels == 128).all()


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF"])
@pytest.mark.parametrize("ground", [0, 255])
def test_an_animation_that_fades_in_gives_its_clearest_frame(kind, ground):
    shares = (0, 0.4, 1, 0.5)
    first, *rest = (Image.fromarray((ground + (photo() * 1.0 - ground) * one).astype("u1")) for one in shares)
    assert difference(decode(saved(first, kind, save_all=True, append_images=rest)).pixels, photo()) < 7
