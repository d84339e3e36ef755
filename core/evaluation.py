"""A run's metrics on a split of its project."""

import numpy as np

from core.errors import UserError
from core.labels import Truth
from core.metrics import Counts, Metrics, summarise
from core.project.runs import Run
from core.project.store import Project
from core.scores import Scores
from core.splits import Split


def measure(scores: Scores, threshold: float, truth: Truth, images: np.ndarray) -> Metrics:
    """Concepts that the detector does not model still count in the truth."""
    concept_count = truth.present.shape[1]
    suggested = scores.at_least(threshold, images, concept_count)
    return summarise(Counts.of_matrix(suggested, truth.of(images)), concept_count)


def evaluate(project: Project, run: Run, split: Split) -> Metrics:
    truth = project.truth()
    images = np.flatnonzero(truth.complete & project.images.in_split(split))
    images = images[run.scores.covers(images)]
    if not len(images):
        raise UserError(f"No image of the {split} split is fully labelled. Choose another split, or confirm some.")
    return measure(run.scores, run.threshold, truth, images)
