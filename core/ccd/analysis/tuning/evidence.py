"""What a person sees while choosing thresholds: a run's independent labels and scores, ready to follow a drag."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ccd.analysis.evaluation import Evaluation, evaluation_on
from ccd.analysis.judging import Judge
from ccd.analysis.tuning.curves import marked_charts
from ccd.base.errors import UserError
from ccd.domain.charts import Chart
from ccd.domain.confusion import Confusion
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.intervals import Estimate, Ratio
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.domain.threshold_evaluator import Change, ThresholdEvaluator
from ccd.domain.thresholds import Thresholds


@dataclass(frozen=True)
class SetSummary:
    """`evaluation` is held out. `change` is against the thresholds in use, as both stand."""

    name: str
    thresholds: Thresholds
    evaluation: Evaluation
    change: Change


@dataclass(frozen=True)
class Evidence:
    """Validation images, and `training` ones with out-of-fold scores. `patients` numbers each image's from 0.

    `accepted` counts the images that are left out because their labels were accepted from suggestions. Nothing here
    reads the database, so any thread may use it.
    """

    judge: Judge
    run: Run
    evaluator: ThresholdEvaluator
    patients: np.ndarray
    training: int
    accepted: int

    @classmethod
    def of(cls, judge: Judge, run: Run, with_training: bool = True) -> Self:
        splits, images = judge.project.images.splits, judge.tuning_images(run, judge.truth, with_training)
        accepted = replace(judge.truth, complete=judge.project.truth().complete & ~judge.truth.complete)
        left_out = len(judge.tuning_images(run, accepted, with_training))
        if not len(images):
            raise UserError(
                "Labels that were accepted from suggestions cannot judge a run. Confirm some images with them hidden."
                if left_out
                else "No fully labelled validation image can judge this run yet. Confirm some in Review."
            )
        evaluator = ThresholdEvaluator(EvaluationSet.of(run.scores, judge.truth, images), run.thresholds, run)
        patients = np.unique(judge.groups[images], return_inverse=True)[1]
        return cls(judge, run, evaluator, patients, int((splits[images] == Split.TRAIN).sum()), left_out)

    @property
    def images(self) -> np.ndarray:
        return self.evaluator.evaluation_set.images

    def confusion(self, concept: int) -> Confusion:
        """At the evaluator's thresholds as they stand."""
        cells = self.evaluator.evaluation_set
        row = cells.rows[concept]
        suggested = self.evaluator.suggested(concept)
        return Confusion.of_concept(suggested, cells.positives(row), cells.unsure_images(row), self.patients)

    def pooled_confusion(self) -> Confusion:
        """Of all concepts together, at the evaluator's thresholds as they stand."""
        hits, predicted, true = self.evaluator.counts
        cells = np.stack([hits, predicted - hits, true - hits, self._known - predicted - true + hits])
        table = np.stack([np.bincount(self.patients, each) for each in cells])
        return Confusion.of_sums(table.sum(axis=1)[None], (table @ table.T)[None])[0]

    @cached_property
    def _known(self) -> np.ndarray:
        """For each image, the number of modelled concepts that it is known to have or lack, and its other labels."""
        cells = self.evaluator.evaluation_set
        return len(cells.concepts) - cells.unsure.sum(axis=0) + cells.true_sizes - cells.present.sum(axis=0)

    def mean_f1(self) -> Estimate:
        """At the evaluator's thresholds as they stand."""
        return Ratio.of(self.patients, self.evaluator.counts.f1()).estimate()

    def charts(self, concept: int | None) -> list[Chart]:
        return marked_charts(self.evaluator, concept, self.patients, self.judge.aim)

    def held_out(self, thresholds: Thresholds) -> Evaluation:
        """Leaves the evaluator alone."""
        return evaluation_on(self.judge, replace(self.run, thresholds=thresholds), self.images)

    def compare_sets(self, sets: Mapping[str, Thresholds], in_use: Thresholds) -> list[SetSummary]:
        """Leaves the evaluator alone."""
        evaluator = ThresholdEvaluator(self.evaluator.evaluation_set, in_use, self.run)
        before, summaries = evaluator.counts, []
        for name, thresholds in sets.items():
            evaluator.move_to(thresholds)
            change = Change.between(before, evaluator.counts)
            summaries.append(SetSummary(name, thresholds, self.held_out(thresholds), change))
        return summaries
