"""Finding DINOv2's weights, and keeping the graph that is assembled from them."""

import hashlib
import logging
import os
from pathlib import Path

from roi_qdrant.atomic import write_atomically
from roi_qdrant.errors import ProfileError

_WEIGHTS = "model.safetensors"
_GRAPH_VERSION = 1  # raise it whenever dinov2_graph would write other bytes
_log = logging.getLogger(__name__)


def cache_folder() -> Path:
    if chosen := os.environ.get("ROI_QDRANT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "roi-qdrant"


def cached_graph(model: str, quantised: bool) -> Path:
    """The graph for a hub id or a folder, built on first use. Later calls touch no network."""
    local = Path(model, _WEIGHTS)
    source = (os.path.realpath(local), local.stat().st_mtime_ns) if local.is_file() else model
    key = hashlib.sha256(ascii((source, _GRAPH_VERSION)).encode()).hexdigest()[:12]
    prefix = f"dinov2-{'int8' if quantised else 'fp32'}-{key}"
    if found := sorted(cache_folder().glob(f"{prefix}-*.onnx")):
        return found[0]

    if not local.is_file() and (model[0] in ".~" or Path(model).is_absolute() or Path(model).exists()):
        raise ProfileError(
            f"{model} is not a folder that holds {_WEIGHTS}: name one with semantic:model=FOLDER"
        )
    _log.info("preparing the model %s, once", model)
    weights = local if local.is_file() else _download(model)
    try:
        content = weights.read_bytes()
        path = cache_folder() / f"{prefix}-{hashlib.sha256(content).hexdigest()}.onnx"
        graph = _assemble(content, weights, quantised)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, graph)
    except OSError as error:
        raise ProfileError(
            f"cannot cache the model ({error}): ROI_QDRANT_CACHE chooses another folder for it"
        ) from None
    return path


def weights_digest(graph: Path) -> str:
    """The SHA-256 of the weights behind a cached graph. Its name holds it, to spare reading 88 MB."""
    return graph.stem.rpartition("-")[2]


def _download(model: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, _WEIGHTS))
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        raise ProfileError(
            f"cannot download {model} from Hugging Face ({type(error).__name__}): "
            f"put its {_WEIGHTS} in a folder and use the profile semantic:model=FOLDER"
        ) from error


def _assemble(content: bytes, path: Path, quantised: bool) -> bytes:
    from safetensors import SafetensorError
    from safetensors.numpy import load

    from roi_qdrant.encoders.dinov2_graph import assemble

    try:
        return assemble({name: array.astype("float32") for name, array in load(content).items()}, quantised)
    except (SafetensorError, KeyError, ValueError) as error:
        raise ProfileError(f"{path} does not hold the weights of dinov2-small: {error}") from None
