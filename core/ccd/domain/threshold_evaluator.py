"""Each judged image's hits and suggestions, kept up to date as thresholds move."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.labels import Truth
from ccd.domain.metrics import Counts
from ccd.domain.runs import Run
from ccd.domain.scores import Scores
from ccd.domain.thresholds import FOLLOW, LEVELS, NEVER, Thresholds

# The levels at which the global threshold's curve is drawn and searched.
GRID = np.arange(5, LEVELS, 5)


def gains(counts: Counts) -> np.ndarray:
    """What one more suggestion would add to each image's F1: a row for a wrong one, and a row for a right one."""
    hits, predicted, true = counts
    return 2 * (hits + np.array([[0], [1]])) / (predicted + 1 + true) - counts.f1()


def worths(counts: Counts) -> np.ndarray:
    """Like `gains`, for a suggestion that is counted already."""
    hits, predicted, true = counts
    return counts.f1() - Counts(hits - np.array([[0], [1]]), predicted - 1, true).f1()


def at_or_above(histogram: np.ndarray, axis: int = -1) -> np.ndarray:
    return np.flip(np.cumsum(np.flip(histogram, axis), axis), axis)


@dataclass(frozen=True)
class Change:
    """`flipped` are the places of the images whose lists changed, those whose F1 moved most first."""

    false_alarms: int
    misses: int
    f1: float
    flipped: np.ndarray
    f1_changes: np.ndarray

    @classmethod
    def between(cls, before: Counts, after: Counts) -> "Change":
        hits, predicted = after.hits - before.hits, after.predicted - before.predicted
        flipped = np.flatnonzero(hits | predicted)
        changes = Counts(*(part[flipped] for part in after)).f1() - Counts(*(part[flipped] for part in before)).f1()
        order = np.argsort(-np.abs(changes))
        false_alarms, misses = int((predicted - hits).sum()), -int(hits.sum())
        return cls(false_alarms, misses, changes.sum() / len(hits), flipped[order], changes[order])


class ThresholdEvaluator:
    """Moving any threshold, the global one too, takes a time that grows with the images but not with the concepts.

    Given the `run`, `counts`, `suggested` and `shares` equal those of its suggestions, also where its recipe trims long
    lists. Curves and effects are those before trimming.
    """

    def __init__(self, evaluation_set: EvaluationSet, thresholds: Thresholds, run: Run | None = None) -> None:
        self.evaluation_set, self._run = evaluation_set, run
        count = len(evaluation_set.images)
        self.thresholds = Thresholds(NEVER)
        self._untrimmed = Counts(np.zeros(count, np.int32), np.zeros(count, np.int32), evaluation_set.true_sizes)
        # For each level, the hits and the suggestions of each image among the concepts that are `_tabled`.
        self._reaching = np.zeros((NEVER + 1, 2, count), np.uint16)
        self._tabled = np.zeros(len(evaluation_set.concepts), bool)
        self._follows = np.ones(len(evaluation_set.concepts), bool)
        # The rules go first, so that only the concepts that follow the global threshold are tabled.
        self.move_to(replace(thresholds, overall=NEVER))
        self.move_to(thresholds)

    @property
    def f1(self) -> float:
        return float(self.counts.f1().mean())

    def move_to(self, thresholds: Thresholds) -> None:
        old, rows = self.thresholds, self.evaluation_set.rows
        counts = np.array(self._untrimmed[:2])
        if thresholds.overall != old.overall:
            table = self._followers_table()
            counts += table[thresholds.overall].astype(np.int32) - table[old.overall]
        changed = [] if thresholds.rules is old.rules else (thresholds.rules.keys() | old.rules.keys()) & rows.keys()
        for concept in [each for each in changed if thresholds.rules.get(each) is not old.rules.get(each)]:
            before = thresholds.overall if self._follows[rows[concept]] else old.level(concept)
            counts += self._share(rows[concept], thresholds.level(concept)) - self._share(rows[concept], before)
            self._follows[rows[concept]] = thresholds.rule(concept) == FOLLOW
        self.thresholds, self._untrimmed = thresholds, Counts(counts[0], counts[1], self.evaluation_set.true_sizes)
        self.counts = self._trim()
        vars(self).pop("_worths", None)

    def _trim(self) -> Counts:
        """Asks the run itself about the images whose lists may be too long, and notes the cells that it drops."""
        self._long, self._dropped = np.array([], np.int64), np.zeros((len(self._follows), 0), bool)
        if self._run is None or not (most := self._run.record.recipe.get("trim_to")):
            return self._untrimmed
        cells, (hits, predicted, true) = self.evaluation_set, self._untrimmed
        self._long = np.flatnonzero(predicted + cells.unsure.sum(axis=0) > most)
        if not len(self._long):
            return self._untrimmed
        run = replace(self._run, thresholds=self.thresholds)
        kept = run.suggestions(cells.images[self._long], int(cells.concepts[-1]) + 1)[:, cells.concepts]
        levels = np.array([self.thresholds.level(concept) for concept in cells.rows])
        self._dropped = (cells.levels[:, self._long] >= levels[:, None]) > kept.astype(bool).toarray().T
        hits, predicted = hits.copy(), predicted.copy()
        hits[self._long] -= (self._dropped & cells.present[:, self._long].toarray()).sum(axis=0)
        predicted[self._long] -= self._dropped.sum(axis=0)
        return Counts(hits, predicted, true)

    def _share(self, row: int, level: int) -> np.ndarray:
        share, positives = np.zeros((2, len(self.evaluation_set.images)), np.int8), self.evaluation_set.positives(row)
        share[1] = self.evaluation_set.levels[row] >= level
        share[0, positives] = share[1, positives]
        return share

    def _followers_table(self) -> np.ndarray:
        table, stale = self._reaching, np.flatnonzero(self._follows != self._tabled)
        if len(stale):
            for level in range(1, NEVER):
                table[level] -= table[level + 1]
            for row in stale.tolist():
                levels, change = self.evaluation_set.levels[row], np.add if self._follows[row] else np.subtract
                for side, images in enumerate((self.evaluation_set.positives(row), np.flatnonzero(levels))):
                    table[levels[images], side, images] = change(table[levels[images], side, images], 1)
            for level in range(LEVELS, 0, -1):
                table[level] += table[level + 1]
            self._tabled = self._follows.copy()
        return table

    def counts_by_global_level(self, levels: np.ndarray = GRID) -> Counts:
        """levels × images, with every concept that has a rule staying as it is."""
        table = self._followers_table()
        # Unsigned sums wrap around and back, and no count is negative in the end.
        moved = table[levels] + (np.array(self._untrimmed[:2], np.uint16) - table[self.thresholds.overall])
        return Counts(moved[:, 0], moved[:, 1], self.evaluation_set.true_sizes.astype(np.uint16))

    def gains_of(self, concept: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns each image's F1 without this concept, and what suggesting the concept would add to it."""
        row = self.evaluation_set.rows[concept]
        hits, predicted = np.array(self._untrimmed[:2]) - self._share(row, self.thresholds.level(concept))
        without, positives = Counts(hits, predicted, self.counts.true), self.evaluation_set.positives(row)
        gain, if_right = gains(without)
        gain[positives] = if_right[positives]
        return without.f1(), gain

    def overall_curve(self, concept: int) -> np.ndarray:
        """The mean F1 of all images, with this concept's threshold at each level from 0 to NEVER."""
        without, gain = self.gains_of(concept)
        levels = self.evaluation_set.levels[self.evaluation_set.rows[concept]]
        return without.mean() + at_or_above(np.bincount(levels, gain, NEVER + 1)) / len(gain)

    def suggested(self, concept: int) -> np.ndarray:
        """For each image, whether the concept is suggested. Unsure cells never are."""
        row = self.evaluation_set.rows[concept]
        suggested = self.evaluation_set.levels[row] >= self.thresholds.level(concept)
        suggested[self._long[self._dropped[row]]] = False
        return suggested

    def shares(self, concept: int) -> tuple[float, ...]:
        """Its sensitivity, specificity, precision and F1, without intervals. NaN where one is undefined."""
        row, is_suggested = self.evaluation_set.rows[concept], self.suggested(concept)
        positives = self.evaluation_set.positives(row)
        hits, suggested = int(np.count_nonzero(is_suggested[positives])), int(np.count_nonzero(is_suggested))
        negatives = len(is_suggested) - len(positives) - len(self.evaluation_set.unsure_images(row))
        parts = hits, negatives - (suggested - hits), hits, 2 * hits
        wholes = len(positives), negatives, suggested, suggested + len(positives)
        return tuple(part / whole if whole else np.nan for part, whole in zip(parts, wholes, strict=True))

    @cached_property
    def _worths(self) -> np.ndarray:
        return worths(self._untrimmed)

    def effect(self, concept: int) -> float:
        """The mean F1 of all images, less what it would be with this concept switched off."""
        row, (if_wrong, if_right) = self.evaluation_set.rows[concept], self._worths
        suggested, positives = (
            self.evaluation_set.levels[row] >= self.thresholds.level(concept),
            self.evaluation_set.positives(row),
        )
        hits = positives[suggested[positives]]
        return float(if_wrong[suggested].sum() + (if_right[hits] - if_wrong[hits]).sum()) / len(suggested)


def f1_by_level(evaluation_set: EvaluationSet, fixed: Thresholds | None = None) -> np.ndarray:
    return ThresholdEvaluator(evaluation_set, fixed or Thresholds(LEVELS)).counts_by_global_level().f1()


def f1_curve(scores: Scores, truth: Truth, images: np.ndarray) -> np.ndarray:
    """The mean over these fully labelled images."""
    return f1_by_level(EvaluationSet.of(scores, truth, images)).mean(axis=1)
