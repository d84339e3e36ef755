"""The curves of one concept's threshold, and of the global one."""

from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np

from ccd.analysis.tuning.operating_points import concept_curves
from ccd.base.errors import UserError
from ccd.domain.aim import Aim
from ccd.domain.charts import BLUE, GREEN, GREY, ORANGE, PINK, Chart, Series
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.intervals import Ratio, independent_shares
from ccd.domain.threshold_evaluator import GRID, ThresholdEvaluator
from ccd.domain.thresholds import LEVELS, NEVER

FEWEST_POSITIVES_TO_JUDGE = 10
_SHOWN = np.r_[1:20, 20 : LEVELS + 1 : 5]
_PERCENT = 100 / LEVELS
_BIN_LEVELS = 25
_AXIS = "Threshold (%)"

Marker = tuple[float, float | None] | None


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, part / np.maximum(whole, 1e-12), np.nan)


@dataclass(frozen=True)
class ConceptCurves:
    """Indexed by level, from 0 (everything is suggested) to NEVER. A figure is NaN where it is undefined."""

    hits: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(cls, evaluation_set: EvaluationSet, concept: int) -> Self:
        hits, suggestions = concept_curves(evaluation_set, evaluation_set.rows[concept], None)[:, 0]
        return cls(hits, suggestions - hits)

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

    def f1_interval(self, images_per_patient: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """F1 is 2J / (1 + J), where J, the hits among all that is true or suggested, is a plain share."""
        errors = self.false_alarms + self.hits[0] - self.hits
        _, low, high = independent_shares(self.hits / images_per_patient, errors / images_per_patient).T
        return 2 * low / (1 + low), 2 * high / (1 + high)

    def markers(self, level: int) -> list[Marker]:
        """For each of `concept_charts`."""
        points = [(self.recall[level], self.precision[level]), (self.false_alarm_rate[level], self.recall[level])]
        line = None if level == NEVER else (level * _PERCENT, None)
        return [line, line, line, *(None if np.isnan(point).any() else point for point in points)]


def concept_charts(evaluator: ThresholdEvaluator, concept: int, patients: np.ndarray, aim: Aim) -> list[Chart]:
    """Three over the threshold, then precision against sensitivity, and the ROC curve."""
    cells, curves = evaluator.evaluation_set, ConceptCurves.of(evaluator.evaluation_set, concept)
    sizes = np.bincount(patients[cells.positives(cells.rows[concept])])
    x, (low, high) = _SHOWN * _PERCENT, curves.f1_interval(float(np.average(sizes, weights=sizes)) if len(sizes) else 1)
    sensitivity = Series("Sensitivity", x, curves.recall[_SHOWN], GREEN, "dotted")
    own = [
        Series("F1", x, curves.f1[_SHOWN], BLUE, band=(low[_SHOWN], high[_SHOWN])),
        Series("Precision", x, curves.precision[_SHOWN], ORANGE, "dashed"),
        sensitivity,
    ]
    if aim is Aim.FINDINGS:
        specificity = Series("Specificity", x, 1 - curves.false_alarm_rate[_SHOWN], PINK)
        second = Chart("Trade-off", _AXIS, "", [sensitivity, specificity], (0, 100), (0, 1))
    else:
        overall = evaluator.overall_curve(concept)
        # The curve plunges at the lowest thresholds. Showing all of that would flatten the part that matters.
        top, bottom = overall[1:].max(), overall[LEVELS // 20 :].min()
        margin = max(0.15 * (top - bottom), 2e-4)
        f1 = [Series("F1", x, overall[_SHOWN])]
        second = Chart("Overall F1", _AXIS, "", f1, (0, 100), (bottom - margin, top + margin))
    edges = np.r_[0:LEVELS:_BIN_LEVELS, NEVER]
    histograms = [
        Series(name, edges[:-1] * _PERCENT, -np.diff(counts[edges]), colour, "histogram")
        for name, counts, colour in (("Absent", curves.false_alarms, GREY), ("Present", curves.hits, PINK))
    ]
    steps = np.r_[0, _SHOWN, NEVER]
    precision_recall = Series("Precision", curves.recall[steps], curves.precision[steps], ORANGE)
    roc = Series("Recall", curves.false_alarm_rate[steps], curves.recall[steps], GREEN)
    return [
        Chart("This concept", _AXIS, "", own, (0, 100), (0, 1)),
        second,
        Chart("Scores", "Score (%)", "Images", histograms, (0, 100), log_y=True),
        Chart("Precision and sensitivity", "Sensitivity", "Precision", [precision_recall], (0, 1), (0, 1)),
        Chart("ROC", "1 − specificity", "Sensitivity", [roc], (0, 1), (0, 1)),
    ]


def global_markers(level: int) -> list[Marker]:
    return [(level * _PERCENT, None)] * 2


def global_charts(evaluator: ThresholdEvaluator, patients: np.ndarray, aim: Aim) -> list[Chart]:
    """For the challenge the figures are means over images, and for findings they pool all concepts."""
    levels = GRID[1::4]
    counts, x = evaluator.counts_by_global_level(levels), levels * _PERCENT
    hits, predicted, true = counts.hits.mean(axis=1), counts.predicted.mean(axis=1), counts.true.mean()
    if aim is Aim.FINDINGS:
        title, precision, recall = "Pooled", _share(hits, predicted), _share(hits, np.array(true))
        ratios = [Ratio.of(patients, 2.0 * h, p + counts.true) for h, p in zip(*counts[:2], strict=True)]
    else:
        counted = np.count_nonzero(counts.predicted + counts.true, axis=1)
        both_empty = len(patients) - counted
        precision, recall = (
            _share(each.sum(axis=1) - both_empty, counted) for each in (counts.precision(), counts.recall())
        )
        title, ratios = "Overall", [Ratio.of(patients, each) for each in counts.f1()]
    f1, low, high = np.array([astuple(ratio.estimate()) for ratio in ratios], float).T
    means = [
        Series("F1", x, f1, BLUE, band=(low, high)),
        Series("Precision", x, precision, ORANGE, "dashed"),
        Series("Sensitivity" if aim is Aim.FINDINGS else "Recall", x, recall, GREEN, "dotted"),
    ]
    errors = [
        Series("False alarms", x, predicted - hits, ORANGE, "dashed"),
        Series("Misses", x, true - hits, GREEN, "dotted"),
    ]
    return [
        Chart(title, _AXIS, "", means, (0, 100), (0, 1)),
        Chart("Errors per image", _AXIS, "", errors, (0, 100), (0, max(1.2 * true, 0.05))),
    ]


def marked_charts(evaluator: ThresholdEvaluator, concept: int | None, patients: np.ndarray, aim: Aim) -> list[Chart]:
    """None stands for the global threshold. `patients` numbers each image's patient from 0."""
    if concept is None:
        charts, markers = global_charts(evaluator, patients, aim), global_markers(evaluator.thresholds.overall)
    elif concept in evaluator.evaluation_set.rows:
        charts = concept_charts(evaluator, concept, patients, aim)
        markers = ConceptCurves.of(evaluator.evaluation_set, concept).markers(evaluator.thresholds.level(concept))
    else:
        raise UserError("The run does not model this concept, so it has no curves. Label more of it, and train again.")
    return [replace(chart, marker=marker) for chart, marker in zip(charts, markers, strict=True)]
