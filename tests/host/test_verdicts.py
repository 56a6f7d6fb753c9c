"""The verdict of `keypoints` on another system's results, and on a server."""

import numpy as np
import pytest

from roi_qdrant import ImageIndex, ImageRecord
from tests.host.shop import QUERY, ids, matching, open_shop, point
from tests.photos import save
from tests.profiles.keypoint_photos import SIZE, busy, corners, lettered, placed

OUTLINE = [[130, 60], [390, 100], [370, 300], [100, 250]]
PLAIN, CAPTIONED, PRINTED, NOT_INDEXED = 3, 4, 5, 6


def pictures():
    """Their query ranks the three that show photo 1 last."""
    strangers = [busy(2), busy(3), lettered(busy(4), 0, (120, 220))]
    return [
        *strangers,
        busy(1),
        lettered(busy(1), 0, (120, 220)),
        placed(busy(1), OUTLINE, busy(5, (480, 360))),
    ]


@pytest.fixture
def attached(client):
    shown = pictures()
    open_shop(client, [point(n, seed=n, shop=n % 2) for n in range(len(shown))])
    with ImageIndex.open(client, profile="visual+keypoints") as index:
        index.attach("products", "seed", loader=lambda one: shown[one.id], workers=0)
        client.upsert("products", [point(NOT_INDEXED, seed=NOT_INDEXED)])
        yield index


@pytest.fixture(params=["rerank", "hybrid"])
def blended(request, attached, client):
    if request.param == "hybrid":
        return lambda image, **options: attached.hybrid(image, **QUERY, **options)
    theirs = client.query_points("products", **QUERY)
    return lambda image, **options: attached.rerank(image, theirs, **options)


def test_verified_hits_come_first_with_the_scores_of_a_search(attached, blended):
    searched = attached.search(busy(1), verify="only")
    assert sorted(ids(searched)) == [PLAIN, CAPTIONED, PRINTED]
    for share in (0, 1):
        hits = blended(busy(1), share=share)
        assert (
            [hit.verified for hit in hits] == [hit.score >= 0.5 for hit in hits] == [True] * 3 + [False] * 4
        )
        assert [(hit.id, hit.score, hit.outline) for hit in hits[:3]] == [
            (hit.id, hit.score, hit.outline) for hit in searched
        ]
    assert blended(busy(1), verify="only") == blended(busy(1))[:3]
    assert ids(blended(busy(1), verify="off", share=0)) == [*range(NOT_INDEXED + 1)]
    assert blended(busy(7), verify="only") == []


def test_min_score_cuts_where_it_does_in_a_search(attached, blended):
    every = blended(busy(1))
    assert min(hit.region_score for hit in every if hit.path or hit.box) > 0.5
    for least, count in ((0.5, 3), (every[1].score, 2), (every[1].score + 1e-4, 1)):
        assert blended(busy(1), min_score=least) == every[:count]
        assert ids(attached.search(busy(1), min_score=least)) == ids(every[:count])
    assert blended(busy(7), min_score=0.5) == []


def test_their_filter_holds_for_a_verified_hit(attached):
    hits = attached.hybrid(busy(1), **QUERY, query_filter=matching("shop", 1), verify="only")
    assert ids(hits) == [PLAIN, PRINTED]


def test_a_server_finds_by_visual_words_what_colours_miss(server, protocol, tmp_path):
    wall = placed(busy(1), corners() + 40, np.full((480, 760, 3), 90, np.uint8))
    wall = placed(busy(1), corners() + np.array([400, 200]), wall).mean(2).astype(np.uint8)
    rng = np.random.default_rng(0)
    shuffled = [busy(1)[rng.permutation(SIZE[1])] for _ in range(6)]
    files = [save(pixels, tmp_path / f"{n}.png") for n, pixels in enumerate([wall, *shuffled])]
    with server.open(protocol, profile="keypoints") as index:
        index.ingest([ImageRecord(file, n, {"shop": min(n, 1)}) for n, file in enumerate(files)], workers=0)
        assert 0 not in ids(index.search(busy(1), verify="off", candidates=1, limit=3))
        [hit] = index.search(busy(1), verify="only", candidates=1, limit=1)
        assert hit.id == 0
        assert np.abs(np.subtract(sorted(hit.boxes), [(40, 40, *SIZE), (400, 200, *SIZE)])).max() <= 2
        assert index.search(busy(1), verify="only", where="shop=1") == []
