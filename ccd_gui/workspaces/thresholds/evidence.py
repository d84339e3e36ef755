"""All that the workspace reads of a project, gathered off the window's thread."""

from dataclasses import dataclass

import numpy as np

from ccd.analysis.evaluation import Evaluation
from ccd.analysis.judging import Judge
from ccd.analysis.tuning.evidence import Evidence
from ccd.base.errors import UserError
from ccd.domain.concepts import ConceptSearch
from ccd.domain.evaluation_set import concept_rankings
from ccd.domain.runs import Run
from ccd.storage.project import Project


@dataclass(frozen=True)
class Gathered:
    """`positives` and the two rows of `quality` (AUC, average precision) are by concept, modelled or not."""

    evidence: Evidence
    held_out: Evaluation
    positives: np.ndarray
    quality: np.ndarray
    search: ConceptSearch


def gather(project: Project, run: Run, with_training: bool) -> Gathered | str:
    """Or why there is nothing to show."""
    judge = Judge(project)
    try:
        evidence = Evidence.of(judge, run, with_training)
    except UserError as error:
        return str(error)
    positives = judge.truth.present[evidence.images].sum(axis=0)
    quality = np.full((2, len(positives)), np.nan)
    quality[:, run.scores.concepts] = concept_rankings(run.scores, judge.truth, evidence.images)
    search = ConceptSearch(project.concepts[: len(positives)], positives.tolist())
    return Gathered(evidence, evidence.held_out(run.thresholds), positives, quality, search)
