"""The checkout's own virtual environment, for the scripts that a newcomer runs first."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extra: str) -> None:
    if sys.version_info < (3, 14):  # noqa: UP036 - this runs before anything has checked
        sys.exit("roi-qdrant needs Python 3.14 or newer")
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    print(f"Installing roi-qdrant[{extra}] in {ROOT / '.venv'}", file=sys.stderr)
    python("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", f".[{extra}]")


def python(*arguments: str | Path, folder: Path = ROOT) -> None:
    if status := subprocess.run([PYTHON, *arguments], cwd=folder).returncode:
        sys.exit(status)
