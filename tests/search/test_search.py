"""The kinds of query, on the embedded engine."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import cv2
import numpy as np
import pytest

from roi_qdrant import (
    Crop,
    ImageIndex,
    ImageRecord,
    InputError,
    RegionFilter,
    Stored,
    UnknownImageError,
    Weights,
    extract,
)
from roi_qdrant.engines.base import Nearest
from roi_qdrant.engines.edge import engine as edge
from roi_qdrant.engines.edge import reads as edge_reads
from roi_qdrant.engines.edge import settings as edge_settings
from roi_qdrant.ids import region_keys
from roi_qdrant.profiles.visual import VisualProfile
from roi_qdrant.search.pool import Pool
from roi_qdrant.search.scoring import best_match, with_feedback
from tests.photos import save, scene, text_page, with_badge

COUNT = 600
CORNER, CENTRE = (4, 4, 60, 56), (66, 36, 60, 56)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """More images than one round of candidates, with the search graphs built."""
    folder = tmp_path_factory.mktemp("search")
    records = [ImageRecord(scene(n), id=n, metadata={"n": n, "odd": n % 2 == 1}) for n in range(COUNT)]
    records += [
        ImageRecord(save(with_badge(scene(1000), CORNER), folder / "corner.png"), "corner", boxes=[CORNER]),
        ImageRecord(with_badge(scene(1001), CENTRE), "centre", boxes=[CENTRE]),
        ImageRecord(cv2.resize(scene(7), (384, 256)), "large 7"),
        ImageRecord(save(scene(7), folder / "7.jpg"), "jpeg 7"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edge_settings, "SCAN_BYTES", 1 << 14)  # first: a shard records it when it is created
        with ImageIndex.open(folder / "store") as index:
            assert not index.ingest(records, workers=0).failed
    with ImageIndex.open(folder / "store") as index:
        yield index


def ids(hits):
    return [hit.id for hit in hits]


def test_best_match_worked_by_hand():
    similarities = np.array([[0.2, 0.9, 0.5, 0.1], [0.6, 0.3, 0.4, 0.8]])
    scores = best_match(similarities, np.array([0, 2, 3, 4]), np.array([0.75, 0.25]))
    assert scores == pytest.approx(
        [0.75 * 0.9 + 0.25 * 0.6, 0.75 * 0.5 + 0.25 * 0.4, 0.75 * 0.1 + 0.25 * 0.8]
    )


@pytest.mark.parametrize("part", ["images", "regions"])
def test_a_walk_of_the_graph_finds_the_nearest_vectors(index, part):
    """A search takes a third of so small an index as candidates, which would hide a poor graph."""
    engine = index._store._engine
    with engine._shard(part) as shard:
        assert shard.info().indexed_vectors_count >= shard.info().points_count
    loaded = Pool.of(index._library, [*index._store.stream(["packed"])])
    keys, vectors = [image.key for image in loaded.images], loaded.stacks[""].global_vectors
    if part == "regions":
        counts = np.diff(loaded.stacks[""].starts).tolist()
        keys, vectors = [*chain(*map(region_keys, keys, counts, strict=True))], loaded.stacks[""].vectors
    shares = []
    for features in (extract(scene(seed)) for seed in range(2000, 2040)):
        sought = features.vector if part == "images" else features.vectors[0]
        (found,) = engine.nearest([Nearest(part, sought.tolist(), 10)])
        shares.append(np.mean([keys[row] in found for row in np.argsort(-vectors @ sought)[:10]]))
    assert np.mean(shares) >= 0.9


@pytest.mark.parametrize("options", [{}, {"box": CENTRE}, {"where": "odd=true"}, {"where": "n>=100"}])
def test_candidates_hold_the_exhaustive_top(index, options):
    shares = []
    for seed in range(2000, 2010):
        found, exact = (
            ids(index.search(scene(seed), limit=20, exact=flag, **options)) for flag in (False, True)
        )
        shares.append(len({*found} & {*exact}) / 20)
    assert np.mean(shares) >= 0.98


def test_a_score_does_not_depend_on_the_limit(index):
    deep = {hit.id: hit.score for hit in index.search(scene(2000), limit=COUNT + 10)}
    assert len(deep) == COUNT + 4 and all(0 <= score <= 1 for score in deep.values())
    for hit in index.search(scene(2000), limit=5):
        assert hit.score == pytest.approx(deep[hit.id], abs=1e-5)


def test_a_request_that_expansion_leaves_alone_is_sent_once(tmp_path, monkeypatch):
    class Idle(VisualProfile):
        def expand(self, query, *_):
            return query

    sent, nearest = [], edge.EdgeEngine.nearest
    monkeypatch.setattr(
        edge.EdgeEngine, "nearest", lambda self, some: sent.extend(some) or nearest(self, some)
    )
    with ImageIndex.open(tmp_path, profile=Idle()) as index:
        index.ingest([scene(0), scene(1)], workers=0)
        assert len(index.search(scene(0), limit=2)) == 2
    assert [request.level for request in sent] == ["images", "regions"]


def test_matches_cover_the_query_and_name_stored_regions(index):
    hit = index.search(scene(2000), where="n<100")[0]
    query, stored = extract(scene(2000)), extract(scene(hit.id))
    assert sorted(match.query_box for match in hit.matches) == sorted(region.box for region in query.regions)
    assert {match.box for match in hit.matches} <= {region.box for region in stored.regions}
    assert sum(match.weight for match in hit.matches) == pytest.approx(1, abs=1e-3)
    contributions = [match.weight * match.similarity for match in hit.matches]
    assert contributions == sorted(contributions, reverse=True)


def test_a_stored_image_or_a_description_stands_for_the_pixels(index):
    direct = index.search(scene(5))
    assert index.search(index.describe(scene(5))) == direct == index.search(extract(scene(5)))
    assert len({*ids(index.search(Stored(5)))} & {*ids(direct)}) >= 9
    assert set(ids(index.search(Stored("corner"), box=CORNER, limit=2))) == {"corner", "centre"}
    with pytest.raises(UnknownImageError):
        index.search(Stored("nobody"))


def test_several_examples_and_negative_ones(index):
    assert {10, 20} <= set(ids(index.search([Stored(10), Stored(20)], limit=20)))
    runner_up = index.search(Stored(10))[1].id
    assert runner_up not in ids(index.search(Stored(10), negative=Stored(runner_up)))
    badge = Crop(with_badge(scene(3000), CENTRE), CENTRE)
    assert set(ids(index.search([badge, Stored("corner", CORNER)], limit=2))) == {"corner", "centre"}


@pytest.mark.parametrize("rank", [3, COUNT // 2], ids=["one of the best", "unrelated"])
def test_one_negative_example_leaves_the_other_lookalikes(index, rank):
    staying = []
    for seed in range(2000, 2008):
        query = index.describe(scene(seed))
        best = ids(index.search(query, limit=COUNT))
        negative = best.pop(rank)
        page = ids(index.search(query, negative=Stored(negative), limit=24))
        assert negative not in page
        staying.append(len({*best[:9]} & {*page}))
    assert np.mean(staying) >= 8.5


def test_reranking_weighs_a_negative_example_as_a_search_does(index):
    best = ids(index.search(scene(2000), limit=COUNT + 4))
    hits = index.search(scene(2000), negative=Stored(best[3]), exact=True)
    again = index.rerank(scene(2000), best, negative=Stored(best[3]), share=1)
    assert ids(again) == ids(hits)
    assert [hit.region_score for hit in again] == pytest.approx([hit.score for hit in hits], abs=1e-4)


def test_a_negative_example_counts_only_against_what_is_near_it():
    like = np.array([[0.9, 0.9, 0.9, 0.9, 1, 0]])
    far, between, nearer, itself, both, neither = with_feedback(like, np.array([[0.7, 0.9, 0.95, 1, 1, 0]]))
    assert far == pytest.approx(0.9) and 0.9 > between > nearer > 0.5 > itself >= 0
    assert (both, neither) == (1, 0)


@pytest.mark.parametrize(("box", "expected"), [(CORNER, "corner"), (CENTRE, "centre")])
def test_position_counts_when_asked(index, box, expected):
    assert index.search(with_badge(scene(3000), box), box, weights=Weights(position=0.5))[0].id == expected


def test_regions_can_be_filtered(index):
    query = Crop(with_badge(scene(3000), CENTRE), CENTRE)
    in_corner = index.search(query, regions=RegionFilter(within=(0, 0, 0.3, 0.4)))
    assert in_corner[0].id == "corner"
    large = index.search(query, regions=RegionFilter(min_area=0.4))
    assert len(large) == 10 and all(hit.box[2] * hit.box[3] >= 0.4 * np.prod(hit.size) for hit in large)
    own = index.search(query, regions=RegionFilter(kinds=("box",)))
    assert {(hit.id, hit.box) for hit in own} == {("corner", CORNER), ("centre", CENTRE)}


def test_a_minimum_score_cuts_the_page(index):
    hits = index.search(scene(2000))
    assert index.search(scene(2000), min_score=hits[3].score) == hits[:4]


def test_copies_fold_into_one_hit(index):
    hits = index.search(scene(7), fold_copies=True)
    assert {hits[0].id, *(copy.id for copy in hits[0].copies)} == {7, "large 7", "jpeg 7"}
    assert len(hits) == 10 and not any(hit.copies for hit in hits[1:])


def folded(store, pictures, profile=None):
    """The groups of names that a search for the first picture gives."""
    with ImageIndex.open(store, profile=profile) as index:
        index.ingest([ImageRecord(pixels, name) for name, pixels in pictures.items()], workers=0)
        hits = index.search(next(iter(pictures.values())), limit=len(pictures), fold_copies=True)
    return {frozenset([hit.id, *(copy.id for copy in hit.copies)]) for hit in hits}


@pytest.mark.parametrize("profile", ["visual", "paper", "semantic:patches=64"])
def test_turned_and_mirrored_copies_fold_and_pages_of_text_do_not(tmp_path, profile):
    photo = scene(7)
    copies = {f"turned {turns}": np.rot90(photo, turns) for turns in range(4)}
    copies |= {f"{name}, mirrored": pixels[:, ::-1] for name, pixels in copies.items()}
    others = {f"page {n}": text_page(n) for n in range(1, 5)}
    others |= {"stretched": cv2.resize(photo, (128, 192)), "crop": photo[8:, 12:], "tinted": photo // 2}
    others |= {"marked": with_badge(photo, (80, 50, 12, 12))}
    twins = {"page": text_page(0), "the same page": text_page(0)}
    expected = {frozenset(copies), frozenset(twins), *(frozenset([name]) for name in others)}
    assert folded(tmp_path, copies | others | twins, profile) == expected


def test_forms_that_differ_in_one_number_do_not_fold(tmp_path):
    forms = {number: text_page(0) for number in range(6)}
    for number, pixels in forms.items():
        cv2.rectangle(pixels, (20, 10), (150, 60), (20, 60, 150), -1)
        cv2.putText(pixels, f"No. {number}", (300, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (0, 0, 0))
    assert len(folded(tmp_path, forms)) == 6


def test_a_page_that_folding_leaves_short_is_filled_from_deeper(tmp_path):
    with ImageIndex.open(tmp_path) as index:
        index.ingest([ImageRecord(scene(max(n, 29)), n) for n in range(32)], workers=0)
        hits = index.search(scene(29), limit=3, fold_copies=True, candidates=1)
    assert [len(hit.copies) for hit in hits] == [29, 0, 0]


def test_many_queries_and_many_threads_agree_with_one(index):
    queries = [scene(seed) for seed in range(2000, 2012)]
    expected = [index.search(query, limit=3) for query in queries]
    assert index.search_many(queries, limit=3) == expected
    with ThreadPoolExecutor(6) as threads:
        assert [*threads.map(lambda query: index.search(query, limit=3), queries)] == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"box": (500, 0, 10, 10)}, "outside"),
        ({"box": (0, 0, 0, 10)}, "box"),
        ({"box": "1,2,3,4"}, "box"),
        ({"limit": 0}, "limit"),
        ({"limit": 10**9}, "limit"),
        ({"min_score": float("nan")}, "min_score"),
        ({"filter": {"color": "red"}}, "cannot hold 'color'"),
        ({"filter": "{"}, "not valid JSON"),
        ({"where": "color"}, "KEY=VALUE"),
        ({"weights": Weights(0, 0, 0)}, "above 0"),
        ({"weights": {"color": 1}}, "Weights"),
        ({"regions": {"min_area": 0.1}}, "RegionFilter"),
        ({"where": [("a", 1)]}, "KEY=VALUE"),
        ({"text": 5}, "string"),
        ({"image": None}, "give an image"),
        ({"image": b"not an image"}, "image"),
        ({"image": [scene(0)] * 40}, "at most 32"),
        ({"image": extract(scene(0), "paper")}, "profile"),
    ],
)
def test_a_bad_query_names_its_fault(index, options, cause):
    with pytest.raises(InputError, match=cause):
        index.search(**{"image": scene(0)} | options)


def test_kept_payloads_are_bounded_current_and_not_shared_with_hits(tmp_path, monkeypatch):
    monkeypatch.setattr(edge_reads, "_KEPT_BYTES", 30_000)
    with ImageIndex.open(tmp_path) as index:
        index.ingest([ImageRecord(scene(n), n, {"tags": ["a"]}) for n in range(12)], workers=0)
        for _ in range(2):
            index.rerank(scene(0), [0])[0].metadata["tags"].append("b")
        assert index.rerank(scene(0), [0])[0].metadata == {"tags": ["a"]}
        index.ingest(ImageRecord(scene(50), 0, {"tags": ["c"]}), workers=0)
        hits = index.search(scene(50), limit=20)
        assert (len(hits), hits[0].id, hits[0].metadata) == (12, 0, {"tags": ["c"]})
        assert 0 < len(index._store._engine._reads["images"]._kept) < 12


@pytest.mark.parametrize("brief", [True, False])
def test_threads_extract_in_turn_only_where_that_is_brief(tmp_path, brief):
    both_inside = threading.Barrier(2, timeout=0.5 if brief else 60)

    class Meeting(VisualProfile):
        holds_gil = brief

        def extract(self, picture, boxes=()):
            with suppress(threading.BrokenBarrierError):
                both_inside.wait()
            return super().extract(picture, boxes)

    with ImageIndex.open(tmp_path, profile=Meeting()) as index, ThreadPoolExecutor(2) as threads:
        assert [*threads.map(index.search, [scene(0), scene(1)])] == [[], []]
    assert both_inside.broken == brief
