"""The HTTP API and its page. Needs the `serve` extra."""

from importlib.util import find_spec

from roi_qdrant.errors import RoiQdrantError

for _module in ("fastapi", "uvicorn", "python_multipart"):
    if find_spec(_module) is None:
        raise RoiQdrantError(f'serving needs {_module}: run pip install ".[serve]" in a clone of roi-qdrant')

from roi_qdrant.web.app import create_app  # noqa: E402
from roi_qdrant.web.settings import Settings  # noqa: E402

__all__ = ["Settings", "create_app"]
