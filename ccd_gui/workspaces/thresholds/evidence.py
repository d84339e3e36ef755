"""All that the workspace reads of a project, gathered off the window's thread."""

from dataclasses import dataclass

import numpy as np

from ccd.analysis.tuning.methods import judged_for
from ccd.base.errors import UserError
from ccd.base.text import counted
from ccd.domain.concepts import ConceptSearch
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.domain.threshold_evaluator import Ledger
from ccd.storage.project import Project


@dataclass(frozen=True)
class Evidence:
    """`positives` and the two rows of `quality` (AUC, average precision) are by concept, modelled or not."""

    ledger: Ledger
    positives: np.ndarray
    quality: np.ndarray
    search: ConceptSearch
    basis: str


def gather(project: Project, run: Run, with_training: bool) -> Evidence | str:
    """Or why there is none."""
    truth = project.truth()
    try:
        judged = judged_for(project, run, truth, with_training)
    except UserError as error:
        return str(error)
    positives, quality = truth.present[judged.images].sum(axis=0), np.full((2, len(project.concepts)), np.nan)
    quality[:, judged.concepts] = judged.ranking_quality(run.scores)
    training = int((project.images.splits[judged.images] == Split.TRAIN).sum())
    count = len(judged.images)
    basis = f"Counted on {counted(count, 'fully labelled image')}: {count - training:,} validation"
    basis += f" and {training:,} training, scored out-of-fold." if training else "."
    search = ConceptSearch(project.concepts, positives.tolist())
    return Evidence(Ledger(judged, run.thresholds), positives, quality, search, basis)
