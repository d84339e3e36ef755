"""The closed forms against refitting from scratch with scikit-learn."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from ccd.base.progress import Progress
from ccd.models.features import Features
from ccd.models.heads import linear_ridge, ridge
from ccd.models.heads.calibration import Calibration
from ccd.models.heads.ridge import RidgeSettings
from ccd.models.heads.scaling import Standardiser
from ccd.models.run_logger import RunLogger
from ccd.models.runtime import Runtime
from ccd.models.training_data import Dataset
from ccd.storage.cache import CachedRows
from tests.support import truth_of

COUNT, PENALTY = 60, 0.5
RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.standard_normal((COUNT + 10, 8), np.float32)
PRESENT = VECTORS[:COUNT, :3] + 0.3 * RANDOM.standard_normal((COUNT, 3)) > 0.3


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setattr(Calibration, "__call__", lambda self, estimates: estimates)

    def run(truth, groups, **settings):
        features = Features([CachedRows(VECTORS, np.arange(len(VECTORS)))])
        runtime = Runtime(RunLogger(Progress()), 0, tmp_path)
        dataset = Dataset(np.arange(COUNT), truth, groups)
        return ridge.fit_ridge(RidgeSettings(ridge=PENALTY, **settings), features, dataset, runtime)

    return run


def refitted(head, rows, concepts, queried):
    directions = head.standardiser.directions(VECTORS).astype(float)
    kernel = np.exp(head.sharpness * (directions @ directions.T - 1))
    model = KernelRidge(alpha=PENALTY, kernel="precomputed").fit(kernel[np.ix_(rows, rows)], PRESENT[rows][:, concepts])
    return model.predict(kernel[np.ix_(queried, rows)])


def test_training_scores_are_those_of_a_fit_without_the_images_group(fit, monkeypatch):
    monkeypatch.setattr(linear_ridge, "ROWS_AT_ONCE", 16)
    groups = np.random.default_rng(1).integers(0, 30, COUNT)
    head, scores = fit(truth_of(PRESENT), groups)
    for group in set(groups):
        inside, outside = np.flatnonzero(groups == group), np.flatnonzero(groups != group)
        assert scores[inside] == pytest.approx(refitted(head, outside, slice(None), inside), abs=3e-3)


@pytest.mark.parametrize("landmarks", [8, 4096])
def test_a_groups_own_labels_never_reach_its_scores(fit, landmarks):
    groups = np.minimum(np.arange(COUNT), 40)  # the last group outnumbers eight landmarks
    flipped = PRESENT ^ (groups == 40)[:, None]
    before, after = (fit(truth_of(labels), groups, landmarks=landmarks)[1] for labels in (PRESENT, flipped))
    assert after[40:] == pytest.approx(before[40:], abs=1e-3)
    assert np.abs(after[:40] - before[:40]).max() > 0.1


def test_each_concept_is_fitted_on_exactly_the_images_where_it_is_known(fit):
    random = np.random.default_rng(2)
    complete = np.arange(COUNT) < 40
    known = random.random(PRESENT.shape) < np.where(complete, 0.85, 0.4)[:, None]
    truth = truth_of(PRESENT & known, ~known & complete[:, None], ~PRESENT & known, complete)
    head, _ = fit(truth, np.arange(COUNT))
    unseen = np.arange(COUNT, len(VECTORS))
    for concept in range(3):
        expected = refitted(head, np.flatnonzero(known[:, concept]), concept, unseen)
        assert head.score(VECTORS[unseen])[:, concept] == pytest.approx(expected, abs=0.1)


def test_calibration_gives_probabilities_that_come_true():
    random = np.random.default_rng(0)
    chance = random.beta(0.3, 1.5, (20_000, 2)).astype(np.float32)
    present = random.random(chance.shape) < chance
    timid = 0.5 * chance
    probabilities = Calibration.fit([(timid, present, np.ones_like(present))], present.mean(axis=0))(timid)
    for low in (0, 0.2, 0.4, 0.6, 0.8):
        band = (probabilities >= low) & (probabilities < low + 0.2)
        assert present[band].mean() == pytest.approx(probabilities[band].mean(), abs=0.03)


def test_each_extractor_counts_by_its_share_whatever_its_width_and_scale():
    random, images = np.random.default_rng(0), np.arange(500)
    parts = [CachedRows(random.normal(5, scale, (500, width)), images) for scale, width in ((1, 4), (30, 60))]
    features = Features(parts, [3, 1])
    squares = np.square(Standardiser.fit(features, images)(features.take(images))).mean(axis=0)
    assert [squares[:4].sum(), squares[4:].sum()] == pytest.approx([0.75, 0.25], abs=1e-3)
