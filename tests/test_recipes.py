"""The recipes of docs/recipes.md do their jobs."""

import csv
import runpy
import sys
from pathlib import Path

import pytest
from skimage import data

from tests.photos import save
from tests.profiles.keypoint_photos import busy, placed
from tests.profiles.test_words import two_cats

ROOT = Path(__file__).parents[1]
TILTED = [(150, 90), (470, 120), (450, 350), (130, 330)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def printed(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / f"{script}.py"), run_name="__main__")
        return capsys.readouterr().out

    return printed


def showing(seed, background):
    return placed(busy(seed), TILTED, busy(background, (640, 480)))


@pytest.mark.parametrize("script", ["shop", "brand_monitor", "training_set"])
def test_the_page_prints_each_whole(script):
    text = (ROOT / "examples" / f"{script}.py").read_text()
    assert text in (ROOT / "docs/recipes.md").read_text() and len(text.splitlines()) < 25


def test_a_shop_names_its_product_and_knows_what_it_does_not_sell(run):
    for seed in range(6):
        save(busy(seed), f"catalogue/{seed}.jpg")
    rows = [f"{seed}.jpg,sku-{seed // 2},Product {seed // 2}" for seed in range(6)]
    Path("catalogue/products.csv").write_text("\n".join(["file,sku,title", *rows]))
    (line,) = run("shop", "catalogue", save(showing(3, 50), "ours.jpg")).splitlines()
    assert line.startswith("We sell this: Product 1 (sku-1)")
    first, *others = run("shop", "catalogue", save(showing(20, 50), "theirs.jpg")).splitlines()
    assert first.startswith("We do not sell this") and len({*others}) == 3


def test_a_monitor_reports_each_sighting_once(run):
    def sightings():
        run("brand_monitor", "pictures", "marks")
        with max(Path().glob("sightings-*.csv")).open(encoding="utf-8-sig") as file:
            return [(row["query"], Path(row["path"]).name) for row in csv.DictReader(file)]

    save(busy(1), "marks/ours.png")
    save(showing(1, 50), "pictures/monday.jpg")
    save(showing(2, 51), "pictures/another-brand.jpg")
    assert sightings() == [("ours", "monday.jpg")]
    assert sightings() == []
    save(showing(1, 52), "pictures/wednesday.jpg")
    assert sightings() == [("ours", "wednesday.jpg")]


def test_a_training_set_has_each_occurrence_and_no_other_photo(run):
    for name, pixels in {"cats": two_cats(), "coffee": data.coffee(), "rocket": data.rocket()}.items():
        save(pixels, f"photos/{name}.jpg")
    run("training_set", "photos", "mined", "a cat", "a cup", "a giraffe")
    classes = [
        [line.split()[0] for line in labels.read_text().splitlines()]
        for labels in Path("mined/labels").iterdir()
    ]
    assert sorted(classes) == [["0", "0"], ["1"]]
