"""A vote of the most similar training images."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from ccd.base.blocks import Multiply, in_blocks
from ccd.domain.labels import Truth, cell_matrix, on_rows
from ccd.models.features import Features
from ccd.models.heads.calibration import Calibration
from ccd.models.heads.known_rows import Cluster, KnownRows
from ccd.models.heads.scaling import Standardiser
from ccd.models.protocols import Head, HeadFit
from ccd.models.registry import register
from ccd.models.runtime import Runtime
from ccd.models.settings import HeadSettings
from ccd.models.training_data import Dataset, TrainingData

_VOTERS_AT_ONCE = 8192
_KNOWN_TO_MOST = 0.75


class NeighbourSettings(HeadSettings):
    """Nearest neighbours"""

    out_of_fold = True

    kind: Literal["knn"] = "knn"
    neighbours: int = Field(32, ge=1, le=1024)
    """How many training images vote."""
    temperature: float = Field(0.07, ge=0.005)
    """A vote weighs exp(cosine / temperature)."""


@dataclass(frozen=True)
class _Electorate:
    """The voters on some concepts. `rows` is their mask, and the matrices have the shape (all voters, concepts)."""

    concepts: list[int]
    rows: np.ndarray
    present: csr_array
    exceptions: csr_array
    """−1 where a fully labelled voter does not know, and 1 where another voter does."""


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
        """Returns shape (images, concepts): among the nearest voters who know of a concept, the share who have it.

        `barred` holds the groups of the images asked about, and of the voters: nobody votes within a group.
        """
        empty = np.empty((len(directions), 0), np.float32), np.empty((len(directions), 0), np.int64)
        found = [empty] * len(self._electorates)
        for rows in in_blocks(np.arange(len(self.directions)), _VOTERS_AT_ONCE):
            block = multiply(directions, self.directions[rows].astype(np.float32).T)
            if barred:
                block[barred[0][:, None] == barred[1][rows]] = -np.inf
            for place, electorate in enumerate(self._electorates):
                if (eligible := electorate.rows[rows]).any():
                    best, at = self._largest(block if eligible.all() else block.compress(eligible, axis=1))
                    cosines, kept = self._largest(np.hstack([found[place][0], best]))
                    nearest = np.hstack([found[place][1], rows[eligible][at]])
                    found[place] = cosines, np.take_along_axis(nearest, kept, axis=1)
        shares = np.empty((len(directions), len(self.frequencies)), np.float32)
        for electorate, (cosines, nearest) in zip(self._electorates, found, strict=True):
            weights = np.exp((cosines - cosines.max(axis=1, keepdims=True, initial=-1)) / self.temperature)
            starts = np.arange(len(directions) + 1) * weights.shape[1]
            votes = csr_array((weights.ravel(), nearest.ravel(), starts), shape=(len(directions), len(self.directions)))
            knowing = votes.multiply(self.complete).sum(axis=1)[:, None] + (votes @ electorate.exceptions).toarray()
            # Where no neighbour knows, the concept's frequency stands in.
            having = (votes @ electorate.present).toarray() + 1e-4 * self.frequencies[electorate.concepts]
            shares[:, electorate.concepts] = having / (np.maximum(knowing, 0) + 1e-4)
        return shares

    @cached_property
    def _electorates(self) -> list[_Electorate]:
        """All voters, for the concepts that most of them know of; and for each cluster of others, those who know."""
        shape = len(self.directions), len(self.frequencies)
        present, absent, unsure = (cell_matrix(cells, shape) for cells in (self.present, self.absent, self.unsure))
        known = KnownRows(Truth(present, absent, unsure, self.complete))
        is_rare = known.complete_counts + known.partial_counts < _KNOWN_TO_MOST * shape[0]
        clusters = [Cluster(np.flatnonzero(~is_rare).tolist(), np.ones(shape[0], bool), 0)] if not is_rare.all() else []
        clusters += known.clusters(np.flatnonzero(is_rare).tolist(), shape[0])
        exceptions = on_rows(present + absent, ~self.complete).astype(np.int8) - on_rows(unsure, self.complete)
        return [
            _Electorate(each.concepts, each.rows, present[:, each.concepts], exceptions[:, each.concepts])
            for each in clusters
        ]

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

    def remembers(self, vectors: np.ndarray) -> np.ndarray:
        return self.standardiser.is_among(vectors, self.voters.directions)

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
