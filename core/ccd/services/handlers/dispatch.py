"""Finds a request's handler. Only the request's own area is imported, so a quick request stays quick."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, get_type_hints

from ccd.base.progress import Progress
from ccd.domain.privacy import names_withheld
from ccd.services.requests.base import AnyRequest, ProjectRequest, Result
from ccd.storage.project import Project

Handler = TypeVar("Handler", bound=Callable[..., Any])
_HANDLERS: dict[type, Callable[..., Any]] = {}


def handler(work: Handler) -> Handler:
    """Registers a function for the type of its `request` argument."""
    _HANDLERS[get_type_hints(work)["request"]] = work
    return work


def handler_of(kind: type) -> Callable[..., Any]:
    import_module(f"{__package__}.{kind.__module__.rpartition('.')[2]}")
    return _HANDLERS[kind]


def execute(request: AnyRequest[Result], progress: Progress, project: Project | None = None) -> Result:
    """Does the work in this process and returns its result. A `ProjectRequest` needs `project`."""
    work = handler_of(type(request))
    if not isinstance(request, ProjectRequest):
        return work(request, progress)
    assert project is not None
    # An error may quote a path or a table's cell, and in a DICOM archive those may name a patient.
    withhold = project.images.has_dicom and not getattr(request, "identify", False)
    with names_withheld(withhold, can_identify=hasattr(request, "identify")):
        return work(request, project, progress)
