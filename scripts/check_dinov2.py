"""Hold the assembled ONNX graphs to `transformers`, on the photos that come with scikit-image.

    pip install torch transformers scikit-image
    python scripts/check_dinov2.py [--model facebook/dinov2-base]

Exits with 1 if either graph strays. `--pins` prints the reference values that the tests hold.
"""

import argparse
import sys

import cv2
import numpy as np
import torch
from skimage import data
from transformers import AutoModel

from roi_qdrant.encoders import runtime
from roi_qdrant.encoders.dinov2 import DEFAULT_MODEL, Dinov2Encoder
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array

PATCH = Dinov2Encoder.patch_side
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
GRIDS = ((16, 16), (16, 24), (23, 17), (6, 8), (37, 37))
LEAST_COSINES = {"fp32": 0.9999, "int8": 0.97}
# From the model's preprocessor_config.json.
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def reference(model: torch.nn.Module, pixels: Array) -> tuple[Array, Array]:
    """The tokens, and where each head of the class token looks in the last layer."""
    values = torch.from_numpy((pixels.astype(np.float32) / 255 - MEAN) / DEVIATION).permute(2, 0, 1)
    with torch.inference_mode():
        output = model(pixel_values=values[None], output_attentions=True)
    return output.last_hidden_state[0].numpy(), output.attentions[-1][0, :, 0].numpy()


def cosine(ours: Array, theirs: Array) -> float:
    return float((unit(ours) * unit(theirs)).sum(axis=-1).mean())


def compare(model: torch.nn.Module, encoder: Dinov2Encoder) -> bool:
    sessions = {
        name: runtime.load(encoder.files.built(quantised=name == "int8") / "image.onnx", [])
        for name in LEAST_COSINES
    }
    cosines: dict[str, list[list[float]]] = {name: [] for name in sessions}
    for photo in PHOTOS:
        for rows, columns in GRIDS:
            size = columns * PATCH, rows * PATCH
            pixels = cv2.resize(getattr(data, photo)(), size, interpolation=cv2.INTER_AREA)
            tokens, attention = reference(model, pixels)
            for name, session in sessions.items():
                ours, looks = session.run(None, {"pixels": pixels.reshape(rows, PATCH, columns, PATCH, 3)})
                pairs = (ours[0], tokens[0]), (ours[1:], tokens[1:]), (looks, attention)
                cosines[name].append([cosine(*pair) for pair in pairs])

    print("| Graph | Class token | Patch tokens | Attention |\n|---|---|---|---|")
    for name, found in cosines.items():
        print(f"| {name} |", *(f"{column.mean():.4f} ({column.min():.4f}) |" for column in np.array(found).T))
    print("\nMean cosine with transformers, and in brackets the worst picture's.")
    return all(np.min(cosines[name]) >= least for name, least in LEAST_COSINES.items())


def print_pins(model: torch.nn.Module) -> None:
    tokens, attention = reference(model, data.astronaut()[: 16 * PATCH, : 24 * PATCH])
    for name, values in (("CLASS_TOKEN", tokens[0, :12]), ("FACE_TOKEN", tokens[1 + 8 * 24 + 16, :12])):
        print(name, "=", values.astype(float).round(3).tolist())
    print("SELF_ATTENTION =", attention[:, 0].astype(float).round(4).tolist())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pins", action="store_true")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    args = parser.parse_args()
    model = AutoModel.from_pretrained(args.model, attn_implementation="eager").eval()
    if args.pins:
        print_pins(model)
        return 0
    return 0 if compare(model, Dinov2Encoder(args.model)) else 1


if __name__ == "__main__":
    sys.exit(main())
