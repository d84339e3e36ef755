"""A vote of the most similar training images."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from ccd.base.blocks import Multiply, in_blocks
from ccd.domain.labels import Truth, cell_matrix
from ccd.models.features import Features
from ccd.models.heads.calibration import Calibration
from ccd.models.heads.scaling import Standardiser
from ccd.models.protocols import Head, HeadFit
from ccd.models.registry import register
from ccd.models.runtime import Runtime
from ccd.models.settings import HeadSettings
from ccd.models.training_data import Dataset, TrainingData

_VOTERS_AT_ONCE = 8192


class NeighbourSettings(HeadSettings):
    """Nearest neighbours"""

    out_of_fold = True

    kind: Literal["knn"] = "knn"
    neighbours: int = Field(32, ge=1, le=1024)
    """How many training images vote."""
    temperature: float = Field(0.07, ge=0.005)
    """A vote weighs exp(cosine / temperature)."""


@dataclass(frozen=True)
class Voters:
    """The training images' directions, and their labels as (row, concept) pairs."""

    directions: np.ndarray
    present: np.ndarray
    absent: np.ndarray
    unsure: np.ndarray
    complete: np.ndarray
    frequencies: np.ndarray
    neighbours: int
    temperature: float

    def vote(
        self, directions: np.ndarray, multiply: Multiply, barred: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        """The weighted share of the neighbours that know of each concept and have it.

        `barred` holds the groups of the images asked about, and of the voters: nobody votes within a group.
        """
        cosines, nearest = np.empty((len(directions), 0), np.float32), np.empty((len(directions), 0), np.int64)
        for rows in in_blocks(np.arange(len(self.directions)), _VOTERS_AT_ONCE):
            block = multiply(directions, self.directions[rows].astype(np.float32).T)
            if barred:
                block[barred[0][:, None] == barred[1][rows]] = -np.inf
            block, at = self._largest(block)
            cosines, kept = self._largest(np.hstack([cosines, block]))
            nearest = np.take_along_axis(np.hstack([nearest, rows[at]]), kept, axis=1)
        weights = np.exp((cosines - np.maximum(cosines.max(axis=1, keepdims=True), -1)) / self.temperature)
        starts = np.arange(len(directions) + 1) * weights.shape[1]
        votes = csr_array((weights.ravel(), nearest.ravel(), starts), shape=(len(directions), len(self.directions)))

        shape = len(self.directions), len(self.frequencies)
        present, absent, unsure = (cell_matrix(cells, shape) for cells in (self.present, self.absent, self.unsure))
        of_complete, of_partial = votes.multiply(self.complete), votes.multiply(~self.complete)
        knowing = of_complete.sum(axis=1)[:, None] + (of_partial @ (present + absent) - of_complete @ unsure).toarray()
        # Where no neighbour knows, the concept's frequency stands in.
        return (((votes @ present).toarray() + 1e-4 * self.frequencies) / (knowing + 1e-4)).astype(np.float32)

    def _largest(self, cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = min(self.neighbours, cosines.shape[1])
        at = np.argpartition(cosines, -count, axis=1)[:, -count:]
        return np.take_along_axis(cosines, at, axis=1), at


@register(NeighbourSettings)
@dataclass(frozen=True)
class NeighbourHead(Head):
    standardiser: Standardiser
    voters: Voters
    calibration: Calibration

    @classmethod
    def fit(cls, settings: NeighbourSettings, features: Features, data: TrainingData, runtime: Runtime) -> HeadFit:
        return HeadFit(*fit_neighbours(settings, features, data.training, runtime))

    def score(self, vectors: np.ndarray) -> np.ndarray:
        return self.calibration(self.voters.vote(self.standardiser.directions(vectors), np.matmul))


def fit_neighbours(
    settings: NeighbourSettings, features: Features, training: Dataset, runtime: Runtime
) -> tuple[NeighbourHead, np.ndarray]:
    """Returns the head, and scores of shape (training images, concepts) on which no image's own group has voted."""
    standardiser = Standardiser.fit(features, training.images)
    everyone = np.arange(len(training))
    directions = runtime.scratch(len(training), sum(features.widths), np.float16)
    for rows in in_blocks(everyone):
        directions[rows] = standardiser.directions(features.take(training.images[rows]))
    truth: Truth = training.truth
    present, absent, unsure = (
        np.column_stack(cells.nonzero()) for cells in (truth.present, truth.absent, truth.unsure)
    )
    vote = settings.neighbours, settings.temperature
    voters = Voters(directions, present, absent, unsure, truth.complete, training.frequencies, *vote)

    multiply = runtime.multiplier(len(training) * directions.size)
    runtime.progress.begin("Finding neighbours", len(training))
    estimates = runtime.scratch(len(training), len(voters.frequencies))
    for rows in in_blocks(everyone):
        barred = training.groups[rows], training.groups
        estimates[rows] = voters.vote(directions[rows].astype(np.float32), multiply, barred)
        runtime.progress.advance(len(rows))
    return NeighbourHead(standardiser, voters, Calibration.fit_and_apply(estimates, training)), estimates
