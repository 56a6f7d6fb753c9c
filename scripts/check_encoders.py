"""Hold each assembled ONNX graph and each tokenizer to `transformers`, on scikit-image's photos.

    pip install torch transformers scikit-image
    python scripts/check_encoders.py [dinov2] [siglip] [owlvit] [--model ID_OR_FOLDER]

It prints the mean agreement, and in brackets the worst case's: a cosine, or for boxes an IoU. It exits with 1
if a graph strays or a tokenizer differs. `--pins` prints the reference values that the tests hold.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike
from skimage import data
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer, OwlViTForObjectDetection

from roi_qdrant.encoders import dinov2, owlvit, runtime, siglip
from roi_qdrant.encoders.hub import REVISIONS
from roi_qdrant.encoders.model import Model
from roi_qdrant.features.boxes import ious
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array

PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
TEXTS = (
    "a red bicycle",
    "Coca-Cola logo",
    "It's 2 o'clock... the cat's_bowl (empty)?",
    "an astronaut in an orange suit smiles in front of a flag",
    "ein Fahrrad vor der Tür",
    "红色的自行车",
    "чашка кофе ☕",
)

Run = Callable[..., list[Array]]
Agreements = Iterator[tuple[str, float]]


def pretrained(kind: Any, source: str, **options: Any) -> Any:
    return kind.from_pretrained(source, revision=REVISIONS.get(source, "main"), **options)


def cosine(ours: Array, theirs: ArrayLike) -> float:
    return float((unit(ours) * unit(np.asarray(theirs))).sum(axis=-1).mean())


def pin(name: str, values: ArrayLike, digits: int = 3) -> None:
    print(name, "=", np.asarray(values, float).round(digits).tolist())


class Check:
    """One model in `transformers`, and how near our graphs come to it."""

    default: str
    least: tuple[float, float]  # the worst agreement that passes, in floats and in 8 bits
    files: Model

    def __init__(self, source: str, kind: Any = AutoModel) -> None:
        self.source, self.model = source, pretrained(kind, source, attn_implementation="eager").eval()
        self.processor = pretrained(AutoImageProcessor, source)

    def values(self, pixels: Array) -> torch.Tensor:
        options = {"do_resize": False, "do_center_crop": False, "return_tensors": "pt"}
        return self.processor(np.ascontiguousarray(pixels), **options).pixel_values

    def pictures(self, grids: list[tuple[int, int]], side: int) -> Iterator[tuple[Array, Array]]:
        """Each photo at each size: whole, and in patches."""
        for photo in PHOTOS:
            for rows, columns in grids:
                size = columns * side, rows * side
                pixels = cv2.resize(getattr(data, photo)(), size, interpolation=cv2.INTER_AREA)
                yield pixels, pixels.reshape(rows, side, columns, side, 3)

    def read(self, run: Run, ids: list[int]) -> Array:
        return run("text.onnx", embeddings=runtime.embeddings(self.files, "cpu", ids))[0]

    def agreements(self, run: Run) -> Agreements:
        raise NotImplementedError

    def print_pins(self) -> None:
        raise NotImplementedError


class Dinov2(Check):
    default = dinov2.DEFAULT_MODEL
    least = 0.9999, 0.97

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.files = dinov2.Dinov2Encoder(source).files

    def reference(self, pixels: Array) -> tuple[Array, Array]:
        """The tokens, and where each head of the class token looks in the last layer."""
        output = self.model(pixel_values=self.values(pixels), output_attentions=True)
        return output.last_hidden_state[0].numpy(), output.attentions[-1][0, :, 0].numpy()

    def agreements(self, run: Run) -> Agreements:
        for pixels, patches in self.pictures([(16, 16), (16, 24), (23, 17), (6, 8), (37, 37)], 14):
            (ours, looks), (tokens, attention) = run("image.onnx", pixels=patches), self.reference(pixels)
            yield "Class token", cosine(ours[0], tokens[0])
            yield "Patch tokens", cosine(ours[1:], tokens[1:])
            yield "Attention", cosine(looks, attention)

    def print_pins(self) -> None:
        tokens, attention = self.reference(data.astronaut()[: 16 * 14, : 24 * 14])
        pin("CLASS_TOKEN", tokens[0, :12])
        pin("FACE_TOKEN", tokens[1 + 8 * 24 + 16, :12])
        pin("SELF_ATTENTION", attention[:, 0], 4)


class Siglip(Check):
    default = siglip.DEFAULT_MODEL
    least = 0.998, 0.99  # token embeddings have 8 bits in both graphs

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.ours, self.tokenizer = siglip.Siglip(source), pretrained(AutoTokenizer, source)
        self.files = self.ours.files

    def picture_vector(self, pixels: Array) -> Array:
        return unit(self.model.vision_model(self.values(pixels)).pooler_output[0].numpy())

    def token_ids(self, text: str) -> list[int]:
        return self.tokenizer(text.lower(), padding="max_length", max_length=siglip.TEXT_LENGTH).input_ids

    def text_vector(self, text: str) -> Array:
        return unit(self.model.text_model(torch.tensor([self.token_ids(text)])).pooler_output[0].numpy())

    def agreements(self, run: Run) -> Agreements:
        for pixels, patches in self.pictures([siglip.GRID], siglip.PATCH_SIDE):
            [tokens] = run("image.onnx", pixels=patches)
            vectors, _ = run("pooling.onnx", tokens=tokens, focus=np.zeros((1, len(tokens)), np.float32))
            yield "Picture", cosine(vectors[0], self.picture_vector(pixels))
        for text in TEXTS:
            yield "Text", cosine(self.read(run, ids := self.ours.token_ids(text)), self.text_vector(text))
            yield "Same tokens", ids == self.token_ids(text)

    def print_pins(self) -> None:
        pin("SIGLIP_PICTURE", self.picture_vector(data.astronaut()[:448:2, :448:2])[:16])
        pin("SIGLIP_TEXT", self.text_vector(TEXTS[0])[:16])
        print("SIGLIP_IDS =", {text: [one for one in self.token_ids(text) if one] for text in TEXTS[1::4]})


class OwlVit(Check):
    default = owlvit.DEFAULT_MODEL
    least = 0.998, 0.85  # an IoU falls much faster than a cosine

    def __init__(self, source: str) -> None:
        super().__init__(source, OwlViTForObjectDetection)
        self.ours, self.tokenizer = owlvit.OwlVit(source), pretrained(AutoTokenizer, source)
        self.files = self.ours.files

    def token_ids(self, text: str) -> list[int]:
        return self.tokenizer(text).input_ids

    def text_vector(self, text: str) -> Array:
        pooled = self.model.owlvit.text_model(torch.tensor([self.token_ids(text)])).pooler_output
        return unit(self.model.owlvit.text_projection(pooled)[0].numpy())

    def reference(self, pixels: Array, text: str = "object") -> tuple[Array, Array]:
        """Each patch's box by its corners, and its logit for the text."""
        ids = torch.tensor([self.token_ids(text)])
        output = self.model(input_ids=ids, pixel_values=self.values(pixels), interpolate_pos_encoding=True)
        centres, sides = np.split(output.pred_boxes[0].numpy(), 2, axis=1)
        return np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1), output.logits[
            0, :, 0
        ].numpy()

    def agreements(self, run: Run) -> Agreements:
        word = np.r_[self.text_vector("object"), 1]
        for pixels, patches in self.pictures([(12, 16), (24, 24)], owlvit.PATCH_SIDE):
            ours = owlvit.proposals((len(patches), patches.shape[2]), *run("image.onnx", pixels=patches))
            (corners, logits), our_logits = self.reference(pixels), ours.classes @ word
            likely = np.argsort(-logits)[:24]  # the rest are boxes of nothing, which any rounding moves
            yield "Boxes", ious(ours.corners[likely], corners[likely]).diagonal().mean()
            yield "Logits", cosine(our_logits - logits.mean(), logits - logits.mean())
        for text in TEXTS:
            if len(ids := self.ours.token_ids(text)) <= owlvit.TEXT_LENGTH:
                yield "Text", cosine(self.read(run, ids), self.text_vector(text))
            yield "Same tokens", ids == self.token_ids(text)

    def print_pins(self) -> None:
        corners, logits = self.reference(data.astronaut()[:448, :448], "human face")
        pin("OWL_BOX", corners[logits.argmax()])
        pin("OWL_LOGIT", logits.max())
        pin("OWL_TEXT", self.text_vector(TEXTS[0])[:16])
        print("OWL_IDS =", {text: self.token_ids(text) for text in TEXTS[1:3] + TEXTS[-1:]})


@cache
def session(files: Model, precision: str, graph: str) -> Any:
    return runtime.load(files.built(quantised=precision == "int8") / graph, [])


def run_graph(files: Model, precision: str, graph: str, **inputs: Array) -> list[Array]:
    return session(files, precision, graph).run(None, inputs)


def compare(check: Check) -> bool:
    least = dict(zip(("fp32", "int8"), check.least, strict=True))
    found: dict[str, dict[str, list[float]]] = {precision: defaultdict(list) for precision in least}
    for precision, columns in found.items():
        for name, agreement in check.agreements(partial(run_graph, check.files, precision)):
            columns[name].append(agreement)
    print(f"\n| {check.source} |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for precision, columns in found.items():
        print(f"| {precision} |", *(f"{np.mean(one):.4f} ({min(one):.4f}) |" for one in columns.values()))
    return all(min(one) >= least[precision] for precision in found for one in found[precision].values())


def main() -> int:
    checks = {"dinov2": Dinov2, "siglip": Siglip, "owlvit": OwlVit}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", choices=[*checks])
    parser.add_argument("--model", help="for one family: another model than its default")
    parser.add_argument("--pins", action="store_true")
    args = parser.parse_args()
    if args.model and len(args.families) != 1:
        parser.error("--model needs one family")
    torch.set_grad_enabled(False)
    passed = True
    for family in args.families or checks:
        check = checks[family](args.model or checks[family].default)
        if args.pins:
            check.print_pins()
        else:
            passed &= compare(check)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
