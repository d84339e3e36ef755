import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics as reference

from ccd.analysis.tuning.overall import best_level
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.metrics import Counts, summarise
from ccd.domain.scores import Scores
from ccd.domain.threshold_evaluator import GRID, f1_by_level, f1_curve
from ccd.storage import run_files
from tests.support import truth_of


def measure(scores, threshold, truth, images):
    width = truth.present.shape[1]
    return summarise(Counts.of_matrix(scores.at_least(threshold, images, width), truth.of(images)), width)


@st.composite
def cases(draw):
    """Scores tie with each other and with the grid, and some concepts are not modelled."""
    shape = draw(st.integers(1, 12)), draw(st.integers(2, 6))
    levels = st.sampled_from([0, 0.005, 0.1, 0.3, 0.301, 0.7, 0.995, 1])
    values = draw(arrays(float, shape, elements=levels)).astype(np.float32)
    modelled = np.array(sorted(draw(st.sets(st.integers(0, shape[1] - 1), min_size=1))))
    scores = Scores(values[:, modelled], np.arange(shape[0]), modelled)
    return scores, values * np.isin(np.arange(shape[1]), modelled), draw(arrays(bool, shape))


@given(cases(), st.sampled_from([0.1, 0.3, 0.7]))
def test_metrics_equal_scikit_learns(case, threshold):
    scores, values, present = case
    predicted = values >= np.float32(threshold)
    ours = measure(scores, threshold, truth_of(present), scores.images)
    both_empty = np.mean(~predicted.any(axis=1) & ~present.any(axis=1))
    samples = {"average": "samples", "zero_division": 0}
    assert ours.f1 == pytest.approx(reference.f1_score(present, predicted, **samples) + both_empty)
    assert ours.precision == pytest.approx(reference.precision_score(present, predicted, **samples) + both_empty)
    assert ours.recall == pytest.approx(reference.recall_score(present, predicted, **samples) + both_empty)
    assert ours.micro_f1 == pytest.approx(reference.f1_score(present, predicted, average="micro", zero_division=1))
    assert ours.exact_match == pytest.approx(reference.accuracy_score(present, predicted))
    assert ours.hamming_loss == pytest.approx(reference.hamming_loss(present, predicted))


@given(cases(), st.data())
def test_the_curve_is_the_f1_at_each_threshold_and_the_best_is_its_peak(case, data):
    scores, _, present = case
    truth = truth_of(present, unsure=data.draw(arrays(bool, present.shape)) & ~present)
    curve = f1_curve(scores, truth, scores.images)
    for at in (0, 1, 19, 20, 59, 60, 139, 140, len(GRID) - 1):
        assert curve[at] == pytest.approx(measure(scores, GRID[at] / 1000, truth, scores.images).f1)
    best = best_level(f1_by_level(EvaluationSet.of(scores, truth, scores.images))) / 1000
    assert measure(scores, best, truth, scores.images).f1 == pytest.approx(curve.max())


def test_an_unsure_concept_is_not_a_false_alarm():
    scores = Scores(np.float32([[0.9, 0.9]]), np.arange(1), np.arange(2))
    present = np.array([[True, False]])
    assert measure(scores, 0.5, truth_of(present), scores.images).f1 == pytest.approx(2 / 3)
    assert measure(scores, 0.5, truth_of(present, unsure=~present), scores.images).f1 == 1


def test_cleanly_separated_scores_get_a_threshold_midway():
    scores = Scores(np.float32([[0.8, 0.2]]), np.arange(1), np.arange(2))
    assert best_level(
        f1_by_level(EvaluationSet.of(scores, truth_of(np.array([[True, False]])), scores.images))
    ) / 1000 == pytest.approx(0.5, abs=0.01)


@given(cases(), st.sampled_from([0.005, 0.1, 0.7]), st.data())
def test_a_large_runs_index_answers_as_its_scores_do(case, threshold, data):
    plain, values, _ = case
    images = 2 * plain.images
    asked = np.array(data.draw(st.lists(st.integers(0, images[-1] + 1), min_size=1)))
    with tempfile.TemporaryDirectory() as name, mock.patch.object(run_files, "_CELLS_READ_QUICKLY", 0):
        run_files.write_scores(Path(name), images, plain.concepts, np.array_split(plain.values, 2))
        indexed = run_files.open_run(Path(name), None, None).scores
        assert indexed.strong is not None
        plain, width = Scores(plain.values, images, plain.concepts), values.shape[1]
        assert (indexed.at_least(threshold, asked, width) != plain.at_least(threshold, asked, width)).nnz == 0
        ours, exact = (each.of_concept(plain.concepts[0], images[-1] + 2, threshold) for each in (indexed, plain))
        assert ((ours == exact) | (exact < min(threshold, 0.03)) | (np.isnan(ours) & np.isnan(exact))).all()
