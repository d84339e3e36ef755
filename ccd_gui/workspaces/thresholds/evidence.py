"""All that the workspace reads of a project, gathered off the window's thread."""

from dataclasses import dataclass

import numpy as np

from ccd.analysis.tuning.methods import evaluation_set_of
from ccd.base.errors import UserError
from ccd.base.text import counted
from ccd.domain.concepts import ConceptSearch
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.domain.threshold_evaluator import ThresholdEvaluator
from ccd.storage.project import Project


@dataclass(frozen=True)
class Evidence:
    """`positives` and the two rows of `quality` (AUC, average precision) are by concept, modelled or not."""

    evaluator: ThresholdEvaluator
    positives: np.ndarray
    quality: np.ndarray
    search: ConceptSearch
    basis: str


def gather(project: Project, run: Run, with_training: bool) -> Evidence | str:
    """Or why there is none."""
    truth = project.truth()
    try:
        evaluation_set = evaluation_set_of(project, run, truth, with_training)
    except UserError as error:
        return str(error)
    positives, quality = truth.present[evaluation_set.images].sum(axis=0), np.full((2, len(project.concepts)), np.nan)
    quality[:, evaluation_set.concepts] = evaluation_set.ranking_quality(run.scores)
    training = int((project.images.splits[evaluation_set.images] == Split.TRAIN).sum())
    count = len(evaluation_set.images)
    basis = f"Counted on {counted(count, 'fully labelled image')}: {count - training:,} validation"
    basis += f" and {training:,} training, scored out-of-fold." if training else "."
    search = ConceptSearch(project.concepts, positives.tolist())
    return Evidence(ThresholdEvaluator(evaluation_set, run.thresholds), positives, quality, search, basis)
