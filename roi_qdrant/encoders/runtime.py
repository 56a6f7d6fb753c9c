"""Running a model's graphs on ONNX Runtime, each loaded when first needed and then kept."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from roi_qdrant.encoders.model import Model
from roi_qdrant.errors import ProfileError
from roi_qdrant.models import Array

Device = Literal["auto", "cpu"]

_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider")
_loading = threading.Lock()


def import_runtime() -> Any:
    # Or importing ONNX Runtime makes a device id, and reports its use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def prepare(model: Model, device: Device) -> dict[str, Any]:
    """Builds the model's graphs if need be, loads none, and returns its facts."""
    return model.facts(quantised=not _gpu_providers(model, device))


def run(model: Model, graph: str, device: Device, **inputs: Array) -> list[Array]:
    with _loading:
        session = _session(model, graph, device)
    return session.run(None, inputs)


def load_file[T](model: Model, name: str, device: Device, read: Callable[[Path], T]) -> T:
    """One of the files beside its graphs, as `read` makes it out. It is read once."""
    with _loading:
        return _file(model, name, device, read)


def embeddings(model: Model, device: Device, ids: Sequence[int]) -> Array:
    """These tokens as a text tower takes them."""
    rows = load_file(model, "vocabulary.npy", device, _mapped)[[*ids]]
    return rows["levels"] * rows["step"][:, None]


def as_patches(pixels: Array, grid: tuple[int, int], side: int) -> Array:
    """A picture as a graph takes it, resized to (rows, columns) patches of `side` pixels."""
    rows, columns = grid
    interpolation = cv2.INTER_AREA if pixels.shape[0] > rows * side else cv2.INTER_CUBIC
    pixels = cv2.resize(pixels, (columns * side, rows * side), interpolation=interpolation)
    return pixels.reshape(rows, side, columns, side, 3)


def _gpu_providers(model: Model, device: Device) -> list[str]:
    model.check_extra()
    available = import_runtime().get_available_providers()
    return [name for name in available if device == "auto" and name in _GPU_PROVIDERS]


@cache
def _file(model: Model, name: str, device: Device, read: Callable[[Path], Any]) -> Any:
    path = model.built(quantised=not _gpu_providers(model, device)) / name
    try:
        return read(path)
    except (OSError, RuntimeError, ValueError, EOFError) as error:
        raise damaged(path, error) from error


def _mapped(path: Path) -> Array:
    return np.load(path, mmap_mode="r")


@cache
def _session(model: Model, graph: str, device: Device) -> Any:
    # The 8-bit operator runs on CPUs alone, so a GPU gets the float graph.
    if providers := _gpu_providers(model, device):
        session = load(model.built(quantised=False) / graph, providers)
        # A provider whose driver is missing is listed all the same, and drops out on loading.
        if session.get_providers()[0] in providers:
            return session
    return load(model.built(quantised=True) / graph, [])


def load(graph: Path, gpu_providers: list[str]) -> Any:
    onnxruntime = import_runtime()
    options = onnxruntime.SessionOptions()
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    options.enable_mem_pattern = False  # a plan for each picture shape costs memory and is no quicker
    # Threads that spin on after a pass would take the cores from the search that follows it.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(
            graph, options, providers=[*gpu_providers, "CPUExecutionProvider"]
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise damaged(graph, error) from error


def damaged(path: Path, error: Exception) -> ProfileError:
    return ProfileError(f"cannot load {path} ({type(error).__name__}): delete its folder to have it rebuilt")
