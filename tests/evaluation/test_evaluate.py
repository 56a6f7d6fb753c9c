"""`evaluate`, from Python and from the command line, on drawn images whose ranking is known."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from roi_qdrant.errors import InputError
from roi_qdrant.evaluation import Example, LabelledSet, evaluate
from roi_qdrant.profiles.paper import PaperProfile

COLORS = {"blue": (30, 30, 255), "green": (30, 255, 30), "red": (255, 30, 30)}
PLACES = [(8, 8, 48, 40), (96, 8, 48, 40), (48, 72, 48, 40)]
BY_COLOR = "paper:blend=1,texture_weight=0,position_weight=0"
BY_PLACE = "paper:blend=1,color_weight=0,texture_weight=0"


@pytest.fixture
def photos(tmp_path):
    """Three classes of three: a dotted patch of the class's colour, in each of three places."""
    for label, color in COLORS.items():
        (tmp_path / "photos" / label).mkdir(parents=True)
        for number, (x, y, width, height) in enumerate(PLACES):
            pixels = np.full((120, 160, 3), 60, np.uint8)
            pixels[y : y + height : 4, x : x + width : 4] = color
            Image.fromarray(pixels).save(tmp_path / "photos" / label / f"{number}.png")
    return tmp_path / "photos"


def table(folder, *lines, name="labels.csv"):
    (folder.parent / name).write_text("\n".join(lines))
    return folder.parent / name


def box_table(folder, places):
    rows = [f"{c}/{n}.png,{c},{','.join(map(str, box))}" for c in COLORS for n, box in enumerate(places)]
    return table(folder, "file,label,x,y,width,height", *rows)


def measured(labelled, *profiles, k=2, **options):
    return evaluate(labelled, profiles or [BY_COLOR], k=k, workers=0, **options)


def command(*arguments):
    line = [sys.executable, "-m", "roi_qdrant", "evaluate", "--workers", "0", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_class_folders_tell_a_right_profile_from_a_wrong_one(photos):
    evaluation = measured(LabelledSet.load(photos), BY_COLOR, BY_PLACE)
    assert (evaluation.images, evaluation.queries) == (9, dict.fromkeys(COLORS, 3))
    right, wrong = evaluation.results.values()
    assert set(right.overall.values()) == set(right.curve) == {1}
    assert "located" not in right.overall
    # By place, the two other colours come first. Then come ties of three, each with the right one last.
    assert wrong.classes["red"]["precision"] == 0
    assert wrong.classes["red"]["map"] == pytest.approx((1 / 5 + 2 / 8) / 2)


def test_the_order_of_files_earns_nothing_among_equal_scores(photos):
    for path in photos.rglob("*.png"):
        Image.new("RGB", (8, 8)).save(path)
    classes = measured(LabelledSet.load(photos)).results[BY_COLOR].classes
    assert [figures["normalised_recall"] for figures in classes.values()] == [0, 0, 0]


def test_images_are_described_once_for_profiles_that_differ_only_in_scoring(photos):
    def described(*profiles):
        calls = []
        measured(LabelledSet.load(photos), *profiles, progress=lambda *call: calls.append(call))
        return sum(stage.startswith("Describing") for stage, _, _ in calls)

    assert described("paper", "paper:blend=1") == 9
    assert described("paper", "paper:wavelet=db2") == 2 * 9


def test_a_profile_object_is_named_by_its_settings(photos):
    results = measured(LabelledSet.load(photos), PaperProfile(), PaperProfile(blend=0.5)).results
    assert list(results) == ["paper", "paper:blend=0.5"]


def test_labelled_boxes_are_queries_and_the_truth_for_located(photos):
    right = measured(LabelledSet.load(photos, box_table(photos, PLACES))).results[BY_COLOR].overall
    assert right["precision"] == right["located"] == 1
    corners = box_table(photos, [(x, y, 16, 16) for x, y, _, _ in PLACES])
    elsewhere = measured(LabelledSet.load(photos, corners)).results[BY_COLOR].overall
    assert (elsewhere["precision"], elsewhere["located"]) == (1, 0)


def test_a_query_from_outside_the_folder_can_find_every_image_of_its_class(photos):
    shutil.copy(photos / "red" / "0.png", photos.parent / "outside.png")
    queries = table(photos, "file,label", "../outside.png,red", "../outside.png,mauve")
    evaluation = measured(LabelledSet.load(photos, queries=queries))
    assert (evaluation.queries, evaluation.unanswerable) == ({"red": 1}, 1)
    assert evaluation.results[BY_COLOR].overall["recall"] == pytest.approx(2 / 3)


def test_a_table_may_give_corners_and_label_some_images_only(photos):
    labels = table(photos, "filename,width,height,class,xmin,ymin,xmax,ymax", "red/0.png,160,120,7,8,8,56,48")
    labelled = LabelledSet.load(photos, labels)
    assert labelled.truth == [Example(str(photos / "red" / "0.png"), "7", (8, 8, 48, 40))]
    assert len(labelled.paths) == 9


def test_box_columns_are_read_or_refused_but_never_passed_over(photos):
    def box(columns, numbers):
        return (
            LabelledSet.load(photos, table(photos, f"file,label,{columns}", f"red/0.png,a,{numbers}"))
            .truth[0]
            .box
        )

    assert box("x1,y1,x2,y2", "8,9,56,48") == box("left,top,right,bottom", "8,9,56,48") == (8, 9, 48, 39)
    assert box("left,top,width,height", "8,9,48,39") == (8, 9, 48, 39)
    assert box("width,height", "160,120") is None
    for unknown in ("x0,y0,x1,y1", "x_center,y_center,w,h", "bbox_x,bbox_y,bbox_w,bbox_h"):
        with pytest.raises(InputError, match="a box is four numbers"):
            box(unknown, "8,9,56,48")


def test_a_sample_of_the_queries_is_spread_over_the_classes(photos):
    evaluation = measured(LabelledSet.load(photos), max_queries=3)
    assert (evaluation.images, evaluation.queries) == (9, dict.fromkeys(COLORS, 1))


def test_unreadable_files_are_reported_and_count_against_nobody(photos):
    for name in ("blue/0.png", "blue/1.png", "red/0.png"):
        (photos / name).write_text("not an image")
    evaluation = measured(LabelledSet.load(photos))
    assert len(evaluation.failed) == 3
    assert (evaluation.images, evaluation.queries, evaluation.unanswerable) == (6, {"green": 3, "red": 2}, 1)
    assert evaluation.results[BY_COLOR].overall["map"] == 1


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (["file,label"], "no rows"),
        (["file,colour", "red/0.png,red"], "line 2: each row needs"),
        (["file,label", "red/0.png,red", "red/9.png,red"], "line 3: there is no file"),
        (["file,label", "../labels.csv,red"], "not one of the folder's images"),
        (["file,label,x,y", "red/0.png,red,1,2"], "line 2: a box is four numbers"),
        (["file,label,x,y,w,h", "red/0.png,red,0.1,0.2,0.5,0.5"], "line 2: a box is in pixels"),
        (
            ["file,label,x,y,w,h", "red/0.png,red,900,0,9,9", "red/1.png,red,0,0,9,9"],
            "0.png: box .* lies outside",
        ),
        (["file,label", "red/0.png,one", "red/1.png,other"], "nothing to measure"),
    ],
)
def test_a_bad_table_is_refused(photos, lines, complaint):
    with pytest.raises(InputError, match=complaint):
        measured(LabelledSet.load(photos, table(photos, *lines)))


@pytest.mark.parametrize(
    ("name", "complaint"), [("absent", "not a folder"), ("empty", "no images"), ("red", "no class folders")]
)
def test_a_bad_folder_is_refused(photos, name, complaint):
    (photos / "empty").mkdir()
    with pytest.raises(InputError, match=complaint):
        LabelledSet.load(photos / name)


def test_the_command_prints_json_and_draws_the_plot(photos, tmp_path):
    plot = tmp_path / "curves.png"
    done = command(photos, "--profile", BY_COLOR, "--profile", "visual", "-k", 2, "--json", "--plot", plot)
    assert done.returncode == 0, done.stderr
    profiles = json.loads(done.stdout)["profiles"]
    assert list(profiles) == [BY_COLOR, "visual"]
    assert profiles[BY_COLOR]["classes"]["red"]["precision"] == 1
    with Image.open(plot) as image:
        assert {(0, 114, 178), (213, 94, 0)} <= {color for _, color in image.getcolors(1 << 20)}


def test_the_command_prints_labels_as_text_and_exits_3_after_an_unreadable_file(photos):
    (photos / "red").rename(photos / "[bold]red")
    (photos / "blue" / "broken.png").write_text("not an image")
    done = command(photos, "--profile", BY_COLOR, "--profile", BY_PLACE, "-k", 2)
    assert done.returncode == 3
    assert "broken.png" in done.stderr
    row = next(line for line in done.stdout.splitlines() if "[bold]red" in line)
    assert row.split()[:4] == ["[bold]red", "3", "1", "100.0"]


def test_the_command_refuses_a_plot_it_cannot_write_in_one_line(photos):
    done = command(photos, "--plot", photos / "absent" / "curves.png")
    assert done.returncode in (1, 2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
