"""The real command, in its own process."""

import json
import os
import subprocess
import sys

import pytest
from PIL import Image

from roi_qdrant import ImageIndex, ImageRecord, Stored
from tests.photos import save, scene


def lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def stored(tmp_path, photos):
    """The default store, with the photos under ids 0 to 11."""
    records = [
        ImageRecord(
            path, int(path.stem), {"n": int(path.stem), "title": "odd" if int(path.stem) % 2 else "even"}
        )
        for path in photos.iterdir()
    ]
    with ImageIndex.open(tmp_path / "roi-qdrant-store") as index:
        index.ingest(records, workers=0)


def test_ingest_search_info_remove(cli, photos, tmp_path):
    (tmp_path / "table.csv").write_text("file,shelf\n003.jpg,top\n")
    (report,) = lines(cli("ingest", "photos", "--metadata", "table.csv", "--json"))
    assert [report[name] for name in ("added", "updated", "unchanged", "missing", "failed")] == [
        12,
        0,
        0,
        0,
        [],
    ]
    hits = lines(cli("search", "photos/003.jpg", "photos/004.jpg", "--limit", 2, "--json"))
    assert [hit["query"] for hit in hits] == ["photos/003.jpg"] * 2 + ["photos/004.jpg"] * 2
    assert (hits[0]["path"], hits[0]["metadata"]) == (str(photos / "003.jpg"), {"shelf": "top"})
    assert {"id", "score", "box"} <= hits[0].keys()
    assert lines(cli("remove", hits[0]["id"], "photos/004.jpg", "--json")) == [{"removed": 2}]
    (info,) = lines(cli("info", "--json"))
    assert (info["images"], info["profile"], info["format"]) == (10, "visual", 1) and info["regions"] >= 10


def test_an_unreadable_file_gives_status_3(cli, photos):
    (photos / "bad\x1b[31m.jpg").write_text("no")
    result = cli("ingest", "photos", "--workers", 0, env={"ROI_QDRANT_STORE": "chosen"})
    assert result.returncode == 3 and result.stdout.startswith("12 added")
    assert "could not read" in result.stderr and "bad\\x1b[31m.jpg" in result.stderr
    result = cli("search", "nothing.jpg", "photos/001.jpg", "--store", "chosen")
    assert result.returncode == 3 and "001.jpg" in result.stdout and "nothing.jpg" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("search photos/001.jpg --box 1,2,3", 2, "four numbers"),
        ("search photos/001.jpg --box 999,0,5,5", 1, "outside the 192x128 image"),
        ("search photos/001.jpg --store nowhere", 1, "there is no index"),
        ("search photos/001.jpg --filter {", 1, "not valid JSON"),
        ("search photos/001.jpg --sheet photos/007.jpg --limit 1", 2, "overwritten"),
        ("search photos/001.jpg --weights shape=1", 2, "color=1"),
        ("search", 2, "give an image"),
        ("ingest photos --profile paper", 1, "uses the 'visual' profile"),
        ("ingest absent --store nowhere", 1, "no such folder"),
        ("ingest photos --metadata absent.csv --store nowhere", 1, "absent.csv"),
        ("remove", 2, "say what to remove"),
    ],
)
def test_a_fault_is_one_line(cli, stored, tmp_path, arguments, status, cause):
    result = cli(*arguments.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "nowhere").exists()


def test_finer_queries(cli, stored, photos):
    def ids(*arguments):
        return [hit["id"] for hit in lines(cli("search", *arguments, "--json"))]

    below_ten = json.dumps({"must": [{"key": "n", "range": {"lt": 10}}]})
    assert sorted(ids("--id", 1, "--where", "n>=7", "--filter", below_ten)) == [7, 8, 9]
    assert sorted(ids("--text", "odd")) == [1, 3, 5, 7, 9, 11]
    order = ids("photos/002.jpg", "--id", 5, "--together", "--unlike-id", 7, "--limit", 12)
    with ImageIndex.open(photos.with_name("roi-qdrant-store")) as index:
        hits = index.search([photos / "002.jpg", Stored(5)], negative=Stored(7), limit=12)
    assert order == [hit.id for hit in hits] and 7 in order[6:]
    assert ids("photos/002.jpg", "--min-score", 0.99, "--weights", "colour=1,texture=2") == [2]


def test_pictures_are_drawn(cli, stored, photos, tmp_path):
    (photos / "002.jpg").unlink()
    assert (
        cli(
            "search", "photos/001.jpg", "--box", "[10, 10, 80, 80]", "--limit", 12, "--sheet", "s.png"
        ).returncode
        == 0
    )
    assert cli("search", "photos/003.jpg", "--sheet", "s.png").returncode == 0
    regions = lines(cli("inspect", "photos/001.jpg", "-o", "i.png", "--maps", "--json"))
    assert sum(region["weight"] for region in regions) == pytest.approx(1, abs=1e-3)
    assert all(min(Image.open(tmp_path / name).size) > 400 for name in ("s.png", "i.png"))


def test_rerank_reads_what_people_pipe_in(cli, stored):
    points = [
        {"id": 4, "score": 0.9, "payload": {"a": None}},
        {"id": "x", "score": 0.8},
        {"id": 1, "score": 0.7},
    ]
    as_lines = "\ufeff" + "\r\n\r\n".join(map(json.dumps, points))
    for text in (as_lines, json.dumps({"result": {"points": points}}, indent=1)):
        hits = lines(cli("rerank", "photos/001.jpg", "--share", 1, input=text))
        assert [(hit["id"], hit["host_score"]) for hit in hits] == [(1, 0.7), ("x", 0.8), (4, 0.9)]
        assert hits[2]["metadata"] == {"a": None}
    assert "line 2" in cli("rerank", "--id", 1, input="1\n{oops").stderr


def test_reindex_and_copy(cli, stored):
    assert lines(cli("reindex", "--profile", "paper", "--workers", 0, "--json"))[0]["added"] == 12
    assert lines(cli("copy", "second", "--json"))[0]["added"] == 12
    assert "paper" in cli("info", "--store", "second").stdout


def test_odd_names_print_safely_in_any_locale(cli, tmp_path):
    paths = [
        save(scene(n), tmp_path / "odd" / name)
        for n, name in enumerate([os.fsdecode(b"\xe9\n.jpg"), "é.jpg"])
    ]
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert cli("ingest", "odd", "--workers", 0, env=ascii_only).returncode == 0
    assert cli("search", paths[0], env=ascii_only).stdout.count("\n") == 2
    assert [hit["path"] for hit in lines(cli("search", paths[0], "--json"))] == [*map(str, paths)]
    assert lines(cli("ingest", "odd", "--json"))[0]["unchanged"] == 2


def test_a_script_needs_no_main_guard_and_loads_no_client(photos, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\n"
        "from roi_qdrant import ImageIndex\n"
        "from roi_qdrant.profiles.visual import VisualProfile\n"
        "class Mine(VisualProfile):\n"
        "    name = 'mine'\n"
        "print('started')\n"
        "with ImageIndex.open('store', profile=Mine()) as index:\n"
        "    print(index.ingest('photos').added, len(index.search('photos/001.jpg')))\n"
        "print({'qdrant_client', 'onnxruntime', 'fastapi', 'ray'} & {*sys.modules})\n"
    )
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("started\n12 10\nset()\n", "")


def test_every_filter_of_a_removal_counts(cli, photos):
    (photos / "t.csv").write_text("file,n\n" + "".join(f"{n:03}.jpg,{n}\n" for n in range(12)))
    cli("ingest", "photos", "--metadata", "photos/t.csv", "--workers", 0)
    both = [f'--filter={{"must": {{"key": "n", "range": {bound}}}}}' for bound in ('{"gt": 2}', '{"lt": 6}')]
    assert cli("remove", *both, "--dry-run").stdout == "3 would be removed\n"
    assert cli("remove", *both).stdout == "3 removed\n"


def test_a_profile_of_another_package_is_loaded_or_its_fault_named(cli, photos, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from roi_qdrant.profiles.visual import VisualProfile\n"
        "class Mine(VisualProfile):\n    name = 'mine'\n"
    )
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text(
        "[roi_qdrant.profiles]\nmine = mine:Mine\nother = mine:Mine\nbroken = absent:Mine\n"
    )
    for name, cause in {"broken": "No module named 'absent'", "other": "whose `name` is 'other'"}.items():
        (message,) = cli("ingest", "photos", "--profile", name).stderr.splitlines()
        assert cause in message
    assert cli("ingest", "photos", "--profile", "mine", "--workers", 0).stdout.startswith("12 added")
