"""The images, labels and suggestions that every reported figure rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.sparse import csr_array, vstack

from ccd.analysis.tuning.by_eye import with_folds_for_all
from ccd.domain.aim import Aim, aim_of
from ccd.domain.concepts import is_cui
from ccd.domain.confusion import PatientCounts
from ccd.domain.evaluation_set import evaluation_images
from ccd.domain.groups import same_patients
from ccd.domain.intervals import Ratio
from ccd.domain.labels import Truth
from ccd.domain.metrics import Counts
from ccd.domain.runs import Run
from ccd.domain.scores import Scores
from ccd.domain.splits import Split
from ccd.domain.thresholds import Thresholds
from ccd.storage.project import Project

_TOLERATED_COPIES = 0.05


@dataclass(frozen=True)
class Outcome:
    """A run's suggestions, each made with thresholds that the image's patient had no part in.

    Matrices are `images` × the project's concepts. `suggested` is what Review shows, and `submitted` what an export
    holds by default. `patients` numbers each image's patient from 0.
    """

    images: np.ndarray
    patients: np.ndarray
    truth: Truth
    suggested: csr_array
    submitted: csr_array
    is_cross_fitted: bool

    @cached_property
    def counts(self) -> Counts:
        """Of the submission. Concepts that the detector does not model still count in the truth."""
        return Counts.of_matrix(self.submitted, self.truth)

    @cached_property
    def by_patient(self) -> PatientCounts:
        return PatientCounts.of(self.suggested, self.truth, self.patients)

    def headline(self, aim: Aim) -> Ratio:
        """The figure that ranks runs: the mean F1 over images for the challenge, and over concepts for findings."""
        return Ratio.of(self.patients, self.counts.f1()) if aim is Aim.CHALLENGE else self.by_patient.macro_f1()


def predicts_cuis(project: Project, run: Run) -> bool:
    return all(is_cui(project.concepts[concept].code) for concept in run.scores.concepts if concept not in run.retired)


def submits_to_challenge(project: Project, run: Run) -> bool:
    """Whether the run's export is an ImageCLEF submission unless another format is asked for."""
    return predicts_cuis(project, run) and bool(project.images.in_split(Split.TEST).any())


def trained_images(project: Project, run: Run) -> np.ndarray:
    """A run of format 1 does not list them, so the labelled training images stand in."""
    if run.scores.groups is not None or not run.record.training_images:
        return run.scores.trained
    labelled = project.images.in_split(Split.TRAIN) & project.truth().says_anything()
    return np.union1d(run.scores.learnt, run.scores.images[labelled[run.scores.images]])


class Judge:
    """Reads the project's labels once, to judge any number of runs. Labels accepted from suggestions do not count."""

    def __init__(self, project: Project, aim: Aim | None = None) -> None:
        self.project = project
        self.truth = project.independent_truth()
        self.groups = project.groups()
        self.aim = aim or aim_of(project)

    def images(self, runs: Sequence[Run], split: Split = Split.VALID) -> np.ndarray:
        """The fully labelled images of the split that all these runs have scored, and that none has learnt."""
        mask = self.truth.complete & self.project.images.in_split(split)
        masks = (mask & (run.record.out_of_fold or split is not Split.TRAIN) for run in runs)
        return reduce(np.intersect1d, map(Scores.to_judge, map(self.scores_of, runs), masks))

    def scores_of(self, run: Run) -> Scores:
        """Its `learnt` images include the held-out ones of its training patients, whenever those became known."""
        scores = run.scores.regrouped(self.groups)
        return replace(scores, learnt=np.union1d(scores.learnt, leaked)) if len(leaked := self.leaked(run)) else scores

    def leaked(self, run: Run) -> np.ndarray:
        """The validation and test images that share a patient with the run's training images, or repeat one of them.

        A public set often has a few copies across its splits. Those stay, so that figures equal the organisers'.
        """
        trained, images = trained_images(self.project, run), self.project.images
        is_held_out = ~images.in_split(Split.TRAIN)
        is_related = same_patients(trained, self.groups) & is_held_out
        if not is_related.any():
            return np.array([], np.int64)
        is_leaked = same_patients(trained, self._patients) & is_held_out
        for in_split in map(images.in_split, (Split.VALID, Split.TEST)):
            if (is_related & in_split).sum() > _TOLERATED_COPIES * in_split.sum():
                is_leaked |= is_related & in_split
        return np.flatnonzero(is_leaked)

    @cached_property
    def _patients(self) -> np.ndarray:
        return self.project.groups(by_content=False)

    def tuning_images(self, run: Run, truth: Truth, with_training: bool) -> np.ndarray:
        """Those that are fully labelled in `truth`: of the validation split, and of training if out-of-fold."""
        with_training = with_training and run.record.out_of_fold
        return evaluation_images(self.scores_of(run), truth, self.project.images.splits, with_training)

    def is_for_challenge(self, run: Run) -> bool:
        """Whether the mean F1 over images is taken at the challenge's thresholds."""
        return self.aim is Aim.CHALLENGE or submits_to_challenge(self.project, run)

    def outcome(self, run: Run, images: np.ndarray) -> Outcome:
        """On at least one image."""
        in_view = images[~self.project.images.in_split(Split.TEST)[images]]
        thresholds = run.thresholds
        if len(in_view):
            thresholds = with_folds_for_all(run, self.truth, in_view, self.groups, self.aim)
        choices = np.array([fit.choices(images, self.groups) for fit in thresholds.fits]).reshape(-1, len(images))
        combinations, kinds = np.unique(choices.T, axis=0, return_inverse=True)
        held_out = [thresholds.held_out(each) for each in combinations.tolist()]
        suggested = submitted = self._suggestions(run, held_out, images, kinds)
        if thresholds.challenge_level is not None and self.is_for_challenge(run):
            submitted = self._suggestions(run, [each.for_challenge() for each in held_out], images, kinds)
        is_cross_fitted = any(
            each != thresholds or each.challenge_level != thresholds.challenge_level for each in held_out
        )
        patients = np.unique(self.groups[images], return_inverse=True)[1]
        return Outcome(images, patients, self.truth.of(images), suggested, submitted, is_cross_fitted)

    def _suggestions(self, run: Run, sets: list[Thresholds], images: np.ndarray, kinds: np.ndarray) -> csr_array:
        """Each image's, under the set of thresholds that `kinds` names for it."""
        width = self.truth.present.shape[1]
        parts = [replace(run, thresholds=each).suggestions(images[kinds == at], width) for at, each in enumerate(sets)]
        return vstack(parts, format="csr")[np.argsort(np.argsort(kinds, kind="stable"))]
