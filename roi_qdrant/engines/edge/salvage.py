"""Reading what is left of a damaged embedded index, from a copy, and putting a new one in its place."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import qdrant_edge as edge

from roi_qdrant.engines.base import LEVELS, Json, Level, VectorShape
from roi_qdrant.engines.edge import settings as edge_settings
from roi_qdrant.engines.edge.build import copy_shard
from roi_qdrant.engines.edge.cache import used_bytes
from roi_qdrant.engines.edge.engine import EdgeEngine
from roi_qdrant.engines.edge.folder import LIVE, NEXT, SET_ASIDE, Catalog
from roi_qdrant.errors import StoreDamagedError

_VERSION = "version.info"


class Salvage:
    """`remains` holds the points that can still be read, and `rebuilt` is empty, for the caller to fill."""

    def __init__(self, folder: Path, work: Path) -> None:
        self._catalog, self._work = Catalog(folder, LIVE), work
        self.manifest: Json | None = None
        named = set()
        with suppress(StoreDamagedError):
            if content := self._catalog.read():
                self.manifest = content["manifest"]
                named = {shard["folder"] for shard in content["shards"].values()}
        shards = [one for one in self._catalog.shard_folders() if not named or one.name in named]
        self._catalog.require_space(3 * sum(map(used_bytes, shards)))
        remains = Catalog(work / "remains", LIVE)
        remains.claim_folder()
        entries = {level: {"folder": self._mended(level, shards, remains).name} for level in LEVELS}
        remains.write({"manifest": self.manifest, "shards": entries})
        self.remains, self.rebuilt = (EdgeEngine(work / name, 0) for name in ("remains", "rebuilt"))

    def install(self) -> Path:
        """Returns the folder in which the damaged files are now."""
        self.rebuilt.release()
        folder, new = self._catalog.folder, Catalog(self._work / "rebuilt", LIVE)
        old, aside = self._catalog.shard_folders(), folder / f"{SET_ASIDE}-{os.urandom(4).hex()}"
        aside.mkdir()
        if self._catalog.path.exists():
            shutil.copy(self._catalog.path, aside)
        for shard in new.shard_folders():
            shard.rename(folder / shard.name)
        new.path.replace(self._catalog.path)
        Catalog(folder, NEXT).path.unlink(missing_ok=True)
        for shard in old:
            shard.rename(aside / shard.name)
        return aside

    def _mended(self, level: Level, shards: list[Path], catalog: Catalog) -> Path:
        """Without a catalog to say which shard is current, it is the one with the most points."""
        copies = []
        for shard in (one for one in shards if one.name.startswith(level)):
            copy_shard(shard, copy := catalog.new_shard_folder(level))
            copies.append((_mend(copy, self._work / "trial"), shard.stat().st_mtime_ns, copy))
        if copies and max(copies)[0] >= 0:
            return max(copies)[2]
        _create(empty := catalog.new_shard_folder(level), _any_config(level))
        return empty


@contextmanager
def salvaging(engine: object) -> Iterator[Salvage]:
    assert isinstance(engine, EdgeEngine)
    work = Path(engine.location) / "repair"
    with engine.alone("a repair"):
        shutil.rmtree(work, ignore_errors=True)
        try:
            salvage = Salvage(Path(engine.location), work)
            with closing(salvage.remains), closing(salvage.rebuilt):
                yield salvage
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _mend(shard: Path, trial: Path) -> int:
    """Make a copied shard open, and count its points; -1 if it will not. Only ids and payloads matter."""
    shutil.rmtree(trial, ignore_errors=True)
    _create(trial, _any_config("regions"))
    version = next(trial.glob(f"segments/*/{_VERSION}")).read_bytes()
    for segment in shard.glob("segments/*/"):
        (segment / _VERSION).write_bytes(version)
        if not _opens_alone(segment, trial):
            _strip_vectors(segment)
            if not _opens_alone(segment, trial):
                shutil.rmtree(segment)
    if (count := _count(shard)) < 0:
        shutil.rmtree(shard / "wal", ignore_errors=True)
        (shard / "edge_config.json").unlink(missing_ok=True)
        count = _count(shard)
    return count


def _opens_alone(segment: Path, trial: Path) -> bool:
    shutil.rmtree(trial)
    (trial / "segments").mkdir(parents=True)
    copy_shard(segment, trial / "segments" / segment.name)
    return _count(trial) >= 0


def _strip_vectors(segment: Path) -> None:
    for folder in (*segment.glob("vector_*/"), *segment.glob("payload_index/")):
        shutil.rmtree(folder)
    with suppress(OSError, ValueError, KeyError):
        state = json.loads((segment / "segment.json").read_bytes())
        for vectors in state["config"]["vector_data"].values():
            vectors["index"] = {"type": "plain", "options": {}}
        (segment / "segment.json").write_text(json.dumps(state))


def _count(folder: Path) -> int:
    """By reading every payload."""
    try:
        with closing(edge.EdgeShard.load(str(folder))) as shard:
            count, offset = 0, None
            while True:
                points, offset = shard.scroll(edge.ScrollRequest(offset, 1000, None, True, False))
                count += len(points)
                if offset is None:
                    return count
    except KeyboardInterrupt, SystemExit:
        raise
    except BaseException:  # Edge raises bare Exception, and a Rust panic is not even that
        return -1


def _any_config(level: Level) -> edge.EdgeConfig:
    return edge_settings.shard_config(level, {"": VectorShape(8, "dot")})


def _create(folder: Path, config: edge.EdgeConfig) -> None:
    folder.mkdir(parents=True)
    edge.EdgeShard.create(str(folder), config).close()
