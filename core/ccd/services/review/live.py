"""Learning from review: a quick refit on cached kernel vectors, and the images most worth deciding next."""

from dataclasses import dataclass, replace

import numpy as np

from ccd.analysis.tuning.methods import quick_thresholds
from ccd.base.blocks import in_blocks
from ccd.base.progress import Progress
from ccd.domain.aim import Aim
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.labels import Truth
from ccd.domain.runs import LIVE_RUN, Run, RunRecord
from ccd.domain.scores import Scores
from ccd.domain.thresholds import Thresholds
from ccd.models.heads.calibration import Calibration
from ccd.models.heads.linear_ridge import LinearRidge
from ccd.models.training_data import Dataset
from ccd.storage.cache import CachedRows

FEWEST_IMAGES = 4
QUEUE_LENGTH = 20
_PENALTY = 0.3
_MOST_CONCEPTS, _MOST_CELLS = 300, 40_000_000
_MOST_LEFT_OUT, _FEWEST_TO_TUNE, _UNTUNED_LEVEL = 600, 25, 400
_MOST_CANDIDATES = 1600


@dataclass(frozen=True)
class Learnt:
    """`run` is None until a handful of images are decided."""

    run: Run | None
    queue: np.ndarray


def learn(
    vectors: CachedRows, truth: Truth, is_training: np.ndarray, groups: np.ndarray, decided: np.ndarray, aim: Aim
) -> Learnt:
    """Only images of the mask `is_training` teach. Concepts that readers have `decided` are the last to be left out."""
    is_training = is_training & (vectors.rows >= 0)
    images = np.flatnonzero(is_training & truth.says_anything())
    positives = truth.present[images].sum(axis=0)
    wanted = np.argsort(
        -(positives + len(images) * np.isin(np.arange(len(positives)), decided) * (positives > 0)), kind="stable"
    )
    wanted = wanted[: min(_MOST_CONCEPTS, _MOST_CELLS // len(is_training))]
    concepts = np.sort(wanted[positives[wanted] > 0])
    dataset = Dataset(images, truth.of(images).of_concepts(concepts), groups[images])
    problem = LinearRidge(vectors.take(images), dataset, np.matmul, Progress())
    problem.solve(_PENALTY)
    run = (
        _scored(problem, dataset, vectors, concepts, truth, aim)
        if len(images) >= FEWEST_IMAGES and len(concepts)
        else None
    )

    candidates = np.flatnonzero(is_training & ~truth.complete)
    candidates = np.sort(np.random.default_rng(len(images)).permutation(candidates)[:_MOST_CANDIDATES])
    chances = run.scores.rows(candidates) if run else np.full((len(candidates), 1), 0.5)
    doubt = (chances * (1 - chances)).sum(axis=1)
    return Learnt(run, candidates[_most_informative(problem.whiten(vectors.take(candidates)), doubt)])


def with_users_rules(live: Run, run: Run) -> Run:
    """A threshold that a person has set on the current run, or switched off, holds for these suggestions too."""
    users = run.thresholds.only_users()
    thresholds = live.thresholds.with_rules(users.rules)
    return replace(
        live, thresholds=replace(thresholds, overall=users.overall) if users.overall_is_users else thresholds
    )


def _scored(
    problem: LinearRidge, dataset: Dataset, vectors: CachedRows, concepts: np.ndarray, truth: Truth, aim: Aim
) -> Run:
    problem.disregard_unsure()
    shuffled = np.random.default_rng(0).permutation(dataset.groups[dataset.truth.complete])
    rows = np.flatnonzero(np.isin(dataset.groups, shuffled[:_MOST_LEFT_OUT]) & dataset.truth.complete)
    rows = rows[np.argsort(dataset.groups[rows], kind="stable")][: 4 * _MOST_LEFT_OUT]
    left_out = problem.left_out(rows)
    # A few images say less about the scale of scores than the neutral curve does.
    count = len(rows) if len(rows) >= _FEWEST_TO_TUNE else 0
    calibration = Calibration.fit([(left_out[:count], *dataset.truth.dense(rows[:count]))], dataset.frequencies)
    thresholds = Thresholds(_UNTUNED_LEVEL)
    if count:
        order = np.argsort(rows)
        unseen = Scores(calibration(left_out[order]), dataset.images[rows[order]], concepts)
        thresholds = quick_thresholds(EvaluationSet.of(unseen, truth, unseen.images), aim, dataset.groups[rows[order]])
    weights, images = problem.weights_with_single_decisions().astype(np.float32), vectors.images
    values = np.concatenate([calibration(vectors.take(block) @ weights) for block in in_blocks(images)])
    record = RunRecord(LIVE_RUN, LIVE_RUN, {}, "", 0, "CPU", None, len(dataset), False, {}, [])
    return Run(record, Scores(values, images, concepts), thresholds)


def _most_informative(whitened: np.ndarray, doubt: np.ndarray) -> list[int]:
    """One by one, the image whose labels would most reduce the doubt about all the rest, given those before it.

    That favours typical images of kinds not yet seen, where plain uncertainty would pick outliers and near copies.
    """
    covariance = whitened @ whitened.T
    weights = doubt.astype(np.float32)
    reach, variance = np.square(covariance) @ weights, covariance.diagonal().copy()
    chosen: list[int] = []
    removed = np.zeros((0, len(doubt)), np.float32)
    for _ in range(min(QUEUE_LENGTH, len(doubt))):
        worth = weights * reach / (1 + variance)
        worth[chosen] = -np.inf
        chosen.append(best := int(worth.argmax()))
        step = (covariance[best] - removed[:, best] @ removed) / np.sqrt(1 + variance[best])
        pull = covariance @ (weights * step) - removed.T @ (removed @ (weights * step))
        reach += step * (step * (weights @ np.square(step)) - 2 * pull)
        variance -= np.square(step)
        removed = np.vstack([removed, step])
    return chosen
