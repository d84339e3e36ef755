"""Making and describing a project."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from core.commands.console import console_progress
from core.commands.options import AsJson, ProjectFolder, report

_TABLES_SHOWN = 20


def new(
    project: ProjectFolder,
    source: Annotated[Path, Argument(metavar="SOURCE", help="The folder of images. It is never changed.")],
    labels: Annotated[list[Path] | None, Option(help="Use this label file, not those found. May be repeated.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a project from a folder, finding its label files, concept names and splits."""
    from core.importing.create import create_project

    with console_progress() as progress:
        for table in create_project(project, source, labels or None, progress).tables[:_TABLES_SHOWN]:
            verdict = f"read as {table.kind}" if table.used else f"not used: {table.remark}"
            progress.notice(f"{table.path.name}: {verdict}")
    info(project, as_json)


def info(project: ProjectFolder, as_json: AsJson = False) -> None:
    """Describe a project."""
    from core.overview import describe
    from core.project.store import Project

    with Project(project) as opened:
        overview = describe(opened)
    report(as_json, asdict(overview), overview.as_text())
