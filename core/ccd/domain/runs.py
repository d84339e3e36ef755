"""A finished run: its record, scores and thresholds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ccd.domain.evidence import EvidenceSource
from ccd.domain.scores import Scores
from ccd.domain.thresholds import LEVELS, Rule, Thresholds

# The suggestions that are learnt during review. They are never stored.
# In a run's details: the number of the latest edit when its labels were read.
LAST_EDIT = "last_edit"
LIVE_RUN = "live"


@dataclass(frozen=True)
class RunRecord:
    """`f1` is on the validation images when the run was made, and None if none had labels."""

    run: str
    detector: str
    recipe: dict[str, Any]
    finished_at: str
    seconds: float
    device: str
    f1: float | None
    training_images: int
    out_of_fold: bool
    """Whether each training image's scores come from a fit that had not seen it."""
    details: dict[str, Any]
    epochs: list[dict[str, Any]]

    @property
    def locates(self) -> bool:
        """Whether its detector says where it finds a concept."""
        return "patch_cache" in self.details and "head" in self.recipe


@dataclass(frozen=True)
class Run:
    record: RunRecord
    scores: Scores
    thresholds: Thresholds
    frequencies: np.ndarray | None = None
    """Of the scored concepts among the training images."""
    retired: frozenset[int] = frozenset()
    """Concepts that were merged into another. They stay switched off, whatever thresholds the run is given."""
    evidence: EvidenceSource | None = None
    """For a detector that locates what it finds."""

    def __post_init__(self) -> None:
        if revived := [concept for concept in self.retired if not self.thresholds.rule(concept).off]:
            object.__setattr__(self, "thresholds", self.thresholds.with_rules(dict.fromkeys(revived, Rule(off=True))))

    @property
    def threshold(self) -> float:
        """The global one."""
        return self.thresholds.overall / LEVELS

    def suggestions(self, images: np.ndarray, concept_count: int) -> csr_array:
        """Returns the suggested concepts' scores, of shape (images, the project's concepts).

        This is the one definition of "suggested": the score reaches its threshold, and survives the recipe's `trim_to`.
        """
        cells = self.scores.at_least(self.thresholds.cutoffs(self.scores.concepts), images, concept_count)
        if (most := self.record.recipe.get("trim_to")) and self.frequencies is not None:
            for row in np.flatnonzero(np.diff(cells.indptr) > most):
                span = slice(cells.indptr[row], cells.indptr[row + 1])
                frequencies = self.frequencies[np.searchsorted(self.scores.concepts, cells.indices[span])]
                cells.data[span][np.argsort(-frequencies, kind="stable")[most:]] = 0
            cells.eliminate_zeros()
        return cells

    def suggested_for(self, image: int) -> set[int]:
        return set(self.suggestions(np.array([image]), self.scores.concepts[-1] + 1).indices.tolist())

    def suggested_with(self, concept: int, images: np.ndarray) -> np.ndarray:
        """For each of the images, whether the concept is suggested."""
        return self.suggestions(images, max(self.scores.concepts[-1], concept) + 1)[:, [concept]].toarray()[:, 0] > 0
