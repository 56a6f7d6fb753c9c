"""The measures of one ranking, by hand and against plain definitions."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roi_qdrant.evaluation.measures import best_threshold, is_located, measure, precision_curve


def test_a_ranking_worked_by_hand():
    assert measure(np.array([1, 3, 6]), total=10, k=4) == pytest.approx(
        {
            "precision": 2 / 4,
            "recall": 2 / 3,
            "map": (1 / 1 + 2 / 3 + 3 / 6) / 3,
            "normalised_precision": 1 - math.log(1 * 3 * 6 / 6) / math.log(math.comb(10, 3)),
            "normalised_recall": 1 - (10 - 6) / (3 * 7),
        }
    )


@pytest.mark.parametrize(("ranks", "total", "expected"), [([1, 2], 9, 1), ([8, 9], 9, 0), ([1, 2], 2, 1)])
def test_normalised_measures_run_from_the_worst_ranking_to_the_best(ranks, total, expected):
    figures = measure(np.array(ranks), total, k=20)
    assert figures["normalised_precision"] == figures["normalised_recall"] == pytest.approx(expected)
    assert figures["precision"] == 2 / total


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.booleans(), max_size=60).filter(any))
def test_the_curve_is_the_best_precision_at_each_recall_or_above(right):
    found = np.cumsum(right)
    expected = [
        max(count / rank for rank, count in enumerate(found, 1) if 20 * count >= level * found[-1])
        for level in range(21)
    ]
    np.testing.assert_allclose(precision_curve(np.flatnonzero(right) + 1), expected)


@pytest.mark.parametrize(
    ("truths", "expected"),
    [
        ([(0, 0, 10, 20)], True),
        ([(0, 0, 10, 21)], False),
        ([(20, 20, 10, 10)], False),
        ([(20, 20, 10, 10), (1, 1, 10, 10)], True),
        ([], False),
    ],
)
def test_a_box_is_located_from_an_overlap_of_one_half(truths, expected):
    assert is_located(np.array([0, 0, 10, 10]), truths) is expected


@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=1), st.sampled_from([0, 50, 70, 90, 100])
)
def test_the_threshold_is_the_highest_that_finds_most_at_the_precision(firsts, percent):
    scores, right = map(np.array, zip(*firsts, strict=True))
    found = {least: right[scores >= least] for least in scores.tolist()}
    fit = [
        (one.sum(), least) for least, one in found.items() if 100 * one.sum() >= max(percent * len(one), 1)
    ]
    assert best_threshold(scores, right, percent / 100) == (max(fit)[1] if fit else None)
