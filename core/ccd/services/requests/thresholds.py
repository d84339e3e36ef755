"""Requests that tune thresholds and evaluate runs."""

from dataclasses import dataclass

from ccd.analysis.tuning.methods import Method, Proposal, Requirement
from ccd.services.requests.base import ProjectRequest


@dataclass(frozen=True)
class Tune(ProjectRequest[Proposal]):
    """Only proposes, so that the window can apply the thresholds as a step that can be undone."""

    goal: Method | Requirement
    run: str | None = None
    with_training: bool = True
