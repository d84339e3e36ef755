"""Cross-fitting thresholds that no recorded method made: those dragged by hand, and those stored in format 1.

A person cannot be asked to choose again without each fold. But a level that beats all others within some distance, on
the very images that judge it, may have been picked for that. So each fold gets the best level within that distance on
the other folds. A level that is nothing special on these images is judged as it stands.
"""

from dataclasses import replace

import numpy as np

from ccd.analysis.tuning.methods import Method, tune
from ccd.analysis.tuning.operating_points import concept_curves
from ccd.base.progress import Progress
from ccd.domain.aim import Aim
from ccd.domain.cross_fit import FOLDS, GLOBAL, CrossFit, patient_folds
from ccd.domain.evaluation_set import EvaluationSet, within_limits
from ccd.domain.labels import Truth
from ccd.domain.runs import Run
from ccd.domain.threshold_evaluator import GRID, ThresholdEvaluator, at_or_above
from ccd.domain.thresholds import NEVER, Thresholds


def with_folds_for_all(run: Run, truth: Truth, images: np.ndarray, groups: np.ndarray, aim: Aim) -> Thresholds:
    """The run's thresholds, with a fit on these images for each level that was picked by eye.

    `groups` has an entry for every image of the project.
    """
    thresholds = run.thresholds
    if not (keys := _picked_by_eye(run)):
        return thresholds
    images = within_limits(images, run.scores)
    evaluation_set, folds = EvaluationSet.of(run.scores, truth, images), patient_folds(groups[images])
    levels: dict[int, tuple[int, ...]] = {}
    if thresholds.is_unrecorded and not all(thresholds.rule(key).is_users for key in keys):
        fixed = thresholds.only_users()
        repeated = tune(evaluation_set, fixed, groups[images], Method.PER_CONCEPT, Progress()).fits[-1].levels
        for key in repeated.keys() | (thresholds.rules.keys() - fixed.rules.keys()):
            levels[key] = thresholds.own_level(key), *repeated.get(key, (0,) * (1 + FOLDS))[1:]
    keys -= levels.keys()
    # Row 0 counts all images, and each further row leaves out a fold.
    used = (folds != np.arange(-1, FOLDS)[:, None]).astype(float)
    evaluator = ThresholdEvaluator(evaluation_set, thresholds) if GLOBAL in keys or aim is Aim.CHALLENGE else None
    for key in keys:
        level, candidates = thresholds.own_level(key), np.arange(1, NEVER)
        if evaluator and key == GLOBAL:
            candidates = np.union1d(GRID, [level])
            curves = used @ evaluator.counts_by_global_level(candidates).f1().T
        elif evaluator and aim is Aim.CHALLENGE:
            gain, reached = evaluator.gains_of(key)[1], evaluation_set.levels[evaluation_set.rows[key]]
            curves = at_or_above(np.array([np.bincount(reached, gain * each, NEVER) for each in used]))[:, 1:]
        else:
            hits, suggestions = concept_curves(evaluation_set, evaluation_set.rows[key], folds)
            curves = (hits / np.maximum(suggestions + hits[:, :1], 1))[:, 1:NEVER]
        levels[key] = _picked_again(level, candidates, curves)
    return replace(thresholds, fits=(*thresholds.fits, CrossFit.of("by eye", levels, images, folds)))


def _picked_by_eye(run: Run) -> set[int]:
    thresholds = run.thresholds
    keys = thresholds.by_eye.intersection([GLOBAL, *run.scores.concepts.tolist()])
    keys = keys.difference(*(thresholds.standing_levels(fit) for fit in thresholds.fits))
    if "applied_from" in run.record.details:  # what people have not set here was tuned on another project's images
        keys = frozenset(key for key in keys if thresholds.rule(key).is_users)
    was_given = "applied_from" in run.record.details or not isinstance(run.record.recipe.get("threshold", ""), str)
    if was_given and not thresholds.overall_is_users:
        keys -= {GLOBAL}
    return {key for key in keys if thresholds.own_level(key) and not thresholds.rule(key).off}


def _picked_again(level: int, candidates: np.ndarray, curves: np.ndarray) -> tuple[int, ...]:
    """`curves` has shape (1 + FOLDS, candidates). Of equally good levels, the nearest is taken."""
    order = np.argsort(np.abs(candidates - level), kind="stable")
    candidates, curves = candidates[order], np.round(curves[:, order], 9)
    reach = np.append(curves[0] > curves[0, 0], True).argmax()
    return tuple(candidates[curves[:, :reach].argmax(axis=1)].tolist())
