"""Tuning thresholds and evaluating runs."""

from ccd.analysis.tuning.methods import Proposal, propose
from ccd.base.progress import Progress
from ccd.services.handlers.dispatch import handler
from ccd.services.requests.thresholds import Tune
from ccd.storage.project import Project


@handler
def tune(request: Tune, project: Project, progress: Progress) -> Proposal:
    return propose(project, project.runs.load(request.run), request.goal, progress, request.with_training)
