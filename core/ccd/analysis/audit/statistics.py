"""How concepts are spread over images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ccd.domain.charts import ORANGE, Chart, Series
from ccd.domain.labels import Truth
from ccd.domain.splits import Split

HEADINGS = ["Split", "Counted", "Mean", "Deviation", "Least", "25%", "Median", "75%", "Most"]


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float
    quartiles: list[float]
    """With the least before them and the most after."""

    @classmethod
    def of(cls, counts: np.ndarray) -> Self:
        counts = counts if len(counts) else np.zeros(1)
        return cls(float(counts.mean()), float(counts.std()), np.percentile(counts, [0, 25, 50, 75, 100]).tolist())

    def cells(self) -> list[str]:
        return [f"{self.mean:,.2f}", f"{self.deviation:,.2f}", *(f"{value:,g}" for value in self.quartiles)]


@dataclass(frozen=True)
class SplitStatistics:
    """Of the split's fully labelled images, and the concepts that they have."""

    split: str
    images: int
    concepts: int
    concepts_an_image: Spread
    images_a_concept: Spread
    share_with_none: float
    unseen_in_training: int

    def rows(self) -> list[list[str]]:
        return [
            [self.split, "Concepts an image", *self.concepts_an_image.cells()],
            [self.split, "Images a concept", *self.images_a_concept.cells()],
        ]

    def as_text(self) -> str:
        unseen = "" if self.split == Split.TRAIN else f", {self.unseen_in_training:,} of them unseen in training"
        labelled = f"{self.images:,} fully labelled images, {self.share_with_none:.1%} with no concept"
        return f"{self.split.capitalize()}: {labelled}; {self.concepts:,} concepts{unseen}."


def positives_in(truth: Truth, images: np.ndarray) -> np.ndarray:
    return truth.present[images & truth.complete].sum(axis=0)


def split_statistics(truth: Truth, splits: np.ndarray) -> list[SplitStatistics]:
    in_training, found = positives_in(truth, splits == Split.TRAIN), []
    for split in Split:
        if len(sizes := truth.present[(splits == split) & truth.complete].sum(axis=1)):
            positives = positives_in(truth, splits == split)
            spreads = Spread.of(sizes), Spread.of(positives[positives > 0])
            unseen, concepts = int(((positives > 0) & (in_training == 0)).sum()), int((positives > 0).sum())
            found.append(SplitStatistics(split, len(sizes), concepts, *spreads, float((sizes == 0).mean()), unseen))
    return found


def frequency_chart(positives: np.ndarray, marked: Sequence[int], titles: Sequence[str]) -> Chart:
    order = np.argsort(-positives, kind="stable")
    ranks, occurring = np.argsort(order) + 1, order[: np.count_nonzero(positives)]
    series = [Series("All concepts", ranks[occurring], positives[occurring])]
    if len(chosen := np.array([concept for concept in marked if positives[concept]], int)):
        name = ", ".join(f"{titles[concept][:24]} (rank {ranks[concept]:,})" for concept in chosen[:3])
        series.append(
            Series(name + ("…" if len(chosen) > 3 else ""), ranks[chosen], positives[chosen], ORANGE, "points")
        )
    return Chart("Training images with each concept", "Rank", "Images", series, log_y=True)
