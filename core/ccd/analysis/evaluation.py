"""A run's metrics on a split of its project."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ccd.base.errors import UserError
from ccd.domain.labels import Truth
from ccd.domain.metrics import Counts, Metrics, summarise
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.storage.project import Project


def count_hits(run: Run, truth: Truth, images: np.ndarray) -> Counts:
    """Concepts that the detector does not model still count in the truth."""
    return Counts.of_matrix(run.suggestions(images, truth.present.shape[1]), truth.of(images))


def measure_run(run: Run, truth: Truth, images: np.ndarray) -> Metrics:
    return summarise(count_hits(run, truth, images), truth.present.shape[1])


def labelled_in(project: Project, run: Run, truth: Truth, split: Split) -> np.ndarray:
    return run.scores.to_judge(truth.complete & project.images.in_split(split), allow_learnt=split is Split.TRAIN)


def shared_validation(project: Project, runs: Sequence[Run], truth: Truth) -> np.ndarray:
    """The validation images that can judge all of these runs."""
    return reduce(np.intersect1d, [labelled_in(project, run, truth, Split.VALID) for run in runs])


def validation_f1(project: Project, run: Run) -> float | None:
    truth = project.truth()
    images = labelled_in(project, run, truth, Split.VALID)
    return measure_run(run, truth, images).f1 if len(images) else None


def evaluate(project: Project, run: Run, split: Split) -> Metrics:
    truth = project.truth()
    if not len(images := labelled_in(project, run, truth, split)):
        raise UserError(f"No image of the {split} split is fully labelled. Choose another split, or confirm some.")
    return measure_run(run, truth, images)
