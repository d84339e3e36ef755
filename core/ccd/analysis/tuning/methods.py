"""Automatic tuning. Each method is run again without each fold of the images, and judged on that fold."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

import numpy as np

from ccd.analysis.tuning.curves import ConceptCurves
from ccd.analysis.tuning.overall import FOLDS, best_level, median_level
from ccd.analysis.tuning.per_concept import ConceptSearch
from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.evaluation_set import EvaluationSet, evaluation_images
from ccd.domain.labels import Truth
from ccd.domain.metrics import Counts, lower_bound
from ccd.domain.runs import Run
from ccd.domain.threshold_evaluator import GRID, ThresholdEvaluator, at_or_above, f1_by_level
from ccd.domain.thresholds import LEVELS, NEVER, Rule, Thresholds, percent
from ccd.storage.project import Project


class Method(StrEnum):
    GLOBAL = "global"
    MEDIAN = "median"
    PER_CONCEPT = "per-concept"


@dataclass(frozen=True)
class Requirement:
    concept: int
    measure: Literal["sensitivity", "precision"]
    least: float


@dataclass(frozen=True)
class Proposal:
    """`f1` is on the images that it was tuned on, and `held_out_f1` is what to expect of others."""

    thresholds: Thresholds
    images: int
    f1: float
    held_out_f1: float
    remark: str

    def as_text(self) -> str:
        return (
            f"{self.remark} Overall F1 is {self.f1:.4f} on the {counted(self.images, 'image')} tuned on, and"
            f" {self.held_out_f1:.4f} held out."
        )


def evaluation_set_of(project: Project, run: Run, truth: Truth, with_training: bool) -> EvaluationSet:
    images = evaluation_images(run.scores, truth, project.images.splits, with_training and run.record.out_of_fold)
    if not len(images):
        raise UserError("No fully labelled validation image can judge this run yet. Confirm some in Review.")
    return EvaluationSet.of(run.scores, truth, images)


def propose(
    project: Project, run: Run, goal: Method | Requirement, progress: Progress, with_training: bool = True
) -> Proposal:
    progress.begin("Reading scores")
    evaluation_set = evaluation_set_of(project, run, project.truth(), with_training)
    groups = project.groups()[evaluation_set.images]
    if isinstance(goal, Requirement):
        return meet_requirement(evaluation_set, run.thresholds, groups, goal)
    return tune(evaluation_set, run.thresholds, groups, goal, progress)


def _folds(groups: np.ndarray) -> np.ndarray:
    distinct, numbers = np.unique(groups, return_inverse=True)
    if len(distinct) < FOLDS:
        raise UserError(f"Tuning needs labelled images of at least {FOLDS} patients, to hold some out. Label more.")
    return (np.random.default_rng(0).permutation(len(distinct)) % FOLDS)[numbers]


def tune(
    evaluation_set: EvaluationSet, current: Thresholds, groups: np.ndarray, method: Method, progress: Progress
) -> Proposal:
    """Concepts that are locked or switched off stay as they are."""
    folds, count = _folds(groups), len(evaluation_set.images)
    progress.begin("Tuning", FOLDS + 1)
    f1 = f1_by_level(evaluation_set, current.only_fixed(LEVELS))
    choose = median_level if method is Method.MEDIAN else best_level
    overall, in_folds = choose(f1), [choose(f1[:, folds != fold]) for fold in range(FOLDS)]
    held_out = float(f1[np.searchsorted(GRID, in_folds)[folds], np.arange(count)].mean())
    tuned = float(f1[np.searchsorted(GRID, overall)].mean())
    plain = Proposal(
        current.only_fixed(overall), count, tuned, held_out, f"The global threshold is {percent(overall)}."
    )
    if method is not Method.PER_CONCEPT:
        return plain

    search, total = ConceptSearch(evaluation_set, plain.thresholds, folds, [overall, *in_folds]), 0.0
    for fold, level in enumerate(in_folds):
        total += search.fit(level, without_fold=fold)[1][folds == fold].sum()
        progress.advance()
    levels, each_f1 = search.fit(overall)
    own = {int(c): Rule(int(at), tuned=True) for c, at in zip(search.concepts, levels, strict=True) if at != overall}
    if not own or total / count <= held_out + 1e-9:
        return replace(plain, remark=f"Thresholds of their own did not help the concepts held out. {plain.remark}")
    remark = (
        f"Own thresholds help {counted(len(own), 'concept')}. The global one is {percent(overall)}, and alone"
        f" reaches {held_out:.4f} held out."
    )
    return Proposal(plain.thresholds.with_rules(own), count, float(each_f1.mean()), float(total / count), remark)


def meet_requirement(
    evaluation_set: EvaluationSet, current: Thresholds, groups: np.ndarray, wish: Requirement
) -> Proposal:
    """The 95% lower bound must reach the wish, not only the share seen. The threshold is then locked."""
    concept, folds = wish.concept, _folds(groups)
    if concept not in evaluation_set.rows:
        raise UserError("The run does not model this concept, so no threshold can help it. Label more, and train.")
    row = evaluation_set.rows[concept]
    levels, is_positive = evaluation_set.levels[row], np.isin(np.arange(len(folds)), evaluation_set.positives(row))

    def bounds(curves: ConceptCurves) -> np.ndarray:
        trials = curves.hits[0] if wish.measure == "sensitivity" else curves.hits + curves.false_alarms
        return lower_bound(curves.hits, trials)[1:NEVER]

    def choose(bound: np.ndarray) -> int:
        """Failing the wish, what comes nearest."""
        good = np.flatnonzero(bound >= min(wish.least, bound.max())) + 1
        return int(good[-1] if wish.measure == "sensitivity" else good[0])

    def curves_without(fold: int) -> ConceptCurves:
        sides = (levels[(folds != fold) & side] for side in (is_positive, ~is_positive))
        return ConceptCurves(*(at_or_above(np.bincount(side, minlength=NEVER + 1)) for side in sides))

    bound = bounds(ConceptCurves.of(evaluation_set, concept))
    if bound.max() < wish.least:
        raise UserError(
            f"With {counted(int(is_positive.sum()), 'positive')}, no threshold shows a {wish.measure} above"
            f" {bound.max():.1%} with 95% confidence. Ask for less, or label more images."
        )
    level, in_folds = choose(bound), np.array([choose(bounds(curves_without(fold))) for fold in range(FOLDS)])
    evaluator = ThresholdEvaluator(evaluation_set, current.with_rules({concept: Rule(off=True)}))
    suggested, (hits, predicted, true) = levels >= in_folds[folds], evaluator.counts
    held_out = Counts(hits + (suggested & is_positive), predicted + suggested, true).f1().mean()
    share = (suggested & is_positive).sum() / max(
        (is_positive if wish.measure == "sensitivity" else suggested).sum(), 1
    )
    evaluator.move_to(current.with_rules({concept: Rule(level, locked=True)}))
    remark = (
        f"Locked at {percent(level)}, its {wish.measure} is at least {bound[level - 1]:.1%} with 95% confidence, and"
        f" was {share:.1%} held out."
    )
    return Proposal(evaluator.thresholds, len(folds), evaluator.f1, float(held_out), remark)
