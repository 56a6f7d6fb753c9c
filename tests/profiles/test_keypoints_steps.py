"""The steps of `keypoints`, on drawn pictures whose answer is known."""

import cv2
import numpy as np
import pytest

from roi_qdrant.models import Picture
from roi_qdrant.profiles.keypoints import KeypointsProfile, View, short_probe, verify
from roi_qdrant.profiles.keypoints.candidates import votes, word_vector
from roi_qdrant.profiles.keypoints.codec import KEYPOINTS, pack_keypoints, unpack_keypoints
from roi_qdrant.profiles.keypoints.detection import find_peaks, scale_space
from roi_qdrant.profiles.keypoints.extraction import stored_keypoints
from roi_qdrant.profiles.keypoints.geometry import area_of, fit, moved, overlap
from roi_qdrant.profiles.keypoints.occurrences import more_boxes
from roi_qdrant.profiles.keypoints.verification import by_pixels
from tests.profiles.keypoint_photos import SIZE, busy, corners, lettered, placed

WHITE = np.full((*SIZE[::-1], 3), 255, np.uint8)


def blobs(pixels):
    return KeypointsProfile().make_blobs(Picture(np.ascontiguousarray(pixels), pixels.shape[1::-1]))


def stored(pixels):
    return View.of_blobs(blobs(pixels), pixels.shape[1::-1])


def asked(pixels):
    return View.of_picture(Picture(pixels, pixels.shape[1::-1]))


def is_verified(query, hit):
    match = verify(query, hit)
    return bool(match and match.verified)


@pytest.mark.parametrize("deviation", [2.0, 3.3, 9.0])
def test_a_blob_is_found_at_its_place_and_scale(deviation):
    y, x = np.indices((120, 160))
    peaks = find_peaks(scale_space(200 * np.exp(-((x - 70.3) ** 2 + (y - 55.6) ** 2) / 2 / deviation**2)))
    best = peaks.contrasts.argmax()
    assert abs(peaks.places[best] - (70.3 + 55.6j)) < 0.1 * deviation
    assert peaks.scales[best] == pytest.approx(deviation, rel=0.15)


def test_a_bold_caption_leaves_keypoints_to_a_faint_picture():
    found = stored_keypoints(lettered(busy(1) // 6 + 60, 0, (30, 60)))
    assert (found.places.imag > 0.3 * found.size[1]).sum() > 70


def test_a_keypoint_survives_in_twelve_bytes():
    found = stored_keypoints(busy(1))
    blob = pack_keypoints(found)
    back = unpack_keypoints(blob)
    assert len(blob) == 4 + 12 * len(found) > 3000
    assert np.abs(back.places - found.places).max() < 0.3
    assert np.abs(np.log(back.frames / found.frames)).max() < 0.1
    assert (back.descriptors * found.descriptors).sum(1).mean() > 0.88


def test_a_mirror_image_has_the_same_words():
    ours, mirrored, other = (
        set(word_vector(blobs(pixels)[KEYPOINTS])[0]) for pixels in (busy(1), busy(1)[:, ::-1], busy(2))
    )
    assert len(ours & mirrored) > 0.4 * len(ours) > 8 * len(ours & other)
    assert len(mirrored.intersection(short_probe(blobs(busy(1))[KEYPOINTS], 40)[0])) > 12


def test_the_vote_picks_the_source_of_a_crop():
    images = [blobs(pixels)[KEYPOINTS] for pixels in (busy(2), WHITE, busy(1), busy(3))]
    supports = votes(asked(busy(1)[40:160, 200:60:-1]).matcher, images)
    assert supports[2] > 5 > 2 > np.delete(supports, 2).max()


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_homography_is_recovered(mirrored):
    matrix = np.array([[0.9, 0.2, 30], [-0.1, 1.2, 5], [4e-4, -3e-4, 1]]) * [1 - 2 * mirrored, 1, 1]
    points = np.random.default_rng(0).uniform(0, 300, (60, 2)) @ [1, 1j]
    found = fit(points, moved(matrix, points), np.ones(60), mirrored)
    assert np.abs(moved(found, points) - moved(matrix, points)).max() < 0.2


def test_the_overlap_leaves_out_what_lies_behind_the_horizon():
    shared = overlap(np.array([[1, 0, 0], [0, 1, 0], [-0.02, 0, 1]]), (100, 100), (200, 200))
    assert 0.9 < area_of(shared) / 200**2 <= 1
    assert not len(overlap(np.array([[1, 0, 500], [0, 1, 0], [0, 0, 1]]), (100, 100), (200, 200)))


@pytest.mark.parametrize(
    ("edit", "mirrored", "turn", "covers"),
    [
        (lambda pixels: cv2.resize(pixels, (160, 120), interpolation=cv2.INTER_AREA), False, 0, (1, 1)),
        (lambda pixels: pixels[:, ::-1], True, 0, (1, 1)),
        (lambda pixels: np.rot90(pixels, -1), False, 90, (1, 1)),
        (lambda pixels: np.rot90(pixels[:, ::-1]), True, -90, (1, 1)),
        (lambda pixels: pixels[60:180, 80:240], False, 0, (0.25, 1)),
        (lambda pixels: np.vstack([WHITE, pixels]), False, 0, (1, 0.5)),
        (lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2), False, 0, (1, 1)),
        (lambda pixels: (255 * (pixels / 255) ** [0.5, 1, 1.9]).astype(np.uint8), False, 0, (1, 1)),
        (lambda pixels: lettered(pixels, 0, (120, 220)), False, 0, (1, 1)),
    ],
)
def test_two_stored_copies_tell_how_they_differ(edit, mirrored, turn, covers):
    match = verify(stored(busy(1)), stored(edit(busy(1))))
    assert match.same_picture
    assert match.mirrored == mirrored
    assert match.turn == pytest.approx(turn, abs=1)
    assert match.covers == pytest.approx(covers, abs=0.03)


def test_a_print_in_perspective_is_outlined_either_way_round():
    outline = [[130, 60], [390, 100], [370, 300], [100, 250]]
    room = placed(busy(1), outline, busy(2, (480, 360)))
    assert np.abs(verify(asked(busy(1)), stored(room)).outline - outline).max() < 3
    back = verify(asked(room), stored(busy(1)))
    assert back.verified
    assert back.box == pytest.approx((0, 0, *SIZE), abs=1)


def captioned(seed):
    return lettered(busy(seed), 0, (120, 220))


def framed(seed):
    return placed(busy(seed), corners((240, 160)) + 40, busy(9))


def windowed(seed):
    page = lettered(np.full((400, 560, 3), 250, np.uint8), 0, range(20, 400, 22), 0.55, (0, 0, 0), 1)
    return placed(busy(seed), corners((240, 180)) + 100, page)


def slide(seed):
    return np.vstack([busy(9)[:50], lettered(WHITE, seed, range(40, 220, 40), 0.7, (0, 0, 0), 2)])


@pytest.mark.parametrize("template", [captioned, framed, windowed, slide])
def test_shared_boilerplate_is_no_match(template):
    query = asked(template(1))
    assert verify(query, stored(template(1))).verified
    other = verify(query, stored(template(2)))
    assert len(other.pairs) > 15
    assert not other.verified


def test_another_frame_of_a_burst_is_the_same_scene_but_not_the_same_picture():
    first, second = (placed(busy(2)[:70, :60], corners((60, 70)) + at, busy(1)) for at in (60, 130))
    match = verify(stored(first), stored(second))
    assert match.verified
    assert not match.same_picture


def test_a_smooth_detail_is_found_by_its_pixels():
    smooth = cv2.GaussianBlur(busy(1), (0, 0), 3)
    detail = asked(cv2.resize(smooth[90:170, 240:140:-1], None, fx=2, fy=2))
    match = by_pixels(detail, stored(smooth))
    assert match.mirrored
    assert match.box == pytest.approx((141, 90, 100, 80), abs=2)
    assert by_pixels(detail, stored(cv2.GaussianBlur(busy(2), (0, 0), 3))) is None


RAMP = np.broadcast_to(np.linspace(0, 255, SIZE[0]).astype(np.uint8)[:, None], WHITE.shape)


@pytest.mark.parametrize(
    "pixels", [WHITE, RAMP, WHITE[:1, :1], busy(1)[:1], np.tile(busy(1)[:, :2], (30, 1, 1))]
)
def test_plain_and_thin_pictures_match_nothing(pixels):
    assert not is_verified(asked(pixels), stored(pixels))
    assert not is_verified(asked(pixels), stored(busy(2)))
    assert not is_verified(asked(busy(2)), stored(pixels))


def test_each_occurrence_is_boxed_once_and_a_sibling_is_not():
    shelf, logo = busy(2, (720, 480)), busy(1)[40:200, 60:260]
    boxes = [(20, 30, 200, 160), (220, 30, 200, 160), (480, 250, 150, 120)]
    for x, y, *size in boxes:
        shelf = placed(logo, corners(size) + np.array([x, y]), shelf)
    sibling = placed(busy(3)[:120, :130], corners((130, 120)) + np.array([35, 20]), logo.copy())
    first = verify(asked(logo), stored(placed(sibling, corners((200, 160)) + np.array([100, 280]), shelf)))
    assert np.abs(np.subtract(sorted([first.box, *more_boxes(first)]), boxes)).max() <= 3
    assert more_boxes(verify(asked(logo), stored(busy(1)))) == []
