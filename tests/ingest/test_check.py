"""A damaged store is reported and left as it is, until it is repaired."""

import json
import shutil
import subprocess
import sys

import pytest

from roi_qdrant import ImageIndex, ImageRecord, ProfileError, Stored, StoreDamagedError, StoreError
from roi_qdrant.engines.edge import engine as edge
from roi_qdrant.engines.edge import settings as edge_settings
from roi_qdrant.engines.edge.damage import INVENTORY
from roi_qdrant.ids import region_keys
from tests.photos import scene

COUNT = 80


def answers(index):
    found = index.search(scene(3), exact=True), index.search(scene(5), box=(0, 0, 96, 64), exact=True)
    near = [index.search(scene(n), box=(0, 0, 96, 64))[0].id for n in (0, 40, 79)]
    words = sorted(hit.id for hit in index.search(text="odd", limit=COUNT))
    return [*index.images()], index.info().regions, [[hit.id for hit in hits] for hits in found], near, words


@pytest.fixture(scope="module", params=["scanned", "with graphs"])
def sound(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    with pytest.MonkeyPatch.context() as patch, ImageIndex.open(folder) as index:
        if request.param == "with graphs":
            patch.setattr(edge_settings, "SCAN_BYTES", 1 << 12)
        index.ingest(
            [ImageRecord(scene(n), n, {"kind": "odd" if n % 2 else "even"}) for n in range(COUNT)], workers=0
        )
        expected = answers(index)
    return folder, expected


@pytest.fixture
def store(sound, tmp_path):
    subprocess.run(["cp", "-a", sound[0], tmp_path / "store"], check=True)
    return tmp_path / "store"


def files(store):
    return {path: path.stat().st_mtime_ns for path in store.glob("images/*-*/**/*") if path.is_file()}


def fullest_segment(store, part):
    mappings = store.glob(f"images/{part}-*/segments/*/*id_tracker.mappings")
    return max(mappings, key=lambda path: path.stat().st_size).parent


def lose(store, part, pattern):
    for path in fullest_segment(store, part).glob(pattern):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def as_first_released(store):
    for inventory in store.glob(f"images/*/{INVENTORY}"):
        inventory.unlink()


DAMAGE = {
    "no catalog": lambda store: (store / "images/index.json").unlink(),
    "torn catalog": lambda store: (store / "images/index.json").write_text('{"manif'),
    "images' version": lambda store: (lose(store, "images", "version.info"), as_first_released(store)),
    "regions' version": lambda store: (lose(store, "regions", "version.info"), as_first_released(store)),
    "images' vectors": lambda store: lose(store, "images", "vector_storage"),
    "a segment of regions": lambda store: shutil.rmtree(fullest_segment(store, "regions")),
    "all regions": lambda store: shutil.rmtree(next(store.glob("images/regions-*"))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_reported_left_alone_and_repaired(sound, store, damage):
    DAMAGE[damage](store)
    before = files(store)
    for action in (
        ImageIndex.info,
        lambda index: index.search(scene(1)),
        lambda index: index.ingest(scene(99), workers=0),
    ):
        with pytest.raises(StoreDamagedError, match="check --repair"), ImageIndex.open(store) as index:
            action(index)
    assert not ImageIndex.check(store).sound
    assert files(store) == before
    report = ImageIndex.check(store, repair=True)
    assert report.sound and report.images == COUNT
    assert not ImageIndex.check(store).faults
    with ImageIndex.open(store, create=False) as index:
        assert answers(index) == sound[1]


def test_a_repair_says_what_it_could_not_save(store):
    lose(store, "images", "payload_storage")
    report = ImageIndex.check(store, repair=True)
    assert f"at least {COUNT - report.images} images were lost" in str(report.repairs)
    assert [*store.glob("images/damaged-*/images-*")]


def test_a_lost_catalog_of_a_profile_with_parameters_needs_them(tmp_path):
    profile = "paper:wavelet=db2"
    with ImageIndex.open(tmp_path, profile=profile) as index:
        index.ingest(scene(1), workers=0)
    (tmp_path / "images/index.json").unlink()
    with pytest.raises(ProfileError, match="give the profile"):
        ImageIndex.check(tmp_path, repair=True)
    assert ImageIndex.check(tmp_path, profile=profile, repair=True).images == 1


def test_lost_regions_and_garbled_features_are_found_on_every_engine(place):
    with ImageIndex.open(**place) as index:
        index.ingest([ImageRecord(scene(n), n, {"n": n}) for n in range(3)], workers=0)
        assert not ImageIndex.check(**place).faults
        index._store._engine.delete("regions", region_keys(0, 3))
        index._store._engine.set_payloads("images", [([1], {"packed": "AAAA"})])
        assert len(ImageIndex.check(**place).faults) == 2
        assert ImageIndex.check(**place, repair=True).sound and not ImageIndex.check(**place).faults
        assert (index.info().regions, index.get(1).missing, index.get(1).metadata) == (22, True, {"n": 1})
        assert index.search(Stored(0))[0].id == 0


def test_a_creation_that_was_cut_short_is_no_damage(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(edge.Catalog, "write", lambda *_: sys.exit())
        ImageIndex.open(tmp_path)
    with ImageIndex.open(tmp_path) as index:
        assert index.ingest(scene(1), workers=0).added == 1
    assert len([*tmp_path.glob("images/*/segments")]) == 2


def test_the_commands_check_repair_and_drop(store, cli):
    assert cli("check", "--store", store).stdout == f"{COUNT} images, no fault\n"
    lose(store, "images", "version.info")
    assert cli("check", "--store", store).returncode == 1
    assert json.loads(cli("check", "--store", store, "--repair", "--json").stdout)["sound"]
    assert cli("drop", "--store", store, input="").returncode == 2
    assert cli("drop", "--store", store, "--yes").returncode == 0
    assert not [*store.iterdir()]
    with pytest.raises(StoreError, match="there is no index"):
        ImageIndex.check(store)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_too_little_address_space_is_one_line_and_no_hang(tmp_path, shared_photos):
    command = 'ulimit -v 1000000; RUST_BACKTRACE=1 exec "$0" -m roi_qdrant ingest "$1" --store "$2"'
    done = subprocess.run(
        ["bash", "-c", command, sys.executable, shared_photos, tmp_path],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "Traceback" not in done.stderr
    assert done.returncode == 0 or "ulimit -v" in done.stderr.splitlines()[-1], done.stderr


def test_an_ingest_needs_no_other_program(cli, shared_photos):
    done = cli("ingest", shared_photos, env={"PATH": ""})
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)
