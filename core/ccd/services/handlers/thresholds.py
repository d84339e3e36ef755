"""Tuning thresholds and evaluating runs."""

from ccd.base.progress import Progress
from ccd.domain.thresholds import ThresholdEdit
from ccd.services.handlers.dispatch import handler
from ccd.services.requests.thresholds import RetuneForAim, Tune
from ccd.services.thresholds import Proposal, propose, retune_for
from ccd.storage.project import Project


@handler
def tune(request: Tune, project: Project, progress: Progress) -> Proposal:
    return propose(project, project.runs.load(request.run), request.goal, progress, request.with_training)


@handler
def retune_for_aim(request: RetuneForAim, project: Project, progress: Progress) -> ThresholdEdit:
    return retune_for(project, project.runs.load(request.run), request.aim, progress)
