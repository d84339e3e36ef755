"""The fitted findings head: scorers for each concept and fold, and their fusion with the whole-image head."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ccd.base.blocks import in_blocks
from ccd.models.findings.evidence import Evidence, locate
from ccd.models.findings.examples import FOLDS
from ccd.models.findings.fusion import fuse
from ccd.models.findings.patches import PATCHES, VIEWS
from ccd.models.findings.rows import Rows
from ccd.models.findings.scorers import Bags, Scorers

HIDDEN_UNITS = 48
# Few enough that their patches stay in the processor's cache.
IMAGES_AT_ONCE = 8


@dataclass(frozen=True)
class Committee:
    """A scorer for each concept and fold, concept by concept. `concepts` are columns of the targets.

    `shares` says how much of each concept's patch logit comes from this committee.
    """

    concepts: np.ndarray
    shares: np.ndarray
    scorers: Scorers

    @classmethod
    def of(cls, members: dict[int, tuple[float, Scorers]], units: int) -> Self:
        """`members` holds each concept's share, and its scorers by fold."""
        concepts = sorted(members)
        nobody = Scorers.start(0, units, np.random.default_rng(0))
        return cls(
            np.array(concepts, np.int64),
            np.array([members[concept][0] for concept in concepts], np.float32),
            Scorers.stack([nobody, *(members[concept][1] for concept in concepts)]),
        )

    @property
    def members(self) -> dict[int, tuple[float, Scorers]]:
        return {
            concept: (float(self.shares[at]), self.scorers.take(at * FOLDS + np.arange(FOLDS)))
            for at, concept in enumerate(self.concepts.tolist())
        }


@dataclass(frozen=True)
class PatchModel:
    """Every modelled concept has linear scorers. Those with many marks also have scorers with a hidden layer."""

    linear: Committee
    deep: Committee

    @property
    def concepts(self) -> np.ndarray:
        return self.linear.concepts

    def __call__(self, bags: Bags, concepts: np.ndarray, fold: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Returns logits (images, concepts), and those of each patch alone (images, concepts, views, patches).

        `concepts` must be sorted and modelled. The result is the given fold's, or else the mean of all folds.
        """
        folds = np.arange(FOLDS) if fold is None else np.array([fold])
        logits = np.zeros((len(concepts), len(bags.grids)), np.float32)
        alone = np.zeros((*logits.shape, PATCHES), np.float32)
        for committee in (self.linear, self.deep):
            _, wanted, held = np.intersect1d(concepts, committee.concepts, assume_unique=True, return_indices=True)
            if len(held):
                outputs = committee.scorers.take((held[:, None] * FOLDS + folds).ravel())(bags)
                for total, part in ((logits, outputs.logits), (alone, outputs.alone)):
                    mean = part.reshape(len(held), len(folds), *part.shape[1:]).mean(axis=1)
                    total[wanted] += (mean.T * committee.shares[held]).T
        shape = (len(concepts), len(bags.grids) // VIEWS, VIEWS)
        return logits.reshape(shape).mean(axis=2).T, alone.reshape(*shape, PATCHES).swapaxes(0, 1)


@dataclass(frozen=True)
class FindingsHead:
    """`fusion` (concepts, 3), `base` and `focal` (whether the concept has a place at all) follow `concepts`."""

    patches: PatchModel
    fusion: np.ndarray
    base: np.ndarray
    focal: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        """Returns a head that models no concept, from which `online.update` can start."""
        patches = PatchModel(Committee.of({}, 0), Committee.of({}, HIDDEN_UNITS))
        return cls(patches, np.zeros((0, 3)), np.zeros(0), np.zeros(0, bool))

    @property
    def concepts(self) -> np.ndarray:
        """The columns that have a patch model, sorted."""
        return self.patches.concepts

    def score(self, rows: Rows, images: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """Returns probabilities in the shape of `whole`, the whole-image head's, which stay for other concepts."""
        scores = np.array(whole, np.float32)
        for at in in_blocks(np.arange(len(images)), IMAGES_AT_ONCE):
            logits, _ = self.patches(Bags.of(rows.take(images[at])), self.concepts, None)
            cells = np.ix_(at, self.concepts)
            scores[cells] = fuse(self.fusion, self.base, logits, scores[cells])
        return scores

    def evidence(self, row: np.ndarray, concept: int, fold: int | None = None) -> Evidence | None:
        """Returns None if the concept has no patch model. For a training image, name its fold."""
        if concept not in self.concepts:
            return None
        bags = Bags.of(row[None])
        _, alone = self.patches(bags, np.array([concept]), fold)
        return locate(bags, alone[0, 0], bool(self.focal[np.searchsorted(self.concepts, concept)]))
