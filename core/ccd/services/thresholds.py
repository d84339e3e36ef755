"""Choosing a run's thresholds: for a new run, on request, and for a submission."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ccd.analysis.evaluation import Evaluation, evaluation_on, measure_run
from ccd.analysis.judging import Judge
from ccd.analysis.tuning.methods import Method, Requirement, meet_requirement, tune
from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.aim import AIM_SETTING, Aim, aim_of
from ccd.domain.cross_fit import FOLDS
from ccd.domain.evaluation_set import EvaluationSet, within_limits
from ccd.domain.labels import Truth
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.domain.thresholds import UNTUNED_LEVEL, ThresholdEdit, Thresholds, carry_over, level_of
from ccd.storage.project import Project
from ccd.storage.runs import IN_USE
from ccd.storage.transactions import transaction

# With fewer, the labels that were accepted from suggestions are tuned on too, though they still judge nothing.
_FEWEST_INDEPENDENT = 200
# With this many out-of-fold training images, a new run is tuned on them alone and the validation split stays untouched.
_ENOUGH_TRAINING = 100


class TooFewLabelsError(UserError):
    """There is nothing to tune on yet."""


@dataclass(frozen=True)
class Proposal:
    """`f1` is the mean F1 on the `images` that were tuned on, which flatters.

    `held_out` is what to expect of other images; None if all labels were accepted from suggestions. `accepted` counts
    the images tuned on that have such labels, and `replaced` the thresholds that people had set and that change.
    """

    thresholds: Thresholds
    goal: Method | Requirement
    aim: Aim
    images: int
    f1: float
    held_out: Evaluation | None
    accepted: int
    replaced: int


def initial_thresholds(project: Project, run: Run, progress: Progress) -> Thresholds:
    """For a new run that is not registered yet: by its recipe's `threshold` and the aim, keeping what people set."""
    rule, fixed = run.record.recipe.get("threshold", "best"), _carried_over(project, run, progress)
    if not isinstance(rule, str):
        return fixed if fixed.overall_is_users else replace(fixed, overall=level_of(rule))
    judge = Judge(project)
    method = Method.MEDIAN if rule == "median" and judge.aim is Aim.CHALLENGE else Method.default_for(judge.aim)
    truth, images = _tuning_labels(judge, run, with_training=method is not Method.MEDIAN)
    training = images[project.images.in_split(Split.TRAIN)[images]]
    if len(training) >= max(_ENOUGH_TRAINING, len(images) / 2):
        images = training
    elif not len(images):  # scores of images that a detector has learnt are too good, but better than nothing
        scored = run.scores.images
        images = within_limits(scored[(truth.complete & ~project.images.in_split(Split.TEST))[scored]], run.scores)
    if not len(images):
        return fixed
    return tune(EvaluationSet.of(run.scores, truth, images), fixed, judge.groups[images], method, progress)


def for_challenge(run: Run) -> Run:
    """The run as ImageCLEF formats use it: with the challenge's thresholds, except those that people set."""
    return replace(run, thresholds=run.thresholds.for_challenge())


def lacks_operating_points(run: Run, aim: Aim) -> bool:
    """Whether the aim is findings while the run has one global threshold that no person chose, as older runs do."""
    thresholds = run.thresholds
    has_own = thresholds.overall_is_users or any(rule.level for rule in thresholds.rules.values())
    return aim is Aim.FINDINGS and thresholds.challenge_level is None and not has_own


def propose(
    project: Project, run: Run, goal: Method | Requirement | Aim | None, progress: Progress, with_training: bool = True
) -> Proposal:
    """Changes nothing. None stands for the default method of the project's aim.

    A method replaces all thresholds that are not locked or off. An aim tunes by its default method, and keeps every
    threshold that a person set.
    """
    progress.begin("Reading scores")
    judge, current = Judge(project, goal if isinstance(goal, Aim) else None), run.thresholds
    fixed = current.only_users() if isinstance(goal, Aim) else current.only_fixed()
    if goal is None or isinstance(goal, Aim) or (goal is Method.PER_CONCEPT and judge.aim is Aim.FINDINGS):
        goal = Method.default_for(judge.aim)
    truth, images = _tuning_labels(judge, run, with_training)
    if not len(images):
        raise TooFewLabelsError("No fully labelled validation image can judge this run yet. Confirm some in Review.")
    if len(np.unique(groups := judge.groups[images])) < FOLDS:
        raise TooFewLabelsError(
            f"Tuning needs labelled images of at least {FOLDS} patients, to hold some out. Label more."
        )
    evaluation_set = EvaluationSet.of(run.scores, truth, images)
    if isinstance(goal, Requirement):
        thresholds = meet_requirement(evaluation_set, current, groups, goal)
    else:
        thresholds = tune(evaluation_set, fixed, groups, goal, progress)
    tuned, judging = replace(run, thresholds=thresholds), images[judge.truth.complete[images]]
    replaced = sum(rule.is_users and thresholds.level(at) != current.level(at) for at, rule in current.rules.items())
    return Proposal(
        thresholds,
        goal,
        judge.aim,
        len(images),
        measure_run(for_challenge(tuned) if judge.is_for_challenge(run) else tuned, truth, images).f1,
        evaluation_on(judge, tuned, judging) if len(judging) else None,
        len(images) - len(judging),
        replaced + (current.overall_is_users and current.overall != thresholds.overall),
    )


def retune_for(project: Project, run: Run, aim: Aim, progress: Progress) -> ThresholdEdit:
    """The edit that changes the aim and retunes for it. With too few labels, it changes the aim alone."""
    try:
        after = propose(project, run, aim, progress).thresholds
    except TooFewLabelsError:
        after = run.thresholds
    return ThresholdEdit(run.record.run, run.thresholds, after, aims=(aim_of(project), aim))


def store_aim(project: Project, aim: Aim) -> None:
    """For later runs and reports. Stored thresholds stay as they are."""
    with transaction(project.database):
        project.settings.update(**{AIM_SETTING: aim})


def store_edit(project: Project, edit: ThresholdEdit) -> None:
    """Stores its thresholds and its aim, if it has one, as one transaction."""
    with transaction(project.database):
        project.runs.store_thresholds(edit.run, edit.after)
        if edit.aims:
            store_aim(project, edit.aims[1])


def _tuning_labels(judge: Judge, run: Run, with_training: bool) -> tuple[Truth, np.ndarray]:
    """The labels to tune on, and the images that have them."""
    if len(images := judge.tuning_images(run, judge.truth, with_training)) >= _FEWEST_INDEPENDENT:
        return judge.truth, images
    truth = judge.project.truth()
    return truth, judge.tuning_images(run, truth, with_training)


def _carried_over(project: Project, run: Run, progress: Progress) -> Thresholds:
    recipe, current = run.record.recipe, project.runs.current
    alike = [record.run for record in project.runs.records() if _scale_of(record.recipe) == _scale_of(recipe)]
    is_retrained = bool(alike) and "features" in recipe
    if (source := alike[-1] if is_retrained and current not in alike else current) is None:
        return Thresholds(UNTUNED_LEVEL)
    earlier = project.runs.threshold_sets(source)[IN_USE]
    off = sum(rule.off for rule in earlier.rules.values())
    users = len(earlier.only_users().rules) - off + earlier.overall_is_users
    tuned = sum(not rule.is_users for rule in earlier.rules.values())
    words = []
    if users and is_retrained:
        words.append(f"Carried over {counted(users, 'threshold')} that you had set on run {source}.")
    elif users:
        words.append(
            f"Left {counted(users, 'threshold')} of yours with run {source}: this detector scores differently."
        )
    if off:
        words.append(f"Kept {counted(off, 'concept')} switched off.")
    if tuned and aim_of(project) is Aim.CHALLENGE:
        words.append(f"Left {counted(tuned, 'tuned threshold')} with run {source}; tune again for this one.")
    if words:
        progress.notice(" ".join(words))
    carried = carry_over(earlier, is_retrained)
    return carried if carried.overall_is_users else replace(carried, overall=UNTUNED_LEVEL)


def _scale_of(settings: Any) -> Any:
    """A recipe without what varies from one training to the next and leaves the meaning of a score alone."""
    if isinstance(settings, dict):
        return {key: _scale_of(value) for key, value in settings.items() if key not in ("seed", "epochs", "threshold")}
    return list(map(_scale_of, settings)) if isinstance(settings, list) else settings
