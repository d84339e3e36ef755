"""What a map shows of each image: its concepts, its colour, and whether it is visible."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ccd.analysis.browsing import suggestions_of
from ccd.domain.charts import BLUE, GREEN, GREY, ORANGE
from ccd.domain.metrics import Counts
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.storage.project import Project

NEITHER = "#59616d"
# For no concept, the first, the second, both, the third, and so on: light adds up.
_RED_GREEN_BLUE = [NEITHER, "#ff3b30", "#22d422", "#ffee22", "#3d6dff", "#ff55ff", "#22eeee", "#ffffff"]
# Okabe and Ito's colours.
_COLOUR_BLIND = [NEITHER, "#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#d55e00", "#0072b2", "#f0e442"]
# Viridis, without its darkest end.
_RAMP = ["#46488f", "#35689c", "#2a869c", "#21a08f", "#35b779", "#6ece58", "#b5de2b", "#fde725"]
_OUTLIER_REACH = 1.0


class ColourBy(StrEnum):
    CONCEPTS = "concepts"
    SCORE = "score"
    F1 = "f1"
    SPLIT = "split"
    STATUS = "status"


@dataclass(frozen=True)
class MapStyle:
    """Colouring by score uses the first of `concepts`. `sample` is the share of the images to show."""

    colour_by: ColourBy = ColourBy.SPLIT
    concepts: tuple[int | None, ...] = (None, None, None)
    colour_blind: bool = False
    sample: float = 1.0
    hide_outliers: bool = False


@dataclass(frozen=True)
class Colouring:
    """Each image's class, and each class's name and colour. Classes are painted in order, so the last lie on top."""

    classes: np.ndarray
    names: list[str]
    colours: list[str]

    def legend(self, shown: np.ndarray) -> list[tuple[int, str]]:
        counts = np.bincount(self.classes[shown], minlength=len(self.names))
        return [(at, f"{self.names[at]} ({counts[at]:,})") for at in np.flatnonzero(counts)[::-1].tolist()]


@dataclass(frozen=True)
class MapData:
    """`cells` has shape (images, concepts): the labels of a fully labelled image, and otherwise its decisions laid
    over the suggestions. `f1` is NaN for an image that is not fully labelled, or whose labels the run has learnt.
    """

    titles: list[str]
    cells: csr_array
    labelled: np.ndarray
    f1: np.ndarray
    splits: np.ndarray
    statuses: np.ndarray
    run: Run | None

    @classmethod
    def of(cls, project: Project, run: Run | None) -> Self:
        truth = project.truth()
        suggested = suggestions_of(run, project).astype(bool)
        guessed = csr_array(suggested.multiply(~truth.complete[:, None]), dtype=bool) > truth.absent + truth.unsure
        judged = np.isin(np.arange(len(project.images)), run.scores.to_judge(truth.complete) if run else [])
        f1 = np.where(judged, Counts.of_matrix(suggested, truth).f1(), np.nan)
        splits = np.select([project.images.splits == split for split in Split], range(len(Split)))
        titles = [concept.title for concept in project.concepts]
        return cls(titles, truth.present + guessed, truth.complete, f1, splits, project.statuses(), run)

    @cached_property
    def by_concept(self) -> csr_array:
        return csr_array(self.cells.T)

    @cached_property
    def _sample_ranks(self) -> np.ndarray:
        """Returns a rank from 0 to 1 for each image, spread evenly among the images with one rarest concept."""
        rarity = 1 / np.maximum(self.cells.sum(axis=0), 1)
        strata = csr_array(self.cells.multiply(rarity)).argmax(axis=1) if len(rarity) else np.zeros(len(self.f1))
        order = np.lexsort((np.random.default_rng(0).random(len(strata)), strata))
        ranks = np.empty(len(order))
        ranks[order] = np.arange(len(order)) * (5**0.5 - 1) / 2 % 1
        return ranks

    def concepts_of(self, image: int) -> list[str]:
        return [self.titles[at] for at in self.cells.indices[self.cells.indptr[image] : self.cells.indptr[image + 1]]]

    def shown(self, points: np.ndarray, map_style: MapStyle) -> np.ndarray:
        """Returns the mask of the images to draw."""
        shown = ~np.isnan(points[:, 0])
        if map_style.hide_outliers and shown.any():
            low, high = np.percentile(points[shown][:: shown.sum() // 20_000 + 1], [5, 95], axis=0)
            reach = _OUTLIER_REACH * (high - low)
            shown &= ((points >= low - reach) & (points <= high + reach)).all(axis=1)
        return shown & (self._sample_ranks < map_style.sample) if map_style.sample < 1 else shown

    def colouring(self, map_style: MapStyle) -> Colouring:
        match map_style.colour_by:
            case ColourBy.SPLIT:
                return Colouring(self.splits, [split.capitalize() for split in Split], [BLUE, ORANGE, "#e8e8e8"])
            case ColourBy.STATUS:
                return Colouring(self.statuses, ["Not reviewed", "In progress", "Confirmed"], [GREY, ORANGE, GREEN])
            case ColourBy.F1:
                return _ramp(self.f1, "F1 ", "Not labelled, or not scored", worst_on_top=True)
            case ColourBy.SCORE if self.run and map_style.concepts[0] is not None:
                return _ramp(self.run.scores.of_concept(map_style.concepts[0], len(self.f1)), "", "No score")
            case ColourBy.SCORE:
                return _ramp(np.full(len(self.f1), np.nan), "", "No score")
        classes, images = np.zeros(len(self.f1), np.uint8), self.by_concept
        chosen = {1 << bit: c for bit, c in enumerate(map_style.concepts) if c is not None and c < len(self.titles)}
        for bit, concept in chosen.items():
            classes[images.indices[images.indptr[concept] : images.indptr[concept + 1]]] |= bit
        names = [" + ".join(self.titles[c] for bit, c in chosen.items() if at & bit) or "Other" for at in range(8)]
        return Colouring(classes, names, _COLOUR_BLIND if map_style.colour_blind else _RED_GREEN_BLUE)


def _ramp(values: np.ndarray, prefix: str, missing: str, worst_on_top: bool = False) -> Colouring:
    count, way = len(_RAMP), -1 if worst_on_top else 1
    steps = np.minimum(np.nan_to_num(values) * count, count - 1).astype(np.uint8)
    classes = np.where(np.isnan(values), 0, count - steps if worst_on_top else 1 + steps)
    names = [f"{prefix}{at / count:.2f} to {(at + 1) / count:.2f}" for at in range(count)]
    return Colouring(classes, [missing, *names[::way]], [NEITHER, *_RAMP])
