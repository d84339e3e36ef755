"""The curves of one concept's threshold, and of the global one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ccd.base.errors import UserError
from ccd.domain.charts import BLUE, GREEN, GREY, ORANGE, PINK, Chart, Series
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.metrics import wilson_interval
from ccd.domain.threshold_evaluator import GRID, ThresholdEvaluator, at_or_above
from ccd.domain.thresholds import LEVELS, NEVER

FEWEST_POSITIVES_TO_JUDGE = 10
_SHOWN = np.r_[1:20, 20 : LEVELS + 1 : 5]
_PERCENT = 100 / LEVELS
_BIN_LEVELS = 25
_AXIS = "Threshold (%)"


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)


@dataclass(frozen=True)
class ConceptCurves:
    """Indexed by level, from 0 (everything is suggested) to NEVER. A figure is NaN where it is undefined."""

    hits: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(cls, evaluation_set: EvaluationSet, concept: int) -> Self:
        row = evaluation_set.rows[concept]
        levels = evaluation_set.levels[row]
        positives = np.bincount(levels[evaluation_set.positives(row)], minlength=NEVER + 1)
        negatives = np.bincount(levels, minlength=NEVER + 1) - positives
        negatives[0] -= evaluation_set.unsure_count(row)
        return cls(at_or_above(positives), at_or_above(negatives))

    @property
    def precision(self) -> np.ndarray:
        return _share(self.hits, self.hits + self.false_alarms)

    @property
    def recall(self) -> np.ndarray:
        return _share(self.hits, self.hits[:1])

    @property
    def false_alarm_rate(self) -> np.ndarray:
        return _share(self.false_alarms, self.false_alarms[:1])

    @property
    def f1(self) -> np.ndarray:
        return _share(2 * self.hits, self.hits + self.false_alarms + self.hits[0])

    @property
    def f1_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """F1 is 2J / (1 + J), where J, the hits among all that is true or suggested, is a plain proportion."""
        low, high = wilson_interval(self.hits, self.false_alarms + self.hits[0])
        return 2 * low / (1 + low), 2 * high / (1 + high)

    def markers(self, level: int) -> list[tuple[float, float | None] | None]:
        """For each of `charts`."""
        points = [(self.recall[level], self.precision[level]), (self.false_alarm_rate[level], self.recall[level])]
        line = None if level == NEVER else (level * _PERCENT, None)
        return [line, line, line, *(None if np.isnan(point).any() else point for point in points)]

    def charts(self, overall: np.ndarray) -> list[Chart]:
        x, (low, high) = _SHOWN * _PERCENT, self.f1_interval
        own = [
            Series("F1", x, self.f1[_SHOWN], BLUE, band=(low[_SHOWN], high[_SHOWN])),
            Series("Precision", x, self.precision[_SHOWN], ORANGE, "dashed"),
            Series("Recall", x, self.recall[_SHOWN], GREEN, "dotted"),
        ]
        edges = np.r_[0:LEVELS:_BIN_LEVELS, NEVER]
        histograms = [
            Series(name, edges[:-1] * _PERCENT, -np.diff(counts[edges]), colour, "histogram")
            for name, counts, colour in (("Absent", self.false_alarms, GREY), ("Present", self.hits, PINK))
        ]
        # The curve plunges at the lowest thresholds. Showing all of that would flatten the part that matters.
        top, bottom = overall[1:].max(), overall[LEVELS // 20 :].min()
        margin = max(0.15 * (top - bottom), 2e-4)
        steps = np.r_[0, _SHOWN, NEVER]
        precision_recall = Series("Precision", self.recall[steps], self.precision[steps], ORANGE)
        roc = Series("Recall", self.false_alarm_rate[steps], self.recall[steps], GREEN)
        return [
            Chart("This concept", _AXIS, "", own, (0, 100), (0, 1)),
            Chart(
                "Overall F1", _AXIS, "", [Series("F1", x, overall[_SHOWN])], (0, 100), (bottom - margin, top + margin)
            ),
            Chart("Scores", "Score (%)", "Images", histograms, (0, 100), log_y=True),
            Chart("Precision and recall", "Recall", "Precision", [precision_recall], (0, 1), (0, 1)),
            Chart("ROC", "False alarm rate", "Recall", [roc], (0, 1), (0, 1)),
        ]


def global_markers(level: int) -> list[tuple[float, float | None] | None]:
    return [(level * _PERCENT, None)] * 2


def global_charts(evaluator: ThresholdEvaluator) -> list[Chart]:
    levels = GRID[1::4]
    counts, x = evaluator.counts_by_global_level(levels), levels * _PERCENT
    each = counts.f1()
    f1, reach = each.mean(axis=1), 1.96 * each.std(axis=1) / each.shape[1] ** 0.5
    means = [
        Series("F1", x, f1, BLUE, band=(f1 - reach, f1 + reach)),
        Series("Precision", x, counts.precision().mean(axis=1), ORANGE, "dashed"),
        Series("Recall", x, counts.recall().mean(axis=1), GREEN, "dotted"),
    ]
    hits, true = counts.hits.mean(axis=1), counts.true.mean()
    errors = [
        Series("False alarms", x, counts.predicted.mean(axis=1) - hits, ORANGE, "dashed"),
        Series("Misses", x, true - hits, GREEN, "dotted"),
    ]
    return [
        Chart("Overall", _AXIS, "", means, (0, 100), (0, 1)),
        Chart("Errors an image", _AXIS, "", errors, (0, 100), (0, max(true, 1))),
    ]


def marked_charts(evaluator: ThresholdEvaluator, concept: int | None) -> list[Chart]:
    """None stands for the global threshold."""
    if concept is None:
        charts, markers = global_charts(evaluator), global_markers(evaluator.thresholds.overall)
    elif concept in evaluator.evaluation_set.rows:
        curves = ConceptCurves.of(evaluator.evaluation_set, concept)
        charts, markers = (
            curves.charts(evaluator.overall_curve(concept)),
            curves.markers(evaluator.thresholds.level(concept)),
        )
    else:
        raise UserError("The run does not model this concept, so it has no curves. Label more of it, and train again.")
    return [replace(chart, marker=marker) for chart, marker in zip(charts, markers, strict=True)]
