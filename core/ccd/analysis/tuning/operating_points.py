"""An operating point for each concept: where its own F1 is best, as far as its positives can show that.

Each level is weighed by exp(the concept's F1 there, times its positives), and by a bell around the level that suggests
the concept about as often as it occurs. The weighted median is taken. With many positives the F1 decides, and with few
the bell. The bell is over ranks, so it needs no calibrated scores.
"""

import numpy as np

from ccd.domain.cross_fit import FOLDS, GLOBAL
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.threshold_evaluator import at_or_above
from ccd.domain.thresholds import LEVELS, NEVER, UNTUNED_LEVEL, Thresholds

FEWEST_POSITIVES_TO_TUNE = 5
# The bell's centre and deviation, in log(suggestions / positives), and the weight of one positive patient.
_CENTRE, _SPREAD, _SHARPNESS = 0.2, 0.5, 0.5
# A useless score has its best F1 when it is suggested everywhere, so that is ruled out.
_MOST_SUGGESTIONS_PER_POSITIVE, _MOST_FALSE_ALARM_RATE = 5, 0.5


def concept_curves(evaluation_set: EvaluationSet, row: int, folds: np.ndarray | None) -> np.ndarray:
    """Returns hits and suggestions at each level from 0 to NEVER, in shape (2, fits, levels).

    The first fit counts all images. If there are `folds`, each further fit leaves one out.
    """
    width, count = NEVER + 1, 1 if folds is None else FOLDS
    places = evaluation_set.levels[row] if folds is None else evaluation_set.levels[row] + width * folds
    positives, everything, unsure = (
        np.bincount(each, minlength=count * width).reshape(count, width)
        for each in (places[evaluation_set.positives(row)], places, places[evaluation_set.unsure_images(row)])
    )
    by_fold = at_or_above(np.stack([positives, everything - unsure]))
    total = by_fold.sum(axis=1, keepdims=True)
    return total if folds is None else np.concatenate([total, total - by_fold], axis=1)


def operating_points(
    evaluation_set: EvaluationSet, fixed: Thresholds, groups: np.ndarray, folds: np.ndarray | None = None
) -> dict[int, tuple[int, ...]]:
    """Returns a level for each fit of `concept_curves`, by concept and for GLOBAL. Those in `fixed` are left out.

    The global level is the operating point of all concepts pooled. A concept with too few positives follows it
    (level 0), unless that would suggest it far more often than it occurs.
    """
    own, lowest = {}, {}
    pooled = np.zeros((2, 1 if folds is None else 1 + FOLDS, NEVER + 1), np.int64)
    for concept, row in evaluation_set.rows.items():
        if concept not in fixed.rules:
            hits, suggestions = curves = concept_curves(evaluation_set, row, folds)
            pooled += curves
            has_enough = hits[:, 0] >= FEWEST_POSITIVES_TO_TUNE
            patients_per_positive = len(np.unique(groups[evaluation_set.positives(row)])) / max(hits[0, 0], 1)
            own[concept] = has_enough * (
                _best_levels(hits, suggestions, patients_per_positive) if any(has_enough) else 0
            )
            lowest[concept] = np.minimum((suggestions > 2 * hits[:, :1] + 1).sum(axis=1), LEVELS)
    overall = _best_levels(pooled[0], pooled[1], len(np.unique(groups)) / len(groups))
    overall[pooled[0, :, 0] == 0] = UNTUNED_LEVEL
    followed = fixed.overall if fixed.overall_is_users else overall
    levels = {at: np.where(own[at] > 0, own[at], lowest[at] * (lowest[at] > followed)) for at in own}
    if not fixed.overall_is_users:
        levels[GLOBAL] = overall
    return {key: tuple(each.tolist()) for key, each in levels.items() if each.any()}


def _best_levels(hits: np.ndarray, suggestions: np.ndarray, patients_per_positive: float) -> np.ndarray:
    """One level for each row of the curves."""
    positives, negatives = hits[:, :1], suggestions[:, :1] - hits[:, :1]
    ratios = np.log((suggestions + 0.5) / (positives + 0.5))
    widths = ratios[:, 1:NEVER] - ratios[:, 2:]
    hits, suggestions, ratios = hits[:, 1:NEVER], suggestions[:, 1:NEVER], ratios[:, 1:NEVER]
    is_allowed = (widths > 0) & (suggestions <= _MOST_SUGGESTIONS_PER_POSITIVE * positives)
    is_allowed &= suggestions - hits <= _MOST_FALSE_ALARM_RATE * negatives
    f1 = 2 * hits / np.maximum(suggestions + positives, 1)
    merit = _SHARPNESS * patients_per_positive * positives * f1 - np.square((ratios - _CENTRE) / _SPREAD) / 2
    merit = np.where(is_allowed, merit, -1e9)
    weights = np.cumsum(is_allowed * widths * np.exp(merit - merit.max(axis=1, keepdims=True)), axis=1)
    median = np.where(weights[:, -1] > 0, (weights < weights[:, -1:] / 2).sum(axis=1), LEVELS - 1)
    # Hits that cost no false alarm are taken, or a concept that is told apart perfectly would miss its weakest cases.
    false_alarms = suggestions - hits
    is_as_specific = false_alarms <= np.take_along_axis(false_alarms, median[:, None], axis=1)
    chosen = np.take_along_axis(suggestions, is_as_specific.argmax(axis=1)[:, None], axis=1)
    # Of the levels that suggest the same images, the middle one leaves a margin on both sides.
    return (suggestions > chosen).sum(axis=1) + ((suggestions == chosen).sum(axis=1) + 1) // 2
