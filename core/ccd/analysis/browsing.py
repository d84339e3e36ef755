"""Which images Review shows, and in what order."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ccd.domain.labels import on_rows, widened
from ccd.domain.metrics import Counts
from ccd.domain.review import Status
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.storage.project import Project

_MOST_PICKED_REMEMBERED = 20_000


class Progression(StrEnum):
    """A filter on how far images have been reviewed."""

    TO_DO = "not confirmed"
    UNSEEN = "not reviewed"
    STARTED = "in progress"
    CONFIRMED = "confirmed"
    UNSURE = "with an unsure concept"
    DISPUTED = "readers differ"
    UNREADABLE = "unreadable"


class Order(StrEnum):
    NAME = "name"
    MOST_CONFIDENT = "most confident"
    LEAST_CONFIDENT = "least confident"
    DISAGREEMENT = "most disagreement"
    CONCEPT = "top concept"
    SPLIT = "split"
    STATUS = "status"
    INFORMATIVE = "most informative"


@dataclass(frozen=True, eq=False)
class Picked:
    """Images picked in another workspace, in the order in which they are best looked at."""

    title: str
    images: np.ndarray


@dataclass(frozen=True)
class Query:
    """An image's confidence is the score of the chosen `concept`, or else the mean score of its suggestions."""

    concept: int | None = None
    split: Split | None = None
    status: Progression | None = None
    confidence: tuple[float, float] = (0.0, 1.0)
    disagreeing: bool = False
    order: Order = Order.NAME
    picked: Picked | None = None

    def without_hints(self) -> Self:
        """For blind reading: no filter or order that would betray a suggestion or another's decision."""
        status = None if self.status in (Progression.UNSURE, Progression.DISPUTED) else self.status
        order = self.order if self.order in (Order.SPLIT, Order.STATUS) else Order.NAME
        return type(self)(split=self.split, status=status, order=order)

    def to_stored(self) -> dict[str, Any]:
        picked = self.picked
        is_kept = picked and len(picked.images) <= _MOST_PICKED_REMEMBERED
        return vars(self) | {"picked": [picked.title, picked.images.tolist()] if picked and is_kept else None}

    @classmethod
    def from_stored(cls, values: dict[str, Any]) -> Self:
        types: dict[str, Any] = {"split": Split, "status": Progression, "confidence": tuple, "order": Order}
        types["picked"] = lambda stored: Picked(stored[0], np.array(stored[1], np.int64))
        return cls(**{key: types[key](value) if value and key in types else value for key, value in values.items()})


def suggestions_of(run: Run | None, project: Project) -> csr_array:
    """The scores that reach the threshold, as images × concepts. This reads all of a run's scores."""
    if run is None:
        return csr_array((len(project.images), len(project.concepts)), dtype=np.float32)
    return run.suggestions(np.arange(len(project.images)), len(project.concepts))


def select_images(
    project: Project, run: Run | None, gather: Callable[[], csr_array], query: Query, statuses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mask of the images that pass the filter; and those of them that are picked, if any are, in order.

    `gather` gives the run's suggestions, and is called only if they are needed.
    """
    keep = project.images.in_split(query.split)
    if query.status:
        keep &= _has_status(query.status, statuses, project)
    is_plain = query.concept is None and query.confidence == (0, 1) and not query.disagreeing
    if is_plain and query.order in (Order.NAME, Order.INFORMATIVE):
        return keep, _passing(keep, query)

    truth = project.truth()
    # A filter must not betray the suggestions of an image that is to be read without them.
    suggestions = widened(gather(), len(project.concepts))
    suggestions = on_rows(suggestions, ~project.reserved) if project.reserved.any() else suggestions
    needs_disagreement = query.disagreeing or query.order is Order.DISAGREEMENT
    if query.concept is None:
        confidence = (
            suggestions @ np.ones(suggestions.shape[1], np.float32) / np.maximum(np.diff(suggestions.indptr), 1)
        )
        disagreement = (
            (1 - Counts.of_matrix(suggestions, truth).f1()) * truth.complete if needs_disagreement else confidence
        )
    else:
        is_concept = np.arange(suggestions.shape[1]) == query.concept
        suggested, present, absent, unsure, doubted = (
            cells @ is_concept > 0 for cells in (suggestions, truth.present, truth.absent, truth.unsure, truth.doubted)
        )
        least = query.confidence[0] or query.confidence[1]
        confidence = (
            np.nan_to_num(run.scores.of_concept(query.concept, len(keep), least)) if run else np.zeros(len(keep))
        )
        confidence[project.reserved] = 0
        known = present | absent | (truth.complete & ~unsure)
        disagreement = np.abs(present - confidence) * (known & (suggested != present))
        # A lower bound on the score also brings in scores below the threshold.
        if query.confidence[0] == 0:
            keep &= suggested | present | doubted
    keep &= (confidence >= np.float32(query.confidence[0])) & (confidence <= np.float32(query.confidence[1]))
    if query.disagreeing:
        keep &= (disagreement > 0) & project.images.readable & (run is not None)

    images = _passing(keep, query)
    match query.order:
        case Order.NAME | Order.INFORMATIVE:
            return keep, images
        case Order.MOST_CONFIDENT:
            key = -confidence
        case Order.LEAST_CONFIDENT:
            key = confidence
        case Order.DISAGREEMENT:
            key = -disagreement
        case Order.CONCEPT:
            key = _top_concept_ranks(project, suggestions if run else truth.present)
        case Order.SPLIT:
            key = np.select([project.images.splits == split for split in Split], range(len(Split)))
        case Order.STATUS:
            key = statuses
    return keep, images[np.argsort(key[images], kind="stable")]


def _passing(keep: np.ndarray, query: Query) -> np.ndarray:
    return query.picked.images[keep[query.picked.images]] if query.picked else np.flatnonzero(keep)


def _has_status(wanted: Progression, statuses: np.ndarray, project: Project) -> np.ndarray:
    match wanted:
        case Progression.TO_DO:
            return statuses != Status.CONFIRMED
        case Progression.UNSURE:
            return np.isin(np.arange(len(statuses)), project.truth().doubted.nonzero()[0])
        case Progression.DISPUTED:
            return np.isin(np.arange(len(statuses)), project.decisions.disputed())
        case Progression.UNREADABLE:
            return ~project.images.readable
        case _:
            return statuses == Status[wanted.name]


def _top_concept_ranks(project: Project, cells: csr_array) -> np.ndarray:
    """For each image, where its strongest concept comes in the alphabet. Images without one come last."""
    ranks = np.argsort(np.argsort([concept.title.casefold() for concept in project.concepts]))
    top = np.full(cells.shape[0], len(ranks))
    if len(filled := np.flatnonzero(sizes := np.diff(cells.indptr))):
        starts = cells.indptr[filled]
        is_strongest = cells.data == np.repeat(np.maximum.reduceat(cells.data, starts), sizes[filled])
        top[filled] = np.minimum.reduceat(np.where(is_strongest, ranks[cells.indices], len(ranks)), starts)
    return top.astype(np.uint16)  # which NumPy sorts in linear time
