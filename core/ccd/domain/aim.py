"""What a project's thresholds are tuned for, and so which figures lead its reports."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Protocol

from ccd.domain.concepts import Concept, is_cui

AIM_SETTING = "aim"


class Aim(StrEnum):
    FINDINGS = "findings"
    """An operating point for each concept, judged by its sensitivity and precision."""
    CHALLENGE = "challenge"
    """The mean F1 over images, which is ImageCLEF's score."""


class _Settings(Protocol):
    def get(self, name: str, default: Any = None) -> Any: ...


class _Project(Protocol):
    @property
    def settings(self) -> _Settings: ...

    @property
    def concepts(self) -> Sequence[Concept]: ...


def default_aim(concepts: Sequence[Concept]) -> Aim:
    """Challenge where most concepts are CUIs, so that adding a concept of one's own does not change the aim."""
    cuis = sum(is_cui(concept.code) for concept in concepts)
    return Aim.CHALLENGE if 2 * cuis > len(concepts) else Aim.FINDINGS


def aim_of(project: _Project) -> Aim:
    """The aim that was chosen for the project, or else the default for its concepts."""
    return Aim(project.settings.get(AIM_SETTING) or default_aim(project.concepts))
