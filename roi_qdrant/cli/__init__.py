"""The `roi-qdrant` command."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Our matrices are small: more threads only add to the start-up time, and spin between calls.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    os.environ["RUST_BACKTRACE"] = "0"  # short of memory, Edge hangs as it prints one
    # Imports and records make many objects and little garbage: collecting it was a fifth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        from roi_qdrant.cli.app import run
        from roi_qdrant.process import tune_process

        tune_process()
        run()
    except KeyboardInterrupt:
        sys.exit(130)
