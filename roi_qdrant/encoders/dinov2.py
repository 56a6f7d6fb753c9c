"""The built-in encoder: DINOv2-small on ONNX Runtime, with a fitted projection of its tokens."""

import os
import threading
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import cv2

from roi_qdrant.encoders.base import Tokens, patch_grid
from roi_qdrant.encoders.dinov2_cache import cached_graph, weights_digest
from roi_qdrant.errors import ProfileError
from roi_qdrant.features.vectors import Projection, load_arrays, unit
from roi_qdrant.models import Array

DEFAULT_MODEL = "facebook/dinov2-small"
PROJECTION_FILE = Path(__file__).with_name("dinov2_projection.npz")
Device = Literal["auto", "cpu"]

_EXTRA = ("onnxruntime", "onnx", "safetensors", "huggingface_hub")
_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider")
_loading = threading.Lock()


@dataclass(frozen=True)
class Dinov2Encoder:
    model: str = DEFAULT_MODEL
    device: Device = "auto"

    patch_side = 14
    patch_width = 192
    summary_width = 384

    def prepare(self) -> dict[str, Any]:
        graph = cached_graph(self.model, quantised=not _gpu_providers(self.device))
        return {"encoder": "dinov2-small", "sha256": weights_digest(graph)}

    def encode(self, pixels: Array, patches: int) -> Tokens:
        raw, (projection, summary_mean) = self.raw_tokens(pixels, patches), _projection()
        projected = projection.project(unit(raw.patches).reshape(raw.attention.size, -1))
        summary = unit(raw.summary) - summary_mean
        return Tokens(projected.reshape(*raw.attention.shape, -1), summary, raw.attention)

    def raw_tokens(self, pixels: Array, patches: int) -> Tokens:
        """The network's own output, before the projection."""
        rows, columns = patch_grid(pixels, patches)
        side = self.patch_side
        shrinking = pixels.shape[0] > rows * side
        interpolation = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels, (columns * side, rows * side), interpolation=interpolation)
        with _loading:
            session = _session(self.model, self.device)
        tokens, attention = session.run(None, {"pixels": pixels.reshape(rows, side, columns, side, 3)})
        # Heads differ in how much they spend on the class token itself; each gets an equal say.
        attention = attention[:, 1:] / attention[:, 1:].sum(axis=1, keepdims=True)
        return Tokens(
            tokens[1:].reshape(rows, columns, -1), tokens[0], attention.mean(axis=0).reshape(rows, columns)
        )


@cache
def _projection() -> tuple[Projection, Array]:
    """That of the patches, and the mean of the summaries."""
    arrays = load_arrays(PROJECTION_FILE)
    return Projection(arrays["mean"], arrays["axes"]), arrays["summary_mean"]


def import_runtime() -> Any:
    if missing := [name for name in _EXTRA if not find_spec(name)]:
        raise ProfileError(
            f'the semantic profile needs {missing[0]}: run pip install ".[semantic]" in a clone of roi-qdrant'
        )
    # Or importing ONNX Runtime makes a device id, and reports its use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def _gpu_providers(device: Device) -> list[str]:
    available = import_runtime().get_available_providers()
    return [name for name in available if device == "auto" and name in _GPU_PROVIDERS]


@cache
def _session(model: str, device: Device) -> Any:
    # The 8-bit operator runs on CPUs alone, so a GPU gets the float graph.
    if providers := _gpu_providers(device):
        session = _load(cached_graph(model, quantised=False), providers)
        # A provider whose driver is missing is listed all the same, and drops out on loading.
        if session.get_providers()[0] in providers:
            return session
    return _load(cached_graph(model, quantised=True), [])


def _load(graph: Path, gpu_providers: list[str]) -> Any:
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
        raise ProfileError(
            f"cannot load {graph} ({type(error).__name__}): delete it to have it rebuilt"
        ) from error
