"""The images and labels that a detector is trained and validated on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ccd.base.errors import UserError
from ccd.domain.labels import Truth, on_rows
from ccd.domain.marks import Marks
from ccd.domain.scores import Scores
from ccd.domain.threshold_evaluator import GRID, f1_curve
from ccd.domain.thresholds import LEVELS

_MOST_JUDGED_EACH_EPOCH = 2048


@dataclass(frozen=True)
class Dataset:
    """Labelled images. The rows of `truth` and `groups` follow `images`, and its columns the modelled concepts."""

    images: np.ndarray
    truth: Truth
    groups: np.ndarray
    marks: Sequence[tuple[int, int, tuple[float, float, float, float]]] = ()
    """(image id, column, box). A box is (left, top, right, bottom) in shares of the image; a point has no size."""

    def __len__(self) -> int:
        return len(self.images)

    @property
    def frequencies(self) -> np.ndarray:
        """Each concept's share of the images on which it is known. Never 0 or 1, so that log-odds exist."""
        truth = self.truth
        partial = on_rows(truth.present + truth.absent, ~truth.complete).sum(axis=0)
        known = truth.complete.sum() - on_rows(truth.unsure, truth.complete).sum(axis=0) + partial
        return (truth.present.sum(axis=0) + 0.5) / (known + 1)

    def subset(self, rows: np.ndarray) -> Self:
        kept = set(self.images[rows].tolist()) if self.marks else set()
        marks = [mark for mark in self.marks if mark[0] in kept]
        return type(self)(self.images[rows], self.truth.of(rows), self.groups[rows], marks)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """Returns int8 of shape (rows, concepts): 1 for present, 0 for absent and −1 for unknown."""
        present, known = self.truth.dense(rows)
        return present.view(np.int8) - (~known).view(np.int8)


def dataset_of(
    images: np.ndarray, concepts: np.ndarray, truth: Truth, groups: np.ndarray, marks: Mapping[tuple[int, int], Marks]
) -> Dataset:
    """Takes these images and concepts out of the whole project's. A mark on a frame that is not scored is left out."""
    columns = {concept: at for at, concept in enumerate(concepts.tolist())}
    chosen = set(images.tolist()) if marks else set()
    boxes = [
        (image, columns[concept], mark.shares)
        for (image, concept), own in sorted(marks.items())
        if image in chosen and concept in columns
        for mark in own
        if mark.is_on_scored_frame
    ]
    return Dataset(images, truth.of(images).of_concepts(concepts), groups[images], boxes)


@dataclass(frozen=True)
class TrainingData:
    """`pictures` are all the images of the training split, labelled or not. It holds no test image."""

    training: Dataset
    validation: Dataset
    pictures: np.ndarray
    concepts: np.ndarray
    truth: Truth

    def only(self, images: np.ndarray) -> Self:
        """Returns a copy without the images that turned out to have no pixels or features."""
        training, validation = (
            part.subset(np.flatnonzero(np.isin(part.images, images))) for part in (self.training, self.validation)
        )
        if training.truth.complete.sum() < 2:
            raise UserError("Fewer than two labelled training images have features. Check the images and their ids.")
        return replace(self, training=training, validation=validation, pictures=np.intersect1d(self.pictures, images))

    @property
    def judged(self) -> np.ndarray:
        """The validation images that are scored after each epoch."""
        return self.validation.images[:: max(1, -(-len(self.validation) // _MOST_JUDGED_EACH_EPOCH))]

    def f1(self, probabilities: np.ndarray, thresholds: Sequence[float] | None = None) -> float:
        """Returns the mean F1 of the `judged` images, at the best of these thresholds, or of all."""
        curve = f1_curve(Scores(probabilities, self.judged, self.concepts), self.truth, self.judged)
        return float(curve.max() if thresholds is None else np.interp(thresholds, GRID / LEVELS, curve).max())
