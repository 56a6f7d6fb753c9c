"""Profiles of several parts."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from examples.custom_part import Palette
from roi_qdrant import ImageIndex, ImageRecord, InputError, Part, ProfileError, Stored
from roi_qdrant.evaluation import LabelledSet, evaluate
from roi_qdrant.ingest import extraction
from roi_qdrant.profiles import Lookup, Space, Verdict, resolve_parts
from roi_qdrant.profiles.paper import PaperProfile
from roi_qdrant.profiles.visual import VisualProfile
from tests.photos import save, scene
from tests.serving import serving

INKS = np.array([(200, 30, 40), (20, 60, 160), (250, 220, 90)], np.uint8)


def logo(seed, inks=INKS):
    """The same three inks, in another layout and in other amounts."""
    rng = np.random.default_rng(seed)
    cells = np.r_[0, 1, 2, rng.choice(3, 21, p=rng.dirichlet([0.3] * 3))].reshape(4, 6)
    return inks[cells].repeat(32, axis=0).repeat(32, axis=1)


@pytest.fixture
def extracted(monkeypatch):
    """The name of each part as it extracts an image, and "decode" for each decoding."""
    calls = []

    def counted(owner, method, name):
        original = getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda *given: calls.append(name) or original(*given))

    counted(VisualProfile, "extract", "visual"), counted(PaperProfile, "extract", "paper")
    counted(extraction, "decode", "decode")
    return calls


def answers(index):
    hits = index.search(scene(40)) + index.search(scene(3), box=(20, 20, 90, 70))
    regions = index._store._engine.scroll("regions", ["color", "texture", "box", "kind"])
    return [(hit.id, hit.score, hit.box, hit.metadata) for hit in hits], [*regions]


def test_parts_are_added_reordered_and_dropped_without_needless_work(place, photos, tmp_path, extracted):
    records = [ImageRecord(path, int(path.stem), {"n": 1}, [(5, 5, 50, 50)]) for path in photos.iterdir()]
    alone = {}
    for name in ("paper", "visual"):
        with ImageIndex.open(tmp_path / name, profile=name) as index:
            index.ingest(records, workers=0)
            alone[name] = answers(index)
    with ImageIndex.open(**place) as index:
        index.ingest(records, workers=0)
        extracted.clear()
        assert index.reindex("visual+paper", workers=0).added == 12
        assert sorted(extracted) == ["decode"] * 12 + ["paper"] * 12
        assert (index.info().profile, index.info().format) == ("visual+paper", 2)
        assert answers(index) == alone["visual"]
        shutil.rmtree(photos)
        for profile, format in (("paper+visual", 2), ("paper", 1)):
            extracted.clear()
            assert index.reindex(profile, workers=0).added == 12
            assert not extracted and index.info().format == format
            assert answers(index) == alone["paper"]


def test_an_edited_file_is_extracted_whole_when_a_part_is_added(tmp_path, photos):
    with ImageIndex.open(tmp_path / "store") as index:
        index.ingest(photos, workers=0)
        save(scene(50), photos / "001.jpg")
        index.reindex("visual+paper", workers=0)
        assert index.search(scene(50))[0].score > 0.97


def test_one_decode_serves_every_part(tmp_path, extracted):
    large = save(scene(1, (1500, 1000)), tmp_path / "large.jpg")
    with ImageIndex.open(tmp_path / "store", profile="visual+paper") as index:
        assert index.ingest(large, workers=0).added == 1
        assert extracted == ["decode", "visual", "paper"]
        assert index.search(resolve_parts("visual").describe(large))[0].score > 0.99


def test_an_index_opens_with_some_of_its_parts_named(tmp_path):
    ImageIndex.open(tmp_path, profile="visual + paper:grid=2").close()
    for named in ("visual", "paper", "paper:blend=1+visual:expansion=false", VisualProfile(), None):
        with ImageIndex.open(tmp_path, profile=named) as index:
            assert index.profile.name == "visual"
    for named, cause in (("visual+semantic", "uses the 'visual.paper' profile"), ("paper:grid=3", "grid=2")):
        with pytest.raises(ProfileError, match=cause):
            ImageIndex.open(tmp_path, profile=named)


def test_how_a_profile_is_written():
    assert resolve_parts("semantic:model=c++/a+b+paper").first.model == "c++/a+b"
    for wanted, cause in (
        ("visual+visual", "twice"),
        ("visual+", "unknown"),
        (Palette(), "cannot come first"),
    ):
        with pytest.raises(ProfileError, match=cause):
            resolve_parts(wanted)


def test_a_part_brings_candidates_and_verdicts_to_every_kind_of_search(place, tmp_path):
    images = [ImageRecord(logo(n, INKS + n % 4), n, {"odd": n % 8 > 3}) for n in range(24)]
    with ImageIndex.open(**place, profile=["visual", Palette()]) as index:
        index.ingest(images, workers=0)
        hits = index.search(logo(99), limit=8, candidates=1)
        assert [hit.verified for hit in hits] == [hit.id % 4 == 0 for hit in hits] == [True] * 6 + [False] * 2
        assert {hit.id for hit in index.search(Stored(1), where="odd=true", verify="only")} == {5, 13, 21}
        assert index.search(scene(1), verify="only") == []
        assert not any(hit.verified for hit in index.search(logo(99), verify="off"))
        theirs = ["unknown", *range(1, 6)]
        assert [(hit.id, hit.verified) for hit in index.rerank(logo(99), theirs, limit=2)] == [
            (4, True),
            ("unknown", False),
        ]
        assert [hit.id for hit in index.rerank(logo(99), theirs, verify="only")] == [4]
        index.copy(tmp_path / "copy")
    with ImageIndex.open(tmp_path / "copy", profile=Palette()) as copy:
        assert len(copy.search(logo(99), verify="only")) == 6


def test_blobs_are_fetched_only_for_the_images_that_a_stage_asks_for(standin):
    with standin.open(profile=["visual", Palette()]) as index:
        index.ingest([ImageRecord(logo(n) if n < 2 else scene(n), n) for n in range(9)], workers=0)
        standin.requests.clear()
        index.search(logo(99))
    with_blob = [
        one.body.ids for one in standin.seen("retrieve") if "palette_colors" in (one.body.with_payload or ())
    ]
    assert [*map(sorted, with_blob)] == [[0, 1]]


class Brightness(Part):
    name = "brightness"
    blob_names = ("mean",)
    side = property(lambda self: 8)

    def make_blobs(self, picture):
        return {"mean": bytes([round(picture.pixels.mean())])}

    def vector_spaces(self):
        return {"mean": Space(2, "euclid")}

    def make_vectors(self, blobs):
        return {"mean": np.array([blobs["mean"][0], 0.0])}

    def lookups(self, example):
        return [Lookup("mean", self.make_vectors(example)["mean"], 1)]

    def judge(self, example, finalists):
        return {int(finalists.looked_up.argmax()): Verdict(1, True)}


def test_a_part_may_have_a_dense_space(place):
    with ImageIndex.open(**place, profile=["visual", Brightness()]) as index:
        index.ingest([ImageRecord(np.full((9, 9), 40 * n, np.uint8), n) for n in range(6)], workers=0)
        index.reindex(
            ["paper", Brightness()], loader=lambda one: np.full((9, 9), 40 * one.id, np.uint8), workers=0
        )
        assert [hit.id for hit in index.search(np.full((9, 9), 125, np.uint8), verify="only")] == [3]


def test_evaluate_runs_a_parts_stage(tmp_path):
    for n in range(12):
        save(logo(n, INKS + n % 3), tmp_path / str(n % 3) / f"{n}.png")
    found = evaluate(LabelledSet.load(tmp_path), ["visual", ["visual", Palette()]], k=3, workers=0).results
    assert found["visual"].overall["precision"] < 0.7 and found["visual+palette"].overall["precision"] == 1


def test_verifying_without_a_part_for_it_names_the_remedy(index):
    with pytest.raises(InputError, match=r"reindex --profile visual\+keypoints"):
        index.search(scene(1), verify="only")


def test_a_part_from_outside_the_package_works_by_command(cli, tmp_path):
    plugin = tmp_path / "site" / "palette-1.0.dist-info"
    plugin.mkdir(parents=True)
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: palette\nVersion: 1.0\n")
    (plugin / "entry_points.txt").write_text("[roi_qdrant.profiles]\npalette = custom_part:Palette\n")
    shutil.copy(Path(__file__).parents[2] / "examples" / "custom_part.py", plugin.parent)
    environment = {
        "PYTHONPATH": os.pathsep.join([str(plugin.parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    }
    for n in range(4):
        save(logo(n, INKS + n % 2), tmp_path / "logos" / f"{n}.png")
    assert cli("ingest", "logos", "--profile", "visual+palette", env=environment).returncode == 0
    done = cli(
        "search",
        save(logo(9), tmp_path / "q.png"),
        "--verify",
        "only",
        "--explain",
        "--json",
        env=environment,
    )
    hits = [*map(json.loads, done.stdout.splitlines())]
    assert {Path(hit["path"]).stem for hit in hits} == {"0", "2"}, done.stderr
    assert all(hit["verified"] and hit["terms"]["palette"] > 0 for hit in hits)
    assert cli("reindex", "--profile", "visual").returncode == 0  # with the part no longer installed


@pytest.mark.parametrize("profile", ["visual", "paper"])
def test_the_terms_of_a_score_add_up_to_it(tmp_path, profile):
    with ImageIndex.open(tmp_path, profile=profile) as index:
        index.ingest([ImageRecord(scene(n), n, {"title": "red" * (n % 2)}) for n in range(70)], workers=0)
        pages = [
            index.search(scene(99), negative=Stored(3), text="red", limit=70),
            index.search(scene(99), box=(10, 10, 90, 70)),
            index.search([Stored(1), Stored(2)]),
            index.search(text="red"),
            index.rerank(scene(99), ["unknown", *range(20)]),
        ]
        for hit in (hit for page in pages for hit in page):
            assert sum(hit.terms.values()) == pytest.approx(hit.score, abs=1e-5)
        expanded = {"expansion"} if profile == "visual" else set()
        assert {name for hit in pages[0] for name in hit.terms} == {
            "regions",
            "whole picture",
            "negatives",
            "text",
        } | expanded
        for hit in index.search(scene(99)):
            shown = sum(match.weight * match.similarity for match in hit.matches)
            assert hit.terms["regions"] == pytest.approx(
                {"visual": 0.3, "paper": 0.2}[profile] * shown, abs=1e-5
            )
        with serving(index) as client:
            hit = client.post("/search", data={"id": "1", "explain": True}).json()["hits"][1]
        assert sum(hit["terms"].values()) == pytest.approx(hit["score"], abs=1e-5)
