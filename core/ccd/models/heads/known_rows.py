"""Which rows each concept is known on, and which concepts are known on about the same rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ccd.domain.labels import Truth, on_rows

# A concept with more labels than this outside the fully labelled rows, and at least this share as many, rests on them.
_MANY_PARTIAL, _MANY_PARTIAL_SHARE = 20, 0.25


@dataclass
class Cluster:
    concepts: list[int]
    rows: np.ndarray
    """A mask of the rows on which any of the concepts is known."""
    fewest: int
    """On how many rows the least known of them is known."""


class KnownRows:
    def __init__(self, truth: Truth) -> None:
        self._complete = truth.complete
        self._unsure = on_rows(truth.unsure, truth.complete).tocsc()
        self._partial = on_rows(truth.present + truth.absent, ~truth.complete).tocsc()
        self.unsure_counts = np.diff(self._unsure.indptr)
        self.partial_counts = np.diff(self._partial.indptr)
        self.complete_counts = truth.complete.sum() - self.unsure_counts

    @property
    def rests_on_partial(self) -> np.ndarray:
        """A mask of the concepts that owe much of their labels to rows that are not fully labelled."""
        return self.partial_counts > np.maximum(_MANY_PARTIAL, _MANY_PARTIAL_SHARE * self.complete_counts)

    def unsure(self, concept: int) -> np.ndarray:
        """Returns the fully labelled rows on which the concept is not known."""
        return self._unsure.indices[self._unsure.indptr[concept] : self._unsure.indptr[concept + 1]]

    def partial(self, concept: int) -> np.ndarray:
        """Returns the other rows on which it is known."""
        return self._partial.indices[self._partial.indptr[concept] : self._partial.indptr[concept + 1]]

    def mask(self, concept: int) -> np.ndarray:
        known = self._complete.copy()
        known[self.unsure(concept)], known[self.partial(concept)] = False, True
        return known

    def clusters(self, concepts: Iterable[int], most_lacking: int) -> list[Cluster]:
        """Each concept is unknown on at most `most_lacking` of its cluster's rows, and on at most half of them."""
        clusters: list[Cluster] = []
        for concept in concepts:
            known = self.mask(concept)
            count = int(np.count_nonzero(known))
            for cluster in clusters:
                rows, fewest = cluster.rows | known, min(cluster.fewest, count)
                if np.count_nonzero(rows) - fewest <= min(most_lacking, fewest):
                    cluster.concepts.append(concept)
                    cluster.rows, cluster.fewest = rows, fewest
                    break
            else:
                clusters.append(Cluster([concept], known, count))
        return clusters
