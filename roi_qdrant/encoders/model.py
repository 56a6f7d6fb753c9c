"""A model by its hub id or its folder, and the files that are built from it once and then kept."""

import hashlib
import json
import logging
import os
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from roi_qdrant.atomic import write_atomically
from roi_qdrant.errors import ProfileError

WEIGHTS, CONFIG = "model.safetensors", "config.json"
_FACTS = "facts.json"  # written last, so it marks a whole build
_BUILD_VERSION = 3  # raise it whenever `graphs` would write other bytes
_RUNTIME = ("onnxruntime", "onnx", "safetensors", "huggingface_hub")
_EXTRAS = {"semantic": _RUNTIME, "words": (*_RUNTIME, "sentencepiece")}
_log = logging.getLogger(__name__)


def _anchored(source: str) -> str:
    """The index records the folder, and may next be opened from another working directory."""
    folder = Path(source).expanduser()
    return str(folder.absolute()) if folder.is_dir() else source


Source = Annotated[str, Field(min_length=1), AfterValidator(_anchored)]
"""A Hugging Face id or a folder, as a part's parameter."""


def cache_folder() -> Path:
    if chosen := os.environ.get("ROI_QDRANT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "roi-qdrant"


@dataclass(frozen=True)
class Model:
    family: str  # the module of `graphs` that builds it
    source: str
    files: tuple[str, ...]  # those that it cannot do without
    setting: str  # how a user names the source, such as "semantic:model"

    def check_extra(self) -> None:
        part = self.setting.partition(":")[0]
        if missing := [name for name in _EXTRAS[part] if not find_spec(name)]:
            raise ProfileError(
                f'the {part} profile needs {missing[0]}: run pip install ".[{part}]" in a clone of roi-qdrant'
            )

    def facts(self, quantised: bool) -> dict[str, Any]:
        """The weights' `sha256`, and the `config`."""
        return json.loads((self.built(quantised) / _FACTS).read_bytes())

    def built(self, quantised: bool) -> Path:
        """The folder of its graphs, which is filled on first use. Later calls touch no network."""
        folder = cache_folder() / f"{self.family}-{'int8' if quantised else 'fp32'}-{self._key()}"
        if not (folder / _FACTS).exists():
            self._build(folder, quantised)
        return folder

    def original(self) -> Path:
        """The folder of its own files, which are downloaded if need be."""
        folder, needed = Path(self.source), ", ".join(self.files)
        if all((folder / name).is_file() for name in self.files):
            return folder
        if self.source[0] in ".~" or folder.is_absolute() or folder.exists():
            raise ProfileError(
                f"{folder} is not a folder that holds {needed}: name one with {self.setting}=FOLDER"
            )
        from roi_qdrant.encoders.hub import fetch

        try:
            return fetch(
                self.source, self.files, cache_folder() / "downloads" / self.source.replace("/", "--")
            )
        except Exception as error:  # the hub's client lets its HTTP library's own errors through
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise ProfileError(
                f"cannot download {self.source} from Hugging Face ({reason}): try again, which resumes, "
                f"or put its {needed} in a folder and use the profile {self.setting}=FOLDER"
            ) from error

    def _key(self) -> str:
        paths = [Path(self.source, name) for name in (*self.files, CONFIG)]
        local = [(os.path.realpath(path), path.stat().st_mtime_ns) for path in paths if path.is_file()]
        return hashlib.sha256(ascii((local or self.source, _BUILD_VERSION)).encode()).hexdigest()[:12]

    def _build(self, folder: Path, quantised: bool) -> None:
        import portalocker

        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with (folder.parent / f"{self.family}.lock").open("ab") as lock:
                portalocker.lock(lock, portalocker.LOCK_EX)
                if not (folder / _FACTS).exists():
                    self._write(self.original(), folder, quantised)
        except OSError as error:
            raise ProfileError(
                f"cannot cache the model ({error}): ROI_QDRANT_CACHE chooses another folder for it"
            ) from None

    def _write(self, original: Path, folder: Path, quantised: bool) -> None:
        from safetensors import SafetensorError

        from roi_qdrant.encoders.graphs.weights import Weights
        from roi_qdrant.encoders.hub import digest_of

        _log.info("preparing the model %s, once", self.source)
        build = import_module(f"roi_qdrant.encoders.graphs.{self.family}").build
        try:
            config = json.loads((original / CONFIG).read_bytes()) if (original / CONFIG).exists() else {}
            for name, content in build(Weights(original / WEIGHTS), config, quantised):
                folder.mkdir(exist_ok=True)
                write_atomically(folder / name, content)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ProfileError(
                f"{original} does not hold the weights and the config of a {self.family} model: {error}"
            ) from None
        facts = {"sha256": digest_of(original / WEIGHTS), "config": config}
        write_atomically(folder / _FACTS, json.dumps(facts).encode())
