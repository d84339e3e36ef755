"""Automatic tuning. Each method is repeated without each fold of the patients, and the thresholds record the result."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

import numpy as np

from ccd.analysis.tuning.operating_points import concept_curves, operating_points
from ccd.analysis.tuning.overall import best_level, median_level
from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.aim import Aim
from ccd.domain.cross_fit import CHALLENGE, FOLDS, GLOBAL, CrossFit, patient_folds
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.intervals import lower_end
from ccd.domain.threshold_evaluator import ThresholdEvaluator, f1_by_level
from ccd.domain.thresholds import LEVELS, NEVER, UNTUNED_LEVEL, Rule, Thresholds


class Method(StrEnum):
    GLOBAL = "global"
    MEDIAN = "median"
    PER_CONCEPT = "per-concept"
    OPERATING_POINTS = "operating-points"

    @classmethod
    def default_for(cls, aim: Aim) -> "Method":
        return cls.OPERATING_POINTS if aim is Aim.FINDINGS else cls.GLOBAL

    @classmethod
    def offered_for(cls, aim: Aim) -> list["Method"]:
        """The most thorough comes first."""
        return [cls.OPERATING_POINTS] if aim is Aim.FINDINGS else [cls.PER_CONCEPT, cls.GLOBAL, cls.MEDIAN]


@dataclass(frozen=True)
class Requirement:
    concept: int
    measure: Literal["sensitivity", "precision"]
    least: float


def quick_thresholds(evaluation_set: EvaluationSet, aim: Aim, groups: np.ndarray | None = None) -> Thresholds:
    """The aim's default tuning without the folds, for suggestions that are never judged. `groups` follow the images."""
    if aim is Aim.CHALLENGE:
        return Thresholds(best_level(f1_by_level(evaluation_set)))
    untuned = Thresholds(UNTUNED_LEVEL)
    levels = operating_points(evaluation_set, untuned, evaluation_set.images if groups is None else groups)
    return untuned.with_levels({key: level for key, (level,) in levels.items()})


def tune(
    evaluation_set: EvaluationSet, fixed: Thresholds, groups: np.ndarray, method: Method, progress: Progress
) -> Thresholds:
    """Leaves alone the rules of `fixed`, and its global threshold if a person set it. `groups` follow the images."""
    folds = patient_folds(groups)
    progress.begin("Tuning thresholds", FOLDS + 1)
    overall = _global_levels(evaluation_set, fixed, folds, method)
    levels = {} if fixed.overall_is_users else {GLOBAL: overall}
    if method is Method.OPERATING_POINTS:
        levels = operating_points(evaluation_set, fixed, groups, folds) | {CHALLENGE: overall}
    elif method is Method.PER_CONCEPT:
        levels |= _own_levels(evaluation_set, fixed, folds, overall, progress)
    return fixed.with_fit(CrossFit.of(method, levels, evaluation_set.images, folds))


def _global_levels(
    evaluation_set: EvaluationSet, fixed: Thresholds, folds: np.ndarray, method: Method
) -> tuple[int, ...]:
    """For the mean F1: on all images, and then without each fold."""
    if fixed.overall_is_users:
        return (fixed.overall,) * (1 + FOLDS)
    f1 = f1_by_level(evaluation_set, replace(fixed, overall=LEVELS))
    choose = median_level if method is Method.MEDIAN else best_level
    used = (folds != fold for fold in range(-1, FOLDS))
    return tuple(choose(f1[:, each]) if each.any() else UNTUNED_LEVEL for each in used)


def _own_levels(
    evaluation_set: EvaluationSet, fixed: Thresholds, folds: np.ndarray, overall: tuple[int, ...], progress: Progress
) -> dict[int, tuple[int, ...]]:
    """Concepts get levels of their own only if that helps held out. A fold has no say in whether it gets them."""
    from ccd.analysis.tuning.per_concept import ConceptSearch  # the window starts without scipy.special

    search = ConceptSearch(evaluation_set, fixed, folds, list(overall))
    plain = ThresholdEvaluator(evaluation_set, fixed).counts_by_global_level(np.array(overall)).f1()
    found, gains = [], np.zeros(1 + FOLDS)
    for at, level in enumerate(overall):
        levels, f1 = search.fit(level, without_fold=at - 1)
        found.append(np.where(levels == level, 0, levels))
        gains[at] = (f1 - plain[at])[folds == at - 1].sum()
        progress.advance()
    table = np.transpose(found) * (gains.sum() - gains > 1e-9)
    return {at: tuple(row) for at, row in zip(search.concepts.tolist(), table.tolist(), strict=True) if any(row)}


def meet_requirement(
    evaluation_set: EvaluationSet, current: Thresholds, groups: np.ndarray, wish: Requirement
) -> Thresholds:
    """The one-sided 95% bound must reach the requirement, not only the share seen. The threshold is then locked."""
    if wish.concept not in evaluation_set.rows:
        raise UserError("The run does not model this concept, so no threshold can help it. Label more, and train.")
    folds, row = patient_folds(groups), evaluation_set.rows[wish.concept]
    hits, suggestions = concept_curves(evaluation_set, row, folds)
    totals = np.stack([hits, (hits[:, :1] if wish.measure == "sensitivity" else suggestions) - hits], axis=-1)
    # One patient's positives are taken to stand or fall together.
    sizes = np.unique(groups[evaluation_set.positives(row)], return_counts=True)[1]
    totals = totals[:, 1:NEVER] * (sizes.sum() / max(sizes @ sizes, 1))
    bounds = lower_end(totals, totals[..., None] * np.eye(2), tail=0.05)
    if bounds[0].max() < wish.least:
        raise UserError(
            f"With {counted(int(hits[0, 0]), 'positive')}, no threshold shows a {wish.measure} above"
            f" {bounds[0].max():.1%} with 95% confidence. Ask for less, or label more images."
        )
    # A fold whose removal leaves too few positives gets what comes nearest.
    good = (np.flatnonzero(bound >= min(wish.least, bound.max())) + 1 for bound in bounds)
    levels = tuple(int(each[-1] if wish.measure == "sensitivity" else each[0]) for each in good)
    fit = CrossFit.of(wish.measure, {wish.concept: levels}, evaluation_set.images, folds)
    return current.with_rules({wish.concept: Rule(levels[0], locked=True)}).with_fit(fit)
