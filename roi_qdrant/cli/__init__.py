"""The `roi-qdrant` command."""

import atexit
import gc
import os


def main() -> None:
    # Our matrices are small: BLAS threads only add to the start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and records make many objects and little garbage: collecting it was a fifth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from roi_qdrant.cli.app import run

    run()
