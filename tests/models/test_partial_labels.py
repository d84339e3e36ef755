"""Heads on labels with whole columns unknown, against fitting each concept by itself."""

import numpy as np
import pytest

from ccd.base.progress import Progress
from ccd.models.features import Features
from ccd.models.heads import linear_ridge, ridge_system
from ccd.models.heads.calibration import Calibration
from ccd.models.heads.known_rows import KnownRows
from ccd.models.heads.linear_ridge import LinearRidge
from ccd.models.registry import HEADS
from ccd.models.run_logger import RunLogger
from ccd.models.runtime import Runtime
from ccd.models.training_data import Dataset, TrainingData
from ccd.storage.cache import CachedRows
from tests.support import truth_of

COUNT, WIDTH, PENALTY = 240, 24, 0.5


def labels(seed, count=COUNT):
    """Returns vectors, the true labels, where they are known, and the fully labelled rows."""
    random = np.random.default_rng(seed)
    vectors = random.standard_normal((count, WIDTH), np.float32) / np.float32(WIDTH**0.5)
    present = vectors[:, :18] + 0.05 * random.standard_normal((count, 18)) > 0.08
    place = np.arange(count) / count
    complete = place < 0.75
    known = np.repeat(complete[:, None], 18, axis=1)
    known[:, 1:4] &= place[:, None] < 0.2  # one table's columns
    known[:, 4:6] &= place[:, None] > 0.1  # another's
    known[:, 6] &= random.random(count) < 0.5
    known[:, 7] = ~complete  # a table of one column
    for concept in (2, 5, *range(8, 18)):  # a reader's doubts
        known[random.choice(count, 6), concept] = False
    for concept in (0, 3, 9):  # single decisions
        known[-5:, concept] = True
    return vectors, present, known, complete


def dataset_of(present, known, complete, groups):
    truth = truth_of(present & known, ~known & complete[:, None], ~present & known & ~complete[:, None], complete)
    return Dataset(np.arange(len(groups)), truth, groups)


def weights_on(vectors, present, rows):
    own = vectors[rows].astype(float)
    return np.linalg.solve(own.T @ own + PENALTY * np.eye(WIDTH), own.T @ present[rows])


@pytest.mark.parametrize("seed", range(3))
def test_ridge_equals_a_fit_of_each_concept_without_each_group(seed, monkeypatch):
    monkeypatch.setattr(linear_ridge, "ROWS_AT_ONCE", 64)
    monkeypatch.setattr(ridge_system, "_SMALL_GROUP", 4)
    monkeypatch.setattr(ridge_system, "_CHUNK_ROWS_PER_COLUMN", 1)
    vectors, present, known, complete = labels(seed)
    groups = np.random.default_rng(seed).integers(0, 90, COUNT)
    problem = LinearRidge(vectors, dataset_of(present, known, complete, groups), np.matmul, Progress())
    problem.solve(PENALTY)
    problem.disregard_unsure()
    estimates, weights = problem.left_out(np.arange(COUNT)), problem.weights_with_single_decisions()
    for concept, (truth, rows) in enumerate(zip(present.T, known.T, strict=True)):
        assert weights[:, concept] == pytest.approx(weights_on(vectors, truth, rows), abs=1e-4)
        if concept in (0, 9):  # a few single decisions join only the final weights
            rows = rows & complete
        expected = [x @ weights_on(vectors, truth, rows & (groups != g)) for x, g in zip(vectors, groups, strict=True)]
        assert estimates[:, concept] == pytest.approx(expected, abs=1e-4)


def test_a_tables_columns_share_one_system_despite_a_few_doubts():
    known = KnownRows(dataset_of(*labels(0)[1:], np.arange(COUNT)).truth)
    assert [each.concepts for each in known.clusters(range(1, 8), 12)] == [[1, 2, 3], [4, 5], [6], [7]]


def test_frequencies_count_only_known_cells():
    _, present, known, complete = labels(0)
    expected = ((present & known).sum(axis=0) + 0.5) / (known.sum(axis=0) + 1)
    assert dataset_of(present, known, complete, np.arange(COUNT)).frequencies == pytest.approx(expected)


def fit(tmp_path, kind, vectors, dataset, **settings):
    features = Features([CachedRows(vectors, np.arange(len(vectors)))])
    data = TrainingData(dataset, dataset.subset(np.arange(0)), dataset.images, np.arange(18), dataset.truth)
    runtime = Runtime(RunLogger(Progress()), 0, tmp_path)
    return HEADS[kind].fitted_type.fit(HEADS.parse({"kind": kind, **settings}), features, data, runtime)


@pytest.mark.parametrize(("kind", "settings"), [("ridge", {"ridge": PENALTY}), ("knn", {})])
def test_a_groups_labels_never_reach_its_scores(tmp_path, monkeypatch, kind, settings):
    monkeypatch.setattr(Calibration, "__call__", lambda self, estimates: estimates)
    vectors, present, known, complete = labels(0)
    groups = np.arange(COUNT) % 40
    before, after = (
        fit(tmp_path, kind, vectors, dataset_of(each, known, complete, groups), **settings).out_of_fold
        for each in (present, present ^ (groups == 0)[:, None])
    )
    assert after[groups == 0] == pytest.approx(before[groups == 0], abs=1e-3)
    assert np.abs(after - before).max() > 0.1


@pytest.mark.parametrize(("kind", "settings"), [("ridge", {}), ("knn", {}), ("logistic", {"epochs": 30, "rate": 0.01})])
def test_a_concept_that_few_rows_know_gets_probabilities_that_come_true(tmp_path, kind, settings):
    vectors, present, known, complete = labels(1, 1200)
    head = fit(tmp_path, kind, vectors, dataset_of(present, known, complete, np.arange(1200)), **settings).head
    scores = head.score(vectors)
    for concept in (1, 6, 7):
        unseen = ~known[:, concept]
        chances, truth = scores[unseen, concept], present[unseen, concept]
        assert chances.mean() == pytest.approx(truth.mean(), abs=0.08)
        assert chances[truth].mean() > chances[~truth].mean() + 0.15
