"""A text tower's table of token embeddings, which is too large to load and is mapped instead."""

import io

import numpy as np

from roi_qdrant.encoders.graphs.transformer import Config
from roi_qdrant.encoders.graphs.weights import Weights

_PAGE = 8000  # rows


def vocabulary(weights: Weights, config: Config) -> bytes:
    """An .npy file with a record for each token: its embedding is `levels` times `step`."""
    count = config["vocab_size"]
    row = np.dtype([("step", "<f4"), ("levels", "i1", (config["hidden_size"],))])
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": row.descr, "fortran_order": False, "shape": (count,)}
    )
    for start in range(0, count, _PAGE):
        vectors = weights.rows("token_embedding.weight", start, min(start + _PAGE, count))
        page = np.empty(len(vectors), row)
        page["step"] = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
        page["levels"] = np.rint(vectors / page["step"][:, None])
        file.write(page.tobytes())
    return file.getvalue()
