"""`evaluate` where the answer may be no, and where the queries are words."""

import json

import numpy as np
import pytest

from roi_qdrant import ImageIndex
from roi_qdrant.errors import InputError
from roi_qdrant.evaluation import LabelledSet, Phrase, evaluate
from roi_qdrant.profiles.visual import VisualProfile
from tests.colour_words import ColourWords, cell_box, painted
from tests.evaluation.test_evaluate import table
from tests.photos import save
from tests.profiles.keypoint_photos import busy

GREY = np.full((128, 192, 3), 128, np.uint8)


@pytest.fixture
def rights(tmp_path):
    """Four photos; as queries, a crop of each, and three strangers, one with a label that no photo has."""
    for seed in range(7):
        save(busy(seed)[60:180, 260:100:-1], tmp_path / f"query{seed}.jpg")
    for seed in range(4):
        save(busy(seed), tmp_path / "photos" / str(seed) / "photo.jpg")
    rows = [f"../query{seed}.jpg,{seed if seed < 5 else ''}" for seed in range(7)]
    return tmp_path / "photos", table(tmp_path / "photos", "file,label", *rows)


def test_the_threshold_holds_in_a_real_search_and_verdicts_are_counted(rights, tmp_path):
    folder, queries = rights
    labelled = LabelledSet.load(folder, queries=queries)
    evaluation = evaluate(labelled, ["visual", "visual+keypoints"], precision=1, workers=0)
    assert (sum(evaluation.queries.values()), evaluation.unanswerable) == (4, 3)
    plain, verifying = (result.decision for result in evaluation.results.values())
    assert plain.verified is plain.cleared is None
    assert verifying[1:] == (1, 1, 1, 1)
    with ImageIndex.open(tmp_path / "store", profile="visual+keypoints") as index:
        index.ingest(folder, workers=0)
        hits = index.search_many([query.path for query in labelled.queries], min_score=verifying.min_score)
    assert [len(found) for found in hits] == [1] * 4 + [0] * 3
    assert min(found[0].score for found in hits[:4]) == verifying.min_score


def test_a_query_with_no_right_answer_counts_against_a_threshold_that_accepts_it(rights):
    folder, _ = rights
    save(busy(0), folder.parent / "copy.jpg")
    queries = table(folder, "file,label", "../copy.jpg,", "../query1.jpg,1", "../query2.jpg,2")

    def decision(precision):
        labelled = LabelledSet.load(folder, queries=queries)
        return evaluate(labelled, "keypoints", precision=precision, workers=0).results["keypoints"].decision

    assert decision(0.9) == (None, None, 0, 1, 0)
    assert decision(0.6)[1:] == pytest.approx((2 / 3, 1, 1, 0))
    with pytest.raises(InputError, match="precision must be a number from 0 to 1"):
        decision(90)


def test_a_sample_keeps_the_share_of_queries_with_no_right_answer(rights):
    labelled = LabelledSet.load(rights[0], queries=rights[1])
    assert [query.label for query in labelled.sample(4).queries] == ["0", "1", "3", ""]
    assert [query.label for query in labelled.sample(1).queries] == ["0"]


def test_the_command_prints_the_threshold_in_full(rights, cli):
    arguments = "evaluate", rights[0], "--queries", rights[1], "--profile", "keypoints", "--workers", 0
    found = json.loads(cli(*arguments, "--precision", 0.99, "--json").stdout)
    decision = found["profiles"]["keypoints"]["decision"]
    assert (found["precision"], found["unanswerable"], decision["recall"]) == (0.99, 3, 1)
    rows = [line.split() for line in cli(*arguments).stdout.splitlines()]
    assert ["keypoints", "1", str(decision["min_score"]), *["100.0"] * 4] in rows
    refused = cli(*arguments, "--words")
    assert refused.returncode and "write keypoints+words" in refused.stderr


@pytest.fixture
def coloured(tmp_path):
    rows = []
    for number, colour in enumerate(["red", "red", "green", "blue"]):
        save(painted(GREY, colour, (number, 1)), tmp_path / "photos" / f"{number}.png")
        rows.append(f"{number}.png,{colour},{','.join(map(str, cell_box((number, 1))))}")
    return tmp_path / "photos", table(tmp_path / "photos", "file,label,x,y,width,height", *rows)


@pytest.mark.parametrize("profile", [[ColourWords()], [VisualProfile(), ColourWords()]])
def test_labels_are_asked_in_words(coloured, profile):
    evaluation = evaluate(LabelledSet.load(*coloured).in_words(), [profile], k=1, workers=0)
    assert evaluation.queries == {"red": 1, "green": 1, "blue": 1}
    [result] = evaluation.results.values()
    assert result.overall["map"] == result.overall["located"] == 1
    assert result.classes["red"]["recall"] == 0.5


def test_a_table_of_queries_may_give_its_own_words(coloured):
    def labelled(*lines):
        return LabelledSet.load(*coloured, table(coloured[0], *lines, name="queries.csv"))

    asked = labelled("words,label", "red,red", "blue,green", "yellow,")
    assert asked.queries == [Phrase("red", "red"), Phrase("blue", "green"), Phrase("yellow", "")]
    evaluation = evaluate(asked, ColourWords(), k=1, precision=0.5, workers=0)
    result = evaluation.results["colours"]
    assert [figures["precision"] for figures in result.classes.values()] == [0, 1]
    assert (evaluation.unanswerable, result.decision.recall) == (1, 0.5)
    with pytest.raises(InputError, match="mauve: 'mauve' is no colour"):
        evaluate(labelled("words,label", "mauve,red"), ColourWords(), workers=0)
    with pytest.raises(InputError, match="line 2: a query in words"):
        labelled("file,words,label", "0.png,red,red")
