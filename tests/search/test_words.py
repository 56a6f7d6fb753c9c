"""`Words` as an example, with a part that needs no model."""

import pickle

import pytest

from roi_qdrant import ImageIndex, ImageRecord, InputError, RegionFilter, Stored, Words
from tests.catalogue import assert_no_region_astray
from tests.colour_words import ColourWords, cell_box, painted
from tests.photos import save, scene

PROFILES = {"alone": [ColourWords()], "after visual": ["visual", ColourWords()]}


def pictures():
    marked = {
        "red": painted(scene(0), "red", (3, 0)),
        "blue": painted(scene(0), "blue", (3, 0)),
        "both": painted(painted(scene(1), "red", (0, 3), (2, 1)), "green", (1, 1)),
    }
    plain = {n: scene(n) // 4 + 96 for n in range(10, 16)}
    return [ImageRecord(one, id, {"marked": id in marked}) for id, one in (marked | plain).items()]


@pytest.fixture(params=PROFILES)
def index(request, place, monkeypatch):
    monkeypatch.setattr("roi_qdrant.search.candidates.FEW", 0)
    with ImageIndex.open(**place, profile=PROFILES[request.param]) as index:
        assert not index.ingest(pictures(), workers=0).failed
        yield index


def ids(hits):
    return [hit.id for hit in hits]


def test_words_are_an_example_like_any_other(index):
    hits = {hit.id: hit for hit in index.search(Words("red"), min_score=0.9, candidates=2)}
    assert hits.keys() == {"red", "both"}
    assert hits["red"].boxes == [hits["red"].box] == [cell_box((3, 0))]
    assert sorted(hits["both"].boxes) == [cell_box((0, 3)), cell_box((2, 1))]
    assert hits["both"].as_json()["boxes"] == pickle.loads(pickle.dumps(hits["both"])).boxes
    assert sum(hits["red"].terms.values()) == pytest.approx(hits["red"].score, abs=1e-5)

    assert ids(index.search([Stored("red"), Words("blue")], limit=1)) == ["blue"]
    assert ids(index.search(scene(0), negative=Words("blue"), limit=1)) == ["red"]
    assert ids(index.search(index.describe(Words("green")), limit=1)) == ["both"]
    assert not {"red", "both"} & {*ids(index.search(Words("red"), where="marked=false"))}
    anywhere = RegionFilter(within=(0, 0, 1, 1), min_area=0.01)
    assert index.search(Words("blue"), regions=anywhere, exact=True)[0].id == "blue"
    assert ids(index.rerank(Words("blue"), [10, "red", "blue"], share=1))[0] == "blue"
    assert_no_region_astray(index)


def test_an_index_gains_words_and_its_copy_has_them(tmp_path):
    files = [ImageRecord(save(one.image, tmp_path / f"{one.id}.png"), one.id) for one in pictures()]
    with ImageIndex.open(tmp_path / "store") as index:
        index.ingest(files, workers=0)
        before, regions = index.search(scene(0)), index.info().regions
        with pytest.raises(InputError, match=r"reindex --profile visual\+words"):
            index.search(Words("red"))
        index.reindex(PROFILES["after visual"], workers=0)
        assert index.search(scene(0)) == before
        assert index.info().regions == regions + 16 * len(files)
        index.copy(tmp_path / "copy")
        index.reindex("visual", workers=0)
        assert (index.search(scene(0)), index.info().regions) == (before, regions)
    assert not ImageIndex.check(tmp_path / "copy", profile=ColourWords()).faults
    with ImageIndex.open(tmp_path / "copy", profile=ColourWords()) as copy:
        assert ids(copy.search(Words("blue"), limit=1, candidates=1)) == ["blue"]
        with pytest.raises(InputError, match="box"):
            copy.search(Words("blue"), (0, 0, 5, 5))
