"""How well predicted concept lists match the true ones."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from ccd.domain.labels import Truth

# The concepts that ImageCLEF's secondary score keeps.
SECONDARY_CONCEPTS = frozenset(
    [
        *("C0002978", "C0040405", "C0024485", "C0032743", "C0041618", "C1306645", "C1140618", "C0037949"),
        *("C0030797", "C0023216", "C0037303", "C0817096", "C0006141", "C0000726", "C0920367"),
    ]
)
_LONGEST_CONSTANT_LIST = 50


class Counts(NamedTuple):
    """For each image: the sizes of P ∩ G, of the predicted list P and of the true list G."""

    hits: np.ndarray
    predicted: np.ndarray
    true: np.ndarray

    @classmethod
    def of_matrix(cls, suggested: csr_array, truth: Truth) -> Self:
        """A concept marked unsure counts neither for nor against the detector."""
        judged = suggested.astype(bool) > truth.unsure
        return cls(judged.multiply(truth.present).sum(axis=1), judged.sum(axis=1), truth.present.sum(axis=1))

    @classmethod
    def of_sets(cls, pairs: Iterable[tuple[Set[str], Set[str]]]) -> Self:
        sizes = [(len(predicted & true), len(predicted), len(true)) for predicted, true in pairs]
        return cls(*np.array(sizes, np.int64).reshape(-1, 3).T)

    def f1(self) -> np.ndarray:
        """2|P ∩ G| / (|P| + |G|), and 1 where both lists are empty."""
        sizes = self.predicted + self.true
        is_empty = sizes == 0
        return (2 * self.hits + is_empty) / (sizes + is_empty)

    def precision(self) -> np.ndarray:
        return (self.hits + (self.predicted + self.true == 0)) / (self.predicted + (self.predicted == 0))

    def recall(self) -> np.ndarray:
        return (self.hits + (self.predicted + self.true == 0)) / (self.true + (self.true == 0))


def best_constant_f1(truth: Truth) -> float:
    """The highest mean F1 that one list, given for every image, reaches on these images. The list may be empty.

    For a list of a given length, each concept's contribution is its own, so where nothing is unsure the best
    list is found exactly.
    """
    sizes = truth.present.sum(axis=1)
    best = float((sizes == 0).mean())
    for length in range(1, min(_LONGEST_CONSTANT_LIST, truth.present.shape[1]) + 1):
        contributions = (2 / (length + sizes)) @ truth.present
        listed = np.zeros(len(contributions))
        listed[np.argpartition(contributions, -length)[-length:]] = 1
        best = max(best, float(Counts(truth.present @ listed, length - truth.unsure @ listed, sizes).f1().mean()))
    return best


@dataclass(frozen=True)
class Metrics:
    """F1, precision and recall are means over images. The micro figures pool all cells."""

    images: int
    f1: float
    precision: float
    recall: float
    exact_match: float
    hamming_loss: float
    micro_f1: float


def summarise(counts: Counts, concept_count: int) -> Metrics:
    hits, predicted, true = counts
    wrong = predicted + true - 2 * hits
    return Metrics(
        images=len(hits),
        f1=float(counts.f1().mean()),
        precision=float(counts.precision().mean()),
        recall=float(counts.recall().mean()),
        exact_match=float((wrong == 0).mean()),
        hamming_loss=float(wrong.mean() / concept_count),
        micro_f1=float(Counts(hits.sum(), predicted.sum(), true.sum()).f1()),
    )


def challenge_f1(pairs: Iterable[tuple[Set[str], Set[str]]], count_empty_truth: bool) -> float | None:
    """The mean F1 of (predicted, true) lists, or None if no image counts."""
    f1 = Counts.of_sets(pair for pair in pairs if pair[1] or count_empty_truth).f1()
    return float(f1.mean()) if len(f1) else None


def secondary_f1(pairs: Iterable[tuple[Set[str], Set[str]]]) -> float | None:
    kept = ((predicted & SECONDARY_CONCEPTS, true & SECONDARY_CONCEPTS) for predicted, true in pairs)
    return challenge_f1(kept, count_empty_truth=False)


def ranking_quality(scores: np.ndarray, present: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Two rows, ROC AUC and average precision, for the columns of images × concepts. NaN where one is undefined."""
    quality = np.full((2, scores.shape[1]), np.nan)
    for column in np.flatnonzero(present.any(axis=0)):
        positives = np.sort(scores[:, column][present[:, column]])
        negatives = np.sort(scores[:, column][known[:, column] & ~present[:, column]])
        below, not_above = (np.searchsorted(negatives, positives, side) for side in ("left", "right"))
        found = len(positives) - np.searchsorted(positives, positives)
        quality[1, column] = (found / (found + len(negatives) - below)).mean()
        if len(negatives):
            quality[0, column] = (below + not_above).mean() / 2 / len(negatives)
    return quality
