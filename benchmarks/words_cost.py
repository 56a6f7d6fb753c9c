"""What the `words` part costs, beside `transformers` with SigLIP 2 in fp32. Both use every core.

    pip install torch torchvision transformers
    python benchmarks/words_cost.py ingest DATA/objects/images
    python benchmarks/words_cost.py fill STORE DATA/objects/images DATA/logos/images
    python benchmarks/words_cost.py search STORE
    python benchmarks/words_cost.py recall STORE

`ingest` times the whole command, so starting the workers and loading the models count. `transformers` is
loaded and warm, stores nothing, and gets the better of two batch sizes.

`fill` makes an index of 10,000 from fewer photos. Past the photos themselves, each record is a collage in
the space of the vectors: every region is one photo's, blended with some of another's. `search` and `recall`
take any index that has the part.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import COMMAND, heading, median_ms, process_seconds, recall, row, seconds, watch
from PIL import Image

from roi_qdrant import ImageIndex, ImageRecord, Words, extract
from roi_qdrant.batching import batched
from roi_qdrant.encoders.hub import REVISIONS
from roi_qdrant.encoders.siglip import DEFAULT_MODEL, TEXT_LENGTH, WIDTH
from roi_qdrant.features.vectors import unit
from roi_qdrant.profiles.words import WordsProfile

INGESTED, PEER_IMAGES, ROUNDS = 160, 32, 3
PHRASES = (
    "dog; chair; bottle; hat; window; lamp; tree; guitar; clock; baby; fence; wine glass; traffic light; "
    "a red bicycle; a white car; snow; the sea; a kitchen; a birthday party; a city at night; a shop sign; "
    "a cat asleep on a sofa; two people riding horses; an old train at a station; a man with sunglasses; "
    "a black and white photo; Adidas logo; a can of cola; ein Boot im Hafen; 草地上的牛; a giraffe; an x-ray"
)


def peer():
    import torch
    from transformers import AutoModel, AutoProcessor

    torch.set_grad_enabled(False)
    kinds, revision = (AutoProcessor, AutoModel), REVISIONS[DEFAULT_MODEL]
    return [kind.from_pretrained(DEFAULT_MODEL, revision=revision) for kind in kinds]


def ingest(folder):
    paths, (processor, model) = sorted(folder.rglob("*.jpg"))[:INGESTED], peer()

    def encode(paths, batch_size):
        for batch in batched(paths, batch_size):
            images = [Image.open(path).convert("RGB") for path in batch]
            model.get_image_features(**processor(images=images, return_tensors="pt"))

    WordsProfile().prepare()
    encode(paths[:2], 2)
    heading("Images a second", "`transformers`", "Ratio", "Peak MB")
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as store:
            usage = watch(*COMMAND, "ingest", *paths, "--profile", "words", "--store", store)
        ours = len(paths) / usage.seconds
        theirs = PEER_IMAGES / min(seconds(encode, paths[:PEER_IMAGES], size) for size in (1, 16))
        row(f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}×", f"{usage.peak:.0f}")


def blend(one, other, share, rng):
    vectors = (1 - share) * one.vectors + share * rng.choice(other.vectors, len(one.vectors))
    vectors[:, :WIDTH], vectors[:, WIDTH:] = unit(vectors[:, :WIDTH]), one.vectors[:, WIDTH:]
    vectors[:, WIDTH:] *= rng.normal(1, 0.1, vectors[:, WIDTH:].shape)
    return replace(one, vector=unit((1 - share) * one.vector + share * other.vector), vectors=vectors)


def fill(store, folders, count):
    photos = [extract(path, profile="words") for one in folders for path in sorted(one.rglob("*.jpg"))]

    class Collages(WordsProfile):
        def extract(self, picture, boxes=()):
            number = int.from_bytes(picture.pixels[0, 0].tobytes())
            if number < len(photos):
                return photos[number]
            rng = np.random.default_rng(number)
            one, other = (photos[n] for n in rng.choice(len(photos), 2, replace=False))
            return blend(one, other, float(rng.uniform(0.2, 0.5)), rng)

    records = (ImageRecord(np.full((8, 8, 3), [*n.to_bytes(3)], np.uint8), n) for n in range(count))
    with ImageIndex.open(store, profile=Collages()) as index:
        print(index.ingest(records, workers=0))


def search(store):
    phrases, (processor, model) = PHRASES.split("; "), peer()

    def encode(text):
        options = {"padding": "max_length", "max_length": TEXT_LENGTH, "return_tensors": "pt"}
        model.get_text_features(**processor(text=[text], **options))

    heading("Warm search, ms", "`transformers`, the text alone", "Ratio")
    with ImageIndex.open(store) as index:
        index.search(Words("warm"))
        encode("warm")
        for _ in range(ROUNDS):
            ours, theirs = (
                median_ms(lambda text: index.search(Words(text)), phrases),
                median_ms(encode, phrases),
            )
            row(f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.2f}×")
    whole = process_seconds(*COMMAND, "search", "--words", "a red bicycle", "--store", store)
    print(f"\nA whole process: {whole:.2f} s")


def share_found(store):
    with ImageIndex.open(store) as index:
        queries = [{"image": index.describe(Words(text))} for text in PHRASES.split("; ")]
        print(f"Share of the exhaustive top 20: {recall(index, queries):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["ingest", "fill", "search", "recall"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=10_000)
    args = parser.parse_args()
    first, *rest = args.paths
    if args.step == "fill":
        fill(first, rest, args.count)
    else:
        {"ingest": ingest, "search": search, "recall": share_found}[args.step](first)


if __name__ == "__main__":
    main()
