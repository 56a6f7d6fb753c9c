"""The library leaves the process that imports it as it was. Run as a script, this prints what changed."""

import ast
import ctypes
import gc
import io
import logging
import os
import signal
import subprocess
import sys
import warnings
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [path for path in (ROOT / "roi_qdrant").rglob("*.py") if path.stem != "__main__"]


def import_dependencies():
    """What other packages do as they are imported is not ours to stop."""
    for path in SOURCES:
        for node in ast.parse(path.read_bytes()).body:
            for line in map(ast.unparse, node.body if isinstance(node, ast.Try | ast.With) else [node]):
                if line.startswith(("import ", "from ")) and "roi_qdrant" not in line:
                    exec(line, {})


def maps_large_blocks():
    """Whether glibc gets a block of 15 MB from the system. It is never freed, which would change that."""
    if not hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        return None
    libc.malloc.restype = ctypes.c_void_p
    return bool(
        ctypes.c_size_t.from_address(libc.malloc(15 << 20) - ctypes.sizeof(ctypes.c_size_t)).value & 2
    )


def state():
    pillow = {name: vars(module) for name, module in sys.modules.items() if name.startswith("PIL.")}
    return {
        **{
            f"{module}.{name}": id(value) for module, names in pillow.items() for name, value in names.items()
        },
        "openers": dict(pillow["PIL.Image"]["OPEN"]),
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "allocator": maps_large_blocks(),
        "logging": [list(logging.getLogger(name).handlers) for name in ("", "PIL", "PIL.TiffImagePlugin")],
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "collector": gc.get_threshold(),
        "importers": list(sys.meta_path),
    }


def changes():
    import pillow_heif
    from PIL import Image

    import_dependencies()
    image, files = Image.radial_gradient("L").convert("RGB"), []
    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM"):
        files.append(io.BytesIO())
        image.save(files[-1], kind)
    files.append(io.BytesIO())
    pillow_heif.from_pillow(image).save(files[-1])

    before = state()
    for path in SOURCES:
        import_module(".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
    for file in files:
        assert import_module("roi_qdrant").extract(file.getvalue()).size == image.size
    after = state()
    return [name for name in before if before[name] != after[name]]


def test_importing_every_module_and_decoding_every_format_changes_nothing():
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-m", __name__]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


if __name__ == "__main__":
    print(changes())
