"""Parts stand alone, and the page on the papers points at real code."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "papers.md"
PARTS = ("paper", "visual", "semantic")


@pytest.mark.parametrize("part", PARTS)
def test_importing_a_part_imports_no_other(part):
    code = f"import sys; from roi_qdrant.profiles.{part} import {part.title()}Profile; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert [one for one in PARTS if f"roi_qdrant.profiles.{one}" in loaded.split()] == [part]


def test_each_formula_links_to_a_function_that_exists():
    formulas = PAGE.read_text("utf-8").partition("## Formulas")[2].partition("\n## ")[0]
    rows = [row for row in formulas.splitlines() if row.startswith("| ") and not row.startswith("| Step")]
    assert len(rows) > 20
    for row in rows:
        links = re.findall(r"\[`(\w+)`\]\(\.\./([\w/]+)\.py\)", row)
        assert len(links) == row.count("](") > 0, row
        for name, path in links:
            assert inspect.isfunction(inspect.unwrap(getattr(import_module(path.replace("/", ".")), name)))
