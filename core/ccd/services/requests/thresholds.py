"""Requests that tune thresholds and evaluate runs."""

from dataclasses import dataclass

from ccd.analysis.tuning.methods import Method, Requirement
from ccd.domain.aim import Aim
from ccd.domain.thresholds import ThresholdEdit
from ccd.services.requests.base import ProjectRequest
from ccd.services.thresholds import Proposal


@dataclass(frozen=True)
class Tune(ProjectRequest[Proposal]):
    """Only proposes, so that the window can apply the thresholds as a step that can be undone.

    With no `goal`, the method is the default of the project's aim.
    """

    goal: Method | Requirement | Aim | None = None
    run: str | None = None
    with_training: bool = True


@dataclass(frozen=True)
class RetuneForAim(ProjectRequest[ThresholdEdit]):
    """Stores nothing either."""

    aim: Aim
    run: str | None = None
