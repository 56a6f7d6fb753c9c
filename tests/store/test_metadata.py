"""Metadata from tables and records, and conditions on it."""

import shutil
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

from roi_qdrant import ImageIndex, ImageRecord, InputError
from tests.ingest.test_sync import counts
from tests.photos import save, scene, write_photos


@pytest.fixture
def index(tmp_path):
    with ImageIndex.open(tmp_path / "store") as opened:
        yield opened


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text("file,id,k\n000.jpg,1,A\n001.jpg,2,B\n")
    return tmp_path / "table.csv"


def test_a_metadata_table_gives_ids_and_fields(index, photos, tmp_path):
    counts(index, photos)
    table = tmp_path / "table.csv"
    table.write_text(
        "file;id;price\r\n000.jpg;A-1;3\r\nphotos\\001.JPG;A-2;4\r\nlost.jpg;A-3;5\r\n", "utf-8-sig"
    )
    report = index.ingest(photos, metadata=table, workers=0)
    assert (report.updated, report.unmatched, index.info().images) == (2, ["lost.jpg"], 12)
    assert [(hit.id, hit.metadata) for hit in index.search(scene(1), where="price>3")] == [
        ("A-2", {"price": 4})
    ]
    assert counts(index, photos) == counts(index, photos, metadata=table) == (0, 0, 12, 0, 0)


def test_an_ambiguous_table_changes_nothing(index, tmp_path):
    for folder in "ab":
        write_photos(tmp_path / "root" / folder, 1)
    (tmp_path / "table.csv").write_text("file,price\n000.jpg,3\n")
    with pytest.raises(InputError, match=r"line 2.*could be"):
        counts(index, tmp_path / "root", metadata=tmp_path / "table.csv")
    assert index.info().images == 0


def test_a_row_never_passes_to_a_namesake(index, photos, table):
    save(scene(70), photos / "sub" / "000.jpg")
    counts(index, photos, metadata=table)
    with pytest.raises(InputError, match=r"line 2: the id 1 already belongs to .*photos/000.jpg"):
        counts(index, photos / "sub", metadata=table)
    (photos / "000.jpg").unlink()
    report = index.ingest(photos, metadata=table, workers=0)
    assert (report.missing, report.updated, report.unmatched) == (1, 0, ["000.jpg"])


@pytest.mark.parametrize("roots", [["L"], ["L/acme", "L/bolt"]])
def test_a_table_among_its_images_tags_no_other_folders(index, tmp_path, monkeypatch, roots):
    monkeypatch.chdir(tmp_path)
    names = [
        "acme/2.jpg",
        "acme/sub/4.jpg",
        "bolt/1.jpg",
        "bolt/2.jpg",
        "bolt/3.jpg",
        "bolt/img/5.jpg",
        "6.jpg",
    ]
    for seed, name in enumerate(names):
        save(scene(seed, (48, 32)), tmp_path / "L" / name)
    rows = ["1.jpg", "2.jpg", "../bolt/3.jpg", "4.jpg", "img/5.jpg", "6.jpg"]
    (tmp_path / "L/acme/m.csv").write_text("file,tenant\n" + "".join(f"{row},acme\n" for row in rows))
    assert index.ingest(roots, metadata="L/acme/m.csv", workers=0).unmatched == [
        "1.jpg",
        "img/5.jpg",
        "6.jpg",
    ]
    tagged = {image.path.rpartition("/L/")[2] for image in index.images(where="tenant=acme")}
    assert tagged == {"acme/2.jpg", "acme/sub/4.jpg", "bolt/3.jpg"}


def test_a_table_follows_its_folder_to_a_copy(index, photos, table):
    counts(index, photos, metadata=table)
    copy = shutil.copytree(photos, photos.with_name("copy"))
    counts(index, copy, metadata=table)
    assert index.get(1).path == str(copy / "000.jpg")


def test_a_folder_that_moves_as_it_gets_ids_leaves_no_ghosts(index, photos, table):
    counts(index, photos)
    assert counts(index, photos.rename(photos.with_name("moved")), metadata=table) == (0, 12, 0, 0, 0)
    assert index.info().images == 12


@pytest.mark.parametrize(
    "typed", ["D:\\old\\Photos\\sub\\x.jpg", "/mnt/nas/photos/sub/x.jpg", "X.JPG", "./sub/x.jpg"]
)
def test_spellings_of_a_path(index, photos, table, typed):
    path = save(scene(70), photos / "sub" / "x.jpg")
    table.write_text(f"file,id\n{typed},1\n")
    counts(index, photos, metadata=table)
    assert index.get(1).path == str(path)


def test_the_home_folder_is_understood(index, photos, table, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    counts(index, "~/photos", metadata="~/table.csv")
    assert index.search("~/photos/001.jpg")[0].id == 2


def test_values_from_numpy_and_the_standard_library(index, photos):
    given = {
        "when": np.datetime64("2024-01-02T03:04:05", "ns"),
        "day": date(2024, 1, 2),
        "price": Decimal("1.5"),
    }
    given |= {"gap": float("nan"), "never": np.datetime64("NaT", "s"), "n": np.int64(3)}
    counts(index, ImageRecord(scene(0), 1, given))
    expected = {
        "when": "2024-01-02T03:04:05",
        "day": "2024-01-02",
        "price": 1.5,
        "gap": None,
        "never": None,
        "n": 3,
    }
    (found,) = index.images(filter={"must": {"key": "n", "match": {"value": np.int64(3)}}})
    assert found.metadata == expected
    assert counts(index, np.array([*map(str, photos.iterdir())]))[0] == 12


def test_conditions_as_people_type_them(index):
    fields = [
        {"post": 1750000000000000000 + n, "k": "ABC"[n], "at": f"2024-06-0{n + 1}T12:00"} for n in range(3)
    ]
    counts(index, [ImageRecord(scene(n), n, one) for n, one in enumerate(fields)])
    expectations = {
        "post=1750000000000000001": [1],
        "post!=1750000000000000002": [0, 1],
        'k != "A"': [1, 2],
        "k<>A": [1, 2],
        "k!==A": [1, 2],
        "k===A": [0],
        "k!='A and k!=B'": [0, 1, 2],
        "at<=2024-06-02": [0, 1],
        "at>2024-06-02": [2],
        "at=>2024-06-02": [1, 2],
    }
    assert {where: [one.id for one in index.images(where=where)] for where in expectations} == expectations
    with pytest.raises(InputError, match="holds text"):
        index.search(scene(0), where="at>=2024")
    for joined in ("k!=A and post<9", "k!='A' and k!='B'"):
        with pytest.raises(InputError, match="several conditions"):
            index.search(scene(0), where=joined)


def test_a_slip_in_a_negation_removes_nothing(index):
    counts(index, [ImageRecord(scene(n), n, {"k": "ABC"[n], "n": n}) for n in range(3)])
    slips = [
        ({"where": "kk!=A"}, "no image has the field 'kk'"),
        ({"where": "k!=A,B"}, "has a comma"),
        ({"where": ["n>0", "kk!=B"]}, "no image has the field 'kk'"),
        ({"filter": {"must_not": [{"key": "kk", "match": {"value": "A"}}]}}, "no image has the field 'kk'"),
        ({"filter": {"must": [{"is_empty": {"key": "kk"}}]}}, "no image has the field 'kk'"),
        ({"where": "k!=a"}, "spares no image"),
        ({"targets": [0, 1, 2], "where": "k!=a"}, "spares no image"),
        ({"filter": {"must_not": [{"has_id": [7]}]}}, "spares no image"),
        ({"filter": {"must": [{"key": "k", "match": {"except": ["a"]}}]}}, "spares no image"),
    ]
    for condition, cause in slips:
        with pytest.raises(InputError, match=cause):
            index.remove(**condition)
    assert index.remove(where="k!=A", dry_run=True) == index.remove(where="k!=A") == 2
    assert index.remove(where="k=A") == 1
