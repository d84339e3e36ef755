"""A run's metrics on a split of its project."""

from dataclasses import asdict, dataclass

import numpy as np

from ccd.analysis.judging import Judge, Outcome
from ccd.base.errors import UserError
from ccd.domain.aim import Aim
from ccd.domain.confusion import Confusion
from ccd.domain.evaluation_set import concept_rankings
from ccd.domain.intervals import Estimate, Ratio, auc_intervals, independent_shares
from ccd.domain.labels import Truth
from ccd.domain.metrics import Counts, Metrics, best_constant_f1, summarise
from ccd.domain.runs import Run, RunRecord
from ccd.domain.splits import Split
from ccd.storage.project import Project

_UNKNOWN = Estimate(None)


@dataclass(frozen=True)
class ConceptResult:
    """`threshold` is None for a concept that is switched off or not modelled."""

    title: str
    threshold: float | None
    confusion: Confusion
    auc: Estimate = _UNKNOWN
    ap: Estimate = _UNKNOWN


@dataclass(frozen=True)
class Evaluation(Metrics):
    """Held-out figures. Those of `Metrics` are of the usual export, and the rest of the suggestions in Review.

    The two differ only where thresholds were tuned for findings and the export is an ImageCLEF submission. Macro
    figures are means over the concepts that some image has. Baselines are what the best constant answer scores.
    """

    run: str
    aim: Aim
    patients: int
    is_cross_fitted: bool
    chose_on_these: bool
    """The run, or a member of it, picked its epoch or its concepts on validation images, and some count here."""
    interval: tuple[float, float]
    baseline_f1: float
    share_found: Estimate
    """The mean recall, without the images where both lists are empty, which `recall` scores as 1."""
    share_right: Estimate
    """The mean precision, likewise."""
    macro_f1: float | None
    macro_f1_interval: tuple[float, float]
    baseline_macro_f1: float | None
    per_concept: dict[str, ConceptResult]
    """By code, with the commonest first."""
    macro_auc: float | None = None
    macro_ap: float | None = None

    @property
    def headline(self) -> Estimate:
        """The figure that ranks runs under the aim."""
        if self.aim is Aim.CHALLENGE:
            return Estimate(self.f1, *self.interval)
        return Estimate(self.macro_f1, *self.macro_f1_interval)

    @property
    def baseline(self) -> float | None:
        """Of the headline figure."""
        return self.baseline_f1 if self.aim is Aim.CHALLENGE else self.baseline_macro_f1


def evaluate(project: Project, run: Run, split: Split = Split.VALID) -> Evaluation:
    judge = Judge(project)
    if not len(images := judge.images([run], split)):
        raise UserError(_why_none_can_judge(judge, run, split))
    return evaluation_on(judge, run, images, with_rankings=True)


def validation_result(project: Project, run: Run) -> Evaluation | None:
    """Without AUC and average precision, which take longest. None if no validation image can judge the run."""
    judge = Judge(project)
    return evaluation_on(judge, run, images) if len(images := judge.images([run])) else None


def validation_f1(judge: Judge, run: Run) -> float | None:
    return float(judge.outcome(run, images).counts.f1().mean()) if len(images := judge.images([run])) else None


def chose_on_validation(record: RunRecord) -> bool:
    """Whether validation images picked its epoch, or its concepts by their AUC. An ensemble notes its members'."""
    has_choice = sum(epoch.get("f1") is not None for epoch in record.epochs) > 1
    return has_choice or any(record.details.get(key) for key in ("switched_off", "chose_on_validation"))


def measure_run(run: Run, truth: Truth, images: np.ndarray) -> Metrics:
    """At the thresholds as they stand, so only for images that nothing was fitted on."""
    width = truth.present.shape[1]
    return summarise(Counts.of_matrix(run.suggestions(images, width), truth.of(images)), width)


def _shares_found_and_right(counts: Counts, patients: np.ndarray) -> tuple[Estimate, Estimate]:
    """The means of recall and precision over the images with any label or suggestion."""
    counts_at_all = counts.predicted + counts.true > 0
    found, right = (
        Ratio.of(patients, each * counts_at_all, counts_at_all) for each in (counts.recall(), counts.precision())
    )
    return found.estimate(), right.estimate()


def evaluation_on(judge: Judge, run: Run, images: np.ndarray, with_rankings: bool = False) -> Evaluation:
    """On at least one of the images that can judge the run."""
    outcome, concepts = judge.outcome(run, images), judge.project.concepts
    positives = outcome.truth.present.sum(axis=0)
    listed = np.union1d(run.scores.concepts, np.flatnonzero(positives))
    listed = listed[[concepts[at].merged_into is None for at in listed.tolist()]]
    listed = listed[np.argsort(-positives[listed], kind="stable")]
    cutoffs = dict(zip(run.scores.concepts.tolist(), run.thresholds.cutoffs(run.scores.concepts).tolist(), strict=True))
    rankings = _rankings(judge, run, outcome) if with_rankings else {}
    results = {}
    for at, confusion in zip(listed.tolist(), outcome.by_patient.confusions(listed), strict=True):
        threshold = round(cutoffs[at], 3) if cutoffs.get(at, 2) <= 1 else None
        results[concepts[at].code] = ConceptResult(concepts[at].title, threshold, confusion, *rankings.get(at, ()))
    tables = [result.confusion for result in results.values() if result.confusion.positives]
    found, right = _shares_found_and_right(outcome.counts, outcome.patients)
    macro_f1 = outcome.headline(Aim.FINDINGS).estimate()
    return Evaluation(
        **asdict(summarise(outcome.counts, len(concepts))),
        run=run.record.run,
        aim=judge.aim,
        patients=int(outcome.patients.max()) + 1,
        is_cross_fitted=outcome.is_cross_fitted,
        chose_on_these=chose_on_validation(run.record)
        and bool(judge.project.images.in_split(Split.VALID)[images].any()),
        interval=outcome.headline(Aim.CHALLENGE).estimate().interval,
        baseline_f1=best_constant_f1(outcome.truth),
        share_found=found,
        share_right=right,
        macro_f1=macro_f1.value,
        macro_f1_interval=macro_f1.interval,
        baseline_macro_f1=_mean([2 * each.positives / (2 * each.positives + each.negatives) for each in tables]),
        per_concept=results,
        macro_auc=_mean([each.auc.value for each in results.values()]),
        macro_ap=_mean([each.ap.value for each in results.values()]),
    )


def _rankings(judge: Judge, run: Run, outcome: Outcome) -> dict[int, tuple[Estimate, Estimate]]:
    """Each modelled concept's AUC and average precision. The latter's interval is binomial, over positive patients."""
    auc, ap = concept_rankings(run.scores, judge.truth, outcome.images)
    positives, negatives = (each[run.scores.concepts] for each in outcome.by_patient.patients_by_label())
    auc_ends = auc_intervals(auc, positives, negatives)
    ap_ends = independent_shares(ap * positives, (1 - ap) * positives)[:, 1:]
    return {
        concept: (Estimate.of(auc[at], *auc_ends[at]), Estimate.of(ap[at], *ap_ends[at]))
        for at, concept in enumerate(run.scores.concepts.tolist())
    }


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _why_none_can_judge(judge: Judge, run: Run, split: Split) -> str:
    name, labelled = run.record.run, judge.project.truth().complete & judge.project.images.in_split(split)
    if not labelled.any():
        return f"No image of the {split} split is fully labelled. Choose another split, or confirm some."
    if not labelled[run.scores.images].any():
        return f"Run {name} has no scores for the labelled images of the {split} split. Train again."
    if split is Split.TRAIN and not run.record.out_of_fold:
        return (
            f"Run {name} has learnt the training images, or may have, so figures on them would be too good."
            " Use --split valid."
        )
    if not len(judge.scores_of(run).to_judge(labelled)):
        return (
            f"Run {name} has learnt every labelled image of the {split} split, or its patient. Label other patients,"
            " or import a split column that keeps each patient on one side."
        )
    return (
        f"The labels of the {split} split were all accepted from suggestions, so they cannot judge a run. Confirm some"
        " images with suggestions hidden."
    )
