"""The `paper` profile: against the literal oracle, by hand, and on awkward images."""

import dataclasses
import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from roi_qdrant.errors import ProfileError
from roi_qdrant.models import FeatureStack, Picture, Query, Weights
from roi_qdrant.profiles import resolve_profile
from roi_qdrant.profiles.paper import PaperProfile
from roi_qdrant.search.scoring import best_match
from tests import oracle

PAPER = PaperProfile()
# The float32 path against the float64 oracle.
REGION_TOLERANCE, VECTOR_TOLERANCE = 1e-5, 5e-4


def picture(pixels):
    return Picture(np.ascontiguousarray(pixels), pixels.shape[1::-1])


def scores(profile, query, images):
    stored = FeatureStack.of(images)
    matched = best_match(profile.similarities(query, stored), stored.starts, query.features.weights)
    return profile.image_scores(query, stored, matched)


def patched(*boxes, size=(320, 240), color=(255, 40, 40)):
    """A grey image with a dotted, coloured patch on each box."""
    pixels = np.full((size[1], size[0], 3), 60, np.uint8)
    for x, y, width, height in boxes:
        pixels[y : y + height : 4, x : x + width : 4] = color
    return picture(pixels)


@pytest.fixture(scope="module")
def photos():
    sizes = {"astronaut": (256, 256), "coffee": (301, 203), "chelsea": (131, 97), "rocket": (150, 222)}
    return [
        cv2.resize(getattr(data, name)(), size, interpolation=cv2.INTER_AREA) for name, size in sizes.items()
    ]


@pytest.fixture(scope="module")
def crops(photos):
    """A few hundred varied small images."""
    rng, pixels = np.random.default_rng(0), []
    for _ in range(300):
        photo = photos[rng.integers(len(photos))]
        y, x = rng.integers(np.array(photo.shape[:2]) - 64)
        pixels.append(photo[y : y + 64, x : x + 96, rng.permutation(3)])
    return [picture(crop) for crop in pixels]


@pytest.mark.parametrize(("wavelet", "intensity"), [("haar", "principal"), ("db2", "mean"), ("sym4", "luma")])
def test_features_equal_the_oracle(photos, wavelet, intensity):
    profile = PaperProfile(wavelet=wavelet, intensity=intensity)
    for pixels in photos:
        ours, literal = profile.extract(picture(pixels)), oracle.extract(pixels, wavelet, intensity)
        assert [region.box for region in ours.regions] == literal.boxes
        np.testing.assert_allclose(ours.weights, literal.weights, atol=1e-6)
        np.testing.assert_allclose(ours.vectors, literal.regions, atol=REGION_TOLERANCE)
        np.testing.assert_allclose(ours.vector, literal.vector, atol=VECTOR_TOLERANCE)


@pytest.mark.parametrize("blend", [0, 0.2, 1])
def test_scores_equal_the_oracle(photos, blend):
    ours, literal = [PAPER.extract(picture(pixels)) for pixels in photos], list(map(oracle.extract, photos))
    expected = [
        blend * oracle.region_score(literal[0], image)
        + (1 - blend) * math.exp(-oracle.attention_distance(literal[0], image) / 4)
        for image in literal
    ]
    np.testing.assert_allclose(scores(PaperProfile(blend=blend), Query(ours[0]), ours), expected, atol=1e-4)


def test_a_best_match_score_worked_by_hand():
    def image(weights, *rows):
        vectors = np.zeros((len(rows), 16), np.float32)
        vectors[:, [0, 6, 14]] = rows  # one colour, one texture and one position number
        features = PAPER.extract(patched((0, 0, 100, 100), (200, 100, 80, 80)))
        return dataclasses.replace(features, vectors=vectors, weights=np.array(weights, np.float32))

    query = image([0.75, 0.25], (0, 0, 0), (1, 1, 1))
    stored = image([0.99, 0.01], (0.5, 1, 1), (0, 0.5, 0.5))
    # The kernels are exp(-6 Δ²), exp(-7 Δ²) and exp(-2 Δ²). The heavy query region wins with the tiny one.
    first = (1 + math.exp(-7 / 4) + math.exp(-2 / 4)) / 3
    second = (math.exp(-6 / 4) + 1 + 1) / 3
    score = scores(PaperProfile(blend=1), Query(query), [stored])
    assert score == pytest.approx([0.75 * first + 0.25 * second])


def test_vector_values_are_pinned():
    """Indexes hold these numbers: if they must change, raise `PaperProfile.version`."""
    y, x = np.mgrid[:96, :128]
    image = picture(np.dstack([x * 2, (x * y) % 256, (x // 8 + y // 8) % 2 * 200]).astype(np.uint8))
    features = PAPER.extract(image)
    assert PAPER.version == 1
    vector = [0.289, 0.3787, 0.1881, 0.155, 0.1115, 0.0178, 0.1717, 0.1659]
    region = [0.403, 0.9026, 0.6585, 0.8452, 0.6088, 0.9434, 0.6509, 0.1875]
    indexed = [0.832, 0.0318, -0.1505, 0.2872, -0.004, -0.0469]
    np.testing.assert_allclose(features.vector[::152], vector, atol=2e-4)
    np.testing.assert_allclose(features.vectors[0, ::2], region, atol=2e-4)
    np.testing.assert_allclose(PAPER.index_vectors(features)[0][::24], indexed, atol=2e-3)


def test_drawn_patches_become_regions_weighted_by_area():
    first, second = PAPER.extract(patched((20, 40, 60, 40), (160, 120, 120, 80))).regions
    assert (first.kind, first.box, second.box) == ("roi", (160, 120, 120, 80), (20, 40, 60, 40))
    assert (first.weight, second.weight) == pytest.approx((0.8, 0.2))
    assert first.centroid == pytest.approx((220 / 320, 160 / 240))


def test_a_large_photo_is_described_at_the_working_size_with_boxes_at_full_size():
    small = patched((40, 80, 120, 100), size=(384, 256))
    large = picture(small.pixels.repeat(5, axis=0).repeat(5, axis=1))
    features = PAPER.extract(large)
    assert features.boxes.tolist() == [[200, 400, 600, 500]]
    np.testing.assert_allclose(features.vector, PAPER.extract(small).vector, atol=1e-6)
    assert PAPER.extract(Picture(small.pixels, large.size)).boxes.tolist() == [[200, 400, 600, 500]]
    assert max(plane.size for plane in PAPER.maps(patched(size=(6000, 300))).values()) <= 256 * 1024


def test_given_boxes_become_regions_after_the_found_ones():
    features = PAPER.extract(patched((20, 40, 60, 40)), [(20, 40, 60, 40), (319, 239, 1, 1)])
    assert features.kinds == ("roi", "box", "box")
    assert features.boxes[1:].tolist() == [[20, 40, 60, 40], [319, 239, 1, 1]]
    np.testing.assert_array_equal(features.vectors[0], features.vectors[1])
    assert features.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("zoom", [1, 5])
def test_a_query_for_the_box_of_a_stored_region_describes_it_alike(zoom):
    small = patched((40, 80, 60, 40), size=(384, 256))
    image = picture(small.pixels.repeat(zoom, axis=0).repeat(zoom, axis=1))
    (region,) = PAPER.extract(image).regions
    np.testing.assert_allclose(PAPER.extract_box(image, region.box).vectors, [region.vector], atol=1e-6)


def test_a_box_query_ignores_position_unless_told_otherwise():
    box = (20, 40, 80, 64)
    images = [PAPER.extract(patched(box)), PAPER.extract(patched((220, 160, 80, 64)))]
    features, profile = PAPER.extract_box(patched(box), box), PaperProfile(blend=1)
    assert scores(profile, Query(features, box), images) == pytest.approx([1, 1])
    here, elsewhere = scores(profile, Query(features, box, Weights(position=1)), images)
    assert here == pytest.approx(1)
    assert elsewhere < 0.7


def test_query_weights_choose_between_the_same_colour_and_the_same_place():
    box = (20, 40, 80, 64)
    images = [PAPER.extract(patched((220, 160, 80, 64))), PAPER.extract(patched(box, color=(40, 40, 255)))]
    features = PAPER.extract(patched(box))
    for weights, winner in [(Weights(1, 0, 0), 0), (Weights(0, 0, 1), 1)]:
        assert scores(PaperProfile(blend=1), Query(features, weights=weights), images).argmax() == winner


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (64, 64), (20, 4000), (4000, 20)])
@pytest.mark.parametrize("color", [(0, 0, 0), (128, 128, 128), (255, 255, 0)])
def test_a_flat_image_is_one_whole_region_with_nothing_salient(size, color):
    image = picture(np.full((size[1], size[0], 3), color, np.uint8))
    features = PAPER.extract(image)
    assert (features.kinds, features.boxes.tolist()) == (("whole",), [[0, 0, *size]])
    assert np.abs(features.vector[608:]).max() < 5e-3
    assert scores(PAPER, Query(features), [features]) == pytest.approx([1])
    assert not PAPER.saliency(image).any()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([1, 2, 5, 20, 63, 130, 700]),
    st.sampled_from([1, 3, 33, 65, 257, 4000]),
    st.booleans(),
    st.builds(
        PaperProfile,
        wavelet=st.sampled_from(["haar", "db8", "rbio3.1"]),
        block=st.sampled_from([4, 6, 16]),
        centres=st.sampled_from(["printed", "itti"]),
        coarseness=st.booleans(),
        deviations=st.booleans(),
        pca=st.booleans(),
    )
    | st.builds(PaperProfile, grid=st.integers(1, 8), deviations=st.booleans()),
)
def test_any_image_and_parameters_give_features_that_fit_the_spaces(height, width, grey, profile):
    pixels = np.random.default_rng(height).integers(256, size=(height, width, 3), dtype=np.uint8)
    image = picture(pixels[..., [0, 0, 0]] if grey else pixels)
    features, corner = profile.extract(image), (width - 1, height - 1, 1, 1)
    assert features.vector.shape == (profile.global_space.size,)
    assert profile.index_vectors(features)[0].shape == (profile.global_space.indexed_size,)
    assert features.vector.dtype == features.vectors.dtype == np.float32
    assert np.isfinite(features.vector).all()
    assert ((features.vectors >= 0) & (features.vectors <= 1)).all()
    assert (features.boxes[:, 2:] > 0).all()
    assert (features.boxes[:, :2] + features.boxes[:, 2:] <= (width, height)).all()
    assert scores(profile, Query(features), [features]) == pytest.approx([1])
    assert 0 <= scores(profile, Query(profile.extract_box(image, corner), corner), [features])[0] <= 1


def test_smaller_feature_sets_are_parts_of_the_whole_vector(photos):
    whole = PAPER.extract(picture(photos[2])).vector
    means = PaperProfile(coarseness=False, deviations=False).extract(picture(photos[2])).vector
    assert len(whole) == 1216
    np.testing.assert_array_equal(means, whole[:544])


def test_pca_keeps_most_of_each_distance_and_adds_none(photos):
    def distances(profile):
        vectors = np.stack([profile.extract(picture(pixels)).vector for pixels in photos])
        return profile.distances(vectors[0], vectors[1:])

    ratios = distances(PaperProfile(pca=True)) / distances(PAPER)
    assert PaperProfile(pca=True).global_space.size == 240
    assert ((ratios > 0.9) & (ratios < 1.01)).all()


def test_there_are_38_named_maps_and_saliency_peaks_on_the_odd_one_out():
    pixels = np.full((256, 384, 3), 120, np.uint8)
    for y, x in np.ndindex(4, 6):
        cv2.circle(pixels, (32 + 64 * x, 32 + 64 * y), 12, (230, 0, 0) if (y, x) == (2, 4) else (90,) * 3, -1)
    assert len(PAPER.maps(picture(pixels))) == 38
    saliency = PAPER.saliency(picture(pixels))
    y, x = np.unravel_index(saliency.argmax(), saliency.shape)
    assert (y * 4 // saliency.shape[0], x * 6 // saliency.shape[1]) == (2, 4)
    assert (saliency.min(), saliency.max()) == (0, 1)


@pytest.mark.parametrize("blend", [0, 0.2, 1])
def test_shallow_probes_hold_the_exhaustive_best(crops, blend):
    profile, base_depth = PaperProfile(blend=blend), 25
    images = [profile.extract(crop) for crop in crops]
    global_vectors, region_vectors = zip(*map(profile.index_vectors, images), strict=True)
    points = {"images": np.stack(global_vectors), "regions": np.concatenate(region_vectors)}
    owners = {"images": np.arange(len(images)), "regions": FeatureStack.of(images).owners}
    held = []
    for query in map(Query, images[:30]):
        candidates = set()
        for collection, vector, depth, _ in profile.probes(query):
            nearest = np.linalg.norm(points[collection] - vector, axis=1).argsort()
            candidates.update(owners[collection][nearest[: math.ceil(depth * base_depth)]])
        held += [image in candidates for image in np.argsort(-scores(profile, query, images))[:5]]
    assert np.mean(held) >= 0.97


def test_scoring_parameters_change_no_stored_number(photos):
    changed = PaperProfile(**dict.fromkeys(PaperProfile.scoring_parameters, 0.9))
    ours, theirs = PAPER.extract(picture(photos[1])), changed.extract(picture(photos[1]))
    np.testing.assert_equal((ours.vector, ours.vectors), (theirs.vector, theirs.vectors))
    np.testing.assert_equal(PAPER.index_vectors(ours), changed.index_vectors(theirs))


@pytest.mark.parametrize(
    ("settings_text", "complaint"),
    [
        ("blend=1.5", "blend"),
        ("wavelet=morl", "not a discrete PyWavelets wavelet"),
        ("block=5", "block"),
        ("color_sigma=0", "color_sigma"),
        ("alpha=nan", "alpha"),
        ("color_weight=0,texture_weight=0,position_weight=0", "cannot all be 0"),
        ("pca=true,grid=3", "pca needs grid=4"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(settings_text, complaint):
    with pytest.raises(ProfileError, match=complaint):
        resolve_profile(f"paper:{settings_text}")
