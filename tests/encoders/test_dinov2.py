"""The DINOv2 encoder: its values, its cache, and what it says when it cannot run."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import save_file
from skimage import data

from roi_qdrant.encoders import Tokens, patch_grid
from roi_qdrant.encoders.dinov2 import Dinov2Encoder
from roi_qdrant.errors import ProfileError
from roi_qdrant.features.vectors import unit
from roi_qdrant.profiles import resolve_profile

# What transformers gives: python scripts/check_encoders.py dinov2 --pins
CLASS_TOKEN = [-1.235, -1.713, 1.785, -1.204, -0.236, -1.501, -0.233, 0.312, 0.453, 5.84, 0.553, -2.085]
FACE_TOKEN = [0.107, 7.374, 0.436, 0.534, -0.124, 5.305, 0.725, -4.727, 2.948, -2.688, 1.546, 0.502]
SELF_ATTENTION = [0.0578, 0.0292, 0.0921, 0.1496, 0.0775, 0.0247]
IDENTITY = {
    "encoder": "dinov2-small",
    "sha256": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROI_QDRANT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def original():
    return Dinov2Encoder().files.original()


@pytest.fixture
def model_folder(tmp_path, original):
    folder = tmp_path / "my model"
    folder.mkdir()
    (folder / "model.safetensors").symlink_to(original / "model.safetensors")
    return folder


def run_graph(quantised):
    pixels = data.astronaut()[: 16 * 14, : 24 * 14].reshape(16, 14, 24, 14, 3)
    return onnxruntime.InferenceSession(Dinov2Encoder().files.built(quantised) / "image.onnx").run(
        None, {"pixels": pixels}
    )


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_float_graph_gives_what_transformers_gives():
    tokens, attention = run_graph(quantised=False)
    assert tokens[0, :12] == pytest.approx(CLASS_TOKEN, abs=3e-3)
    assert tokens[1 + 8 * 24 + 16, :12] == pytest.approx(FACE_TOKEN, abs=3e-3)
    assert attention[:, 0] == pytest.approx(SELF_ATTENTION, abs=3e-4)


def test_the_8_bit_graph_stays_close_to_the_float_one():
    cosines = (unit(run_graph(quantised=True)[0]) * unit(run_graph(quantised=False)[0])).sum(axis=1)
    assert cosines[0] > 0.98
    assert cosines.mean() > 0.98


def test_tokens_have_the_declared_widths_and_keep_the_aspect_ratio():
    encoder = Dinov2Encoder()
    tokens = encoder.encode(data.coffee(), 96)
    assert tokens.patches.shape == (8, 12, encoder.patch_width)
    assert tokens.summary.shape == (encoder.summary_width,)
    assert tokens.attention.shape == (8, 12)


def test_the_base_models_wider_tokens_are_projected_to_the_same_widths(monkeypatch):
    rng = np.random.default_rng(0)
    raw = Tokens(rng.normal(size=(8, 12, 768)), rng.normal(size=768), np.ones((8, 12)))
    monkeypatch.setattr(Dinov2Encoder, "raw_tokens", lambda *_: raw)
    tokens = Dinov2Encoder("facebook/dinov2-base").encode(data.coffee(), 96)
    assert tokens.patches.shape == (8, 12, Dinov2Encoder.patch_width)
    assert tokens.summary.shape == (Dinov2Encoder.summary_width,)


@pytest.mark.parametrize(
    ("shape", "grid"), [((1, 1), (8, 8)), ((100, 400), (4, 16)), ((1, 9000), (1, 64)), ((9000, 1), (64, 1))]
)
def test_a_grid_keeps_its_size_whatever_the_shape(shape, grid):
    assert patch_grid(np.empty(shape), 64) == grid


def test_a_folder_has_the_same_identity_as_the_hub(model_folder, request):
    assert Dinov2Encoder().prepare() == IDENTITY
    request.getfixturevalue("cache")
    assert Dinov2Encoder(str(model_folder)).prepare() == IDENTITY


def test_racing_first_uses_leave_one_whole_graph(cache, model_folder):
    with ThreadPoolExecutor(3) as pool:
        paths = set(pool.map(Dinov2Encoder(str(model_folder)).files.built, [True] * 3))
    assert paths == set(cache.glob("*/"))
    assert len(paths) == 1
    assert Dinov2Encoder(str(model_folder), "cpu").encode(data.coffee(), 64).summary.any()


def test_a_relative_folder_is_recorded_in_full(model_folder, monkeypatch):
    monkeypatch.chdir(model_folder.parent)
    assert resolve_profile("semantic:model=my model").model == str(model_folder)


def test_a_damaged_graph_says_how_to_rebuild_it(cache, model_folder):
    (Dinov2Encoder(str(model_folder)).files.built(quantised=True) / "image.onnx").write_bytes(b"half a file")
    with pytest.raises(ProfileError, match="delete its folder to have it rebuilt"):
        Dinov2Encoder(str(model_folder), "cpu").encode(data.coffee(), 64)


def test_a_folder_without_the_right_weights_is_refused(cache, tmp_path):
    encoder, weights = Dinov2Encoder(str(tmp_path)), tmp_path / "model.safetensors"
    with pytest.raises(ProfileError, match="not a folder that holds"):
        encoder.prepare()
    weights.write_bytes(b"version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ProfileError, match="does not hold the weights"):
        encoder.prepare()
    shapes = {
        "position_embeddings": (1, 1370, 768),
        "patch_embeddings.projection.weight": (768, 3, 14, 14),
        "patch_embeddings.projection.bias": (768,),
    }
    save_file({f"embeddings.{name}": np.zeros(shape, np.float32) for name, shape in shapes.items()}, weights)
    with pytest.raises(ProfileError, match="another size"):
        encoder.prepare()
    assert not [*cache.glob("*/")]


def test_a_cache_that_cannot_be_written_names_the_setting(cache, model_folder):
    cache.write_text("a file, not a folder")
    with pytest.raises(ProfileError, match="ROI_QDRANT_CACHE"):
        Dinov2Encoder(str(model_folder)).prepare()


def test_without_the_network_it_says_how_to_supply_the_model(cache, tmp_path):
    code = "from roi_qdrant.profiles import resolve_profile; resolve_profile('semantic').prepare()"
    done = run_python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "hub"))
    message = done.stderr.splitlines()[-1]
    assert "ProfileError: cannot download facebook/dinov2-small" in message
    assert "semantic:model=FOLDER" in message


def test_once_prepared_it_needs_neither_the_hub_nor_the_graph_builder():
    Dinov2Encoder().prepare()
    code = (
        "import sys; from roi_qdrant.encoders.dinov2 import Dinov2Encoder; Dinov2Encoder().prepare();"
        "print({'huggingface_hub', 'onnx', 'safetensors'} & {*sys.modules})"
    )
    assert run_python(code).stdout == "set()\n"


def test_onnx_runtime_is_told_to_send_no_telemetry_before_it_loads():
    code = """
import os, sys
del os.environ["ORT_DISABLE_TELEMETRY"]
def stop_at_import(event, details):
    if event == "import" and details[0] == "onnxruntime":
        sys.exit(f"disabled: {os.environ.get('ORT_DISABLE_TELEMETRY')}")
sys.addaudithook(stop_at_import)
from roi_qdrant.profiles import resolve_profile
resolve_profile("semantic").prepare()
"""
    assert run_python(code).stderr == "disabled: 1\n"


def test_without_the_extra_the_profile_loads_and_then_gives_the_install_command():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['onnxruntime', 'onnx', 'safetensors']));"
        "from roi_qdrant.profiles import resolve_profile; resolve_profile('semantic').prepare()"
    )
    message = run_python(code).stderr.splitlines()[-1]
    assert "ProfileError: the semantic profile needs onnxruntime" in message
    assert "pip install" in message
    assert "[semantic]" in message
