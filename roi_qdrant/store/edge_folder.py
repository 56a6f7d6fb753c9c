"""An embedded index on disk: shard folders, and a catalog that says which of them are current.

Every switch (a new index, a built graph, a finished reindex) is one atomic rename of the catalog.
"""

import json
import os
import shutil
from pathlib import Path

from roi_qdrant.errors import StoreError
from roi_qdrant.images.names import SKIP_MARKER
from roi_qdrant.store.engine import PARTS, Json, Part

LIVE, NEXT = "index", "next"
RESERVE = 64 << 20


class Catalog:
    def __init__(self, folder: Path, stem: str) -> None:
        self.folder, self.path = folder, folder / f"{stem}.json"

    def read(self) -> Json | None:
        try:
            return json.loads(self.path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError as error:
            raise StoreError(f"{self.path} is damaged: {error}") from None

    def write(self, content: Json) -> None:
        draft = self.path.with_suffix(".draft")
        with draft.open("w") as file:
            json.dump(content, file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)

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

    def new_shard_folder(self, part: Part) -> Path:
        return self.folder / f"{part}-{os.urandom(4).hex()}"

    def sweep(self) -> None:
        """Delete the shards that no catalog names. Only the holder of the write lock may."""
        catalogs = [Catalog(self.folder, stem).read() for stem in (LIVE, NEXT)]
        current = {shard["folder"] for catalog in catalogs if catalog for shard in catalog["shards"].values()}
        for part in PARTS:
            for folder in self.folder.glob(f"{part}-{'[0-9a-f]' * 8}"):
                if folder.name not in current and (folder / "segments").is_dir():
                    shutil.rmtree(folder, ignore_errors=True)

    def require_space(self, needed: int = 0) -> None:
        """Edge writes through memory maps, where a full disk is a crash and not an error."""
        free = shutil.disk_usage(self.folder).free
        if free < needed + RESERVE:
            raise StoreError(
                f"the disk that holds {self.folder} is full ({free >> 20} MB free, "
                f"{(needed + RESERVE) >> 20} MB needed): what is stored is safe; free some and run again"
            )
