"""The `roi-qdrant` command."""

import os


def main() -> None:
    # Our matrices are small: BLAS threads only add to the start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from roi_qdrant.cli.app import run

    run()
