"""Kills, interruptions, full disks and rival processes."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from roi_qdrant import ImageIndex, ImageRecord, StoreError
from roi_qdrant.engines.edge import engine as edge
from roi_qdrant.engines.edge import folder as edge_folder
from roi_qdrant.engines.edge import settings as edge_settings
from roi_qdrant.profiles.visual import VisualProfile
from tests.photos import save, scene, write_photos

KILL_SCRIPT = Path(__file__).parents[2] / "scripts" / "kill_test.py"


class CrashingProfile(VisualProfile):
    """Dies as a faulty decoder would, on one size of image."""

    def extract(self, picture, boxes=()):
        if picture.size == (77, 77):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().extract(picture, boxes)


def state(index):
    images = [(one.id, one.path, one.metadata, one.hash) for one in index.images()]
    return images, index.info().regions, index.info().missing, index.search(scene(1), limit=50)


def test_real_kills_recover():
    result = subprocess.run(
        [sys.executable, KILL_SCRIPT, "--kills", "4", "--images", "60"], capture_output=True, text=True
    )
    assert result.returncode == 0 and "4 of 4 recovered" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize("job", ["ingest", "remove", "reindex"])
def test_a_stop_between_any_two_writes_recovers(tmp_path, monkeypatch, job):
    photos = write_photos(tmp_path.resolve() / "photos", 4)[0].parent
    start = [
        ImageRecord(path, metadata={"was": path.name}, boxes=[(0, 0, 20, 20)])
        for path in sorted(photos.iterdir())
    ]

    def prepare(name):
        index = ImageIndex.open(tmp_path / name)
        for path in photos.iterdir():
            path.unlink()
        write_photos(photos, 4)
        index.ingest(start, workers=0)
        if job == "ingest":
            save(scene(30), photos / "000.jpg")
            (photos / "001.jpg").rename(photos / "moved.jpg")
            (photos / "002.jpg").unlink()
            save(scene(31), photos / "new.jpg")
        return index

    run = {
        "ingest": lambda index: index.ingest(photos, prune=True, workers=0),
        "remove": lambda index: index.remove([photos / "000.jpg", photos / "002.jpg"]),
        "reindex": lambda index: index.reindex("paper", workers=0),
    }[job]
    writes, allowed, update = 0, float("inf"), edge.EdgeEngine._update

    def counted(*arguments):
        nonlocal writes
        writes += 1
        if writes > allowed:
            raise SystemExit
        update(*arguments)

    monkeypatch.setattr(edge.EdgeEngine, "_update", counted)
    with prepare("clean") as index:
        writes = 0
        run(index)
        total, expected = writes, state(index)
    assert total >= 3
    for stop in range(0, total, 1 + total // 10):
        with prepare(f"stopped{stop}") as index, pytest.raises(SystemExit):
            writes, allowed = 0, stop
            run(index)
        allowed = float("inf")
        with ImageIndex.open(tmp_path / f"stopped{stop}") as index:
            run(index)
            assert state(index) == expected, stop


def test_ctrl_c_keeps_what_was_done(tmp_path):
    photos = write_photos(tmp_path / "photos", 40)[0].parent
    script = (
        "import os, signal, sys\n"
        "from roi_qdrant import cli, progress\n"
        "progress._Bar.__call__ = lambda _, stage, done, total: done == 9 and os.killpg(0, signal.SIGINT)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a shell's background job ignores it
        "cli.main()\n"
    )
    command = [sys.executable, "-c", script, "ingest", photos, "--store", tmp_path / "store"]
    result = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=60)
    assert result.returncode == 130 and "Traceback" not in result.stderr
    with ImageIndex.open(tmp_path / "store") as index:
        report = index.ingest(photos, workers=0)
    assert (report.unchanged, report.added) == (9, 31)


def test_workers_are_born_deaf_to_ctrl_c():
    """Their own handler is set only after their imports, and until then they would print a traceback."""
    script = (
        "import signal; from roi_qdrant.ingest.pool import choose_workers\n"
        "from roi_qdrant.profiles import resolve_profile\n"
        "workers = choose_workers(1); workers.submit(resolve_profile('visual'), []).result()\n"
        "print(workers._executor.submit(signal.pthread_sigmask, signal.SIG_BLOCK, []).result())"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert "SIGINT" in result.stdout, result.stderr


def test_an_image_that_kills_its_worker_fails_alone(tmp_path, photos):
    poison = save(scene(0, (77, 77)), photos / "005a.jpg")
    with ImageIndex.open(tmp_path / "store", profile=CrashingProfile()) as index:
        report = index.ingest(photos, workers=1)
    assert report.added == 12
    assert [(path, "crashed" in reason) for path, reason in report.failed] == [(str(poison), True)]


def test_a_full_disk_is_an_error_that_loses_nothing(tmp_path, photos, monkeypatch):
    with ImageIndex.open(tmp_path / "store") as index:
        index.ingest(photos, workers=0)
        before = state(index)
        write_photos(photos, 3, first_seed=20)
        with monkeypatch.context() as patch:
            patch.setattr(edge_folder, "RESERVE", 2 * shutil.disk_usage(tmp_path).total)
            with pytest.raises(StoreError, match="is full"):
                index.ingest(photos, workers=0)
            assert state(index) == before
        assert index.ingest(photos, workers=0).added == 3


def test_parallel_commands_wait_their_turn(cli, photos):
    with ThreadPoolExecutor(4) as threads:
        ingests = [*threads.map(lambda _: cli("ingest", "photos", "--workers", 0, "--wait", 60), range(2))]
        searches = [*threads.map(lambda _: cli("search", "photos/001.jpg", "--wait", 60), range(4))]
    assert sorted(result.stdout.split(",")[0] for result in ingests) == ["0 added", "12 added"]
    assert {(result.returncode, result.stdout) for result in searches} == {(0, searches[0].stdout)}


def test_a_long_writer_is_named(cli, tmp_path, photos):
    results = []

    def meanwhile(stage, done, total):
        if done == 3:
            results.append(cli("search", "photos/001.jpg", "--store", "store", "--wait", 0.1))

    with ImageIndex.open(tmp_path / "store") as index:
        index.ingest(photos, workers=0, progress=meanwhile)
    assert results[0].returncode == 1 and f"in use by an ingest (process {os.getpid()})" in results[0].stderr


def test_threads_write_and_search_one_index_while_its_graph_is_built(tmp_path, monkeypatch):
    monkeypatch.setattr(edge_settings, "SCAN_BYTES", 1 << 14)
    with ImageIndex.open(tmp_path / "store") as index:

        def work(first):
            for seed in range(first, first + 12):
                index.ingest(ImageRecord(scene(seed), id=seed), workers=0)
                assert index.search(scene(seed))[0].id == seed
            return index.remove(first)

        with ThreadPoolExecutor(4) as threads:
            assert [*threads.map(work, range(0, 48, 12))] == [1] * 4
        assert index.info().images == 44


def test_a_long_ingest_builds_its_graph_in_stages(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(edge_settings, "SEGMENT_POINTS", 300)
    with ImageIndex.open(tmp_path / "store") as index, caplog.at_level("INFO", "roi_qdrant"):
        assert index.ingest([ImageRecord(scene(n), n) for n in range(80)], workers=0).added == 80
        assert caplog.text.count("building the search graph") == 2
        assert [index.search(scene(n), box=(0, 0, 96, 64))[0].id for n in (0, 40, 79)] == [0, 40, 79]
