"""An embedded index on disk: shard folders, and a catalog that says which of them are current.

Every switch (a new index, a built graph, a finished reindex) is one atomic rename of the catalog.
"""

import json
import mmap
import os
import shutil
from pathlib import Path

from roi_qdrant.atomic import write_atomically
from roi_qdrant.engines.base import LEVELS, Json, Level
from roi_qdrant.engines.edge.damage import lost_files
from roi_qdrant.errors import StoreDamagedError, StoreError
from roi_qdrant.images.names import SKIP_MARKER

LIVE, NEXT = "index", "next"
SET_ASIDE = "damaged"  # the start of the name of a folder in which a repair keeps the old files
RESERVE = 64 << 20
_MEMORY_RESERVE = 192 << 20  # untouched, so it only has to be addressable


class Catalog:
    def __init__(self, folder: Path, stem: str) -> None:
        self.folder, self.path = folder, folder / f"{stem}.json"
        self._unfinished = self.path.with_suffix(".unfinished")

    def read(self) -> Json | None:
        try:
            content = json.loads(self.path.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            if self.path.stem == LIVE and self.shard_folders() and not self._unfinished.exists():
                if self.path.exists():  # another process has just made it
                    return self.read()
                raise self._damage(f"{self.path.name} is absent") from None
            return None
        except ValueError as error:
            raise self._damage(f"{self.path.name} cannot be read ({error})") from None
        if not (isinstance(content, dict) and content.keys() >= {"manifest", "shards"}):
            raise self._damage(f"{self.path.name} is not a catalog of shards")
        return content

    def require_whole(self, content: Json) -> None:
        for shard in content["shards"].values():
            if lost := lost_files(self.folder / shard["folder"]):
                raise self._damage(f"{lost[0].relative_to(self.folder)} is absent or cut short")

    def _damage(self, fault: str) -> StoreDamagedError:
        return StoreDamagedError(
            f"the index in {self.folder} is damaged, and was left as it is: {fault}. "
            "Restore it from a backup, or run `roi-qdrant check --repair`"
        )

    def mark_unfinished(self) -> None:
        """Until the catalog is next written, shards without one are leftovers, and no sign of damage."""
        self._unfinished.touch()

    def write(self, content: Json) -> None:
        write_atomically(self.path, json.dumps(content, indent=1).encode())
        self._unfinished.unlink(missing_ok=True)

    def erase(self) -> None:
        self.mark_unfinished()
        for stem in (NEXT, LIVE):
            Catalog(self.folder, stem).path.unlink(missing_ok=True)
        self.sweep()
        for aside in self.folder.glob(f"{SET_ASIDE}-{'[0-9a-f]' * 8}"):
            shutil.rmtree(aside)

    def remove_folder(self) -> None:
        """Unless someone has put files of their own in it."""
        for path in (*self.folder.glob(f"{LIVE}[.-]*"), *self.folder.glob(f"{NEXT}[.-]*")):
            if path.suffix in (".lock", ".holder", ".draft", ".unfinished"):
                path.unlink(missing_ok=True)
        if [path.name for path in self.folder.iterdir()] == [SKIP_MARKER]:
            shutil.rmtree(self.folder)

    def claim_folder(self) -> None:
        """The default index is named `images`, as many a folder of photos is."""
        self.folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in self.folder.iterdir()}
        if names and not names & {SKIP_MARKER, f"{LIVE}.lock"}:
            raise StoreError(
                f"{self.folder} holds other files, so no index is made there: choose another store"
            )
        if SKIP_MARKER not in names:
            (self.folder / SKIP_MARKER).touch()

    def new_shard_folder(self, level: Level) -> Path:
        return self.folder / f"{level}-{os.urandom(4).hex()}"

    def sweep(self) -> None:
        """Delete the shards that no catalog names. Only the holder of the write lock may."""
        catalogs = [Catalog(self.folder, stem).read() for stem in (LIVE, NEXT)]
        current = {shard["folder"] for catalog in catalogs if catalog for shard in catalog["shards"].values()}
        for folder in self.shard_folders():
            if folder.name not in current:
                shutil.rmtree(folder, ignore_errors=True)

    def shard_folders(self) -> list[Path]:
        found = (folder for level in LEVELS for folder in self.folder.glob(f"{level}-{'[0-9a-f]' * 8}"))
        return sorted(folder for folder in found if (folder / "segments").is_dir())

    def require_space(self, needed: int = 0) -> None:
        """Edge writes through memory maps, where a full disk is a crash and not an error."""
        free = shutil.disk_usage(self.folder).free
        if free < needed + RESERVE:
            raise StoreError(
                f"the disk that holds {self.folder} is full ({free >> 20} MB free, "
                f"{(needed + RESERVE) >> 20} MB needed): what is stored is safe; free some and run again"
            )


def require_memory() -> None:
    """Where Edge can get no memory it aborts the process, or hangs as it prints a backtrace."""
    try:
        mmap.mmap(-1, _MEMORY_RESERVE).close()
    except OSError:
        raise StoreError(
            "this process is running out of memory; what is stored is safe. An embedded store maps its "
            "files, so it needs about 1.5 GB of address space, and more as it grows: raise `ulimit -v`"
        ) from None
