"""Making a project, describing it, and keeping it in step with its folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.base.text import counted
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, Identify, ProjectFolder, report
from ccd.imaging.loading import UnreadableImage, load_scan
from ccd.services.handlers.dispatch import execute
from ccd.services.importing.survey import LabelChoice
from ccd.services.overview import describe
from ccd.services.requests.importing import CreateProject, ImportLabels, Rescan
from ccd.storage import backups
from ccd.storage.project import Project

_TABLES_SHOWN = 20


def new(
    project: ProjectFolder,
    source: Annotated[Path, Argument(metavar="SOURCE", help="The folder of images. It is never changed.")],
    labels: Annotated[list[Path] | None, Option(help="Use this label file, not those found. May be repeated.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a project from a folder, finding its label files, concept names and splits."""
    with console_progress() as progress:
        survey = execute(CreateProject(project, source, LabelChoice(labels or None)), progress)
        for table in survey.tables[:_TABLES_SHOWN]:
            verdict = f"read as {table.kind}" if table.used else f"not used: {table.remark}"
            progress.notice(f"{Path(table.path).name}: {verdict}")
    info(project, True, as_json)  # whoever makes the project has the files before them, and must find the bad ones


def info(project: ProjectFolder, identify: Identify = False, as_json: AsJson = False) -> None:
    """Describe a project."""
    with Project(project) as opened:
        overview = describe(opened, identify)
    report(as_json, asdict(overview), overview.as_text())


def rescan(project: ProjectFolder, as_json: AsJson = False) -> None:
    """Add new images and score them; follow moved ones; flag changed ones. Nothing is deleted."""
    with Project(project) as opened, console_progress() as progress:
        done = execute(Rescan(), progress, opened)
    report(as_json, asdict(done.update) | {"run": done.run}, done.update.as_text())


def relink(
    project: ProjectFolder, source: Annotated[Path, Argument(metavar="SOURCE")], as_json: AsJson = False
) -> None:
    """Find the project's images in another folder, by their content."""
    with Project(project) as opened, console_progress() as progress:
        update = execute(Rescan(source, score_new_images=False), progress, opened).update
    report(as_json, asdict(update), update.as_text())


def import_labels(project: ProjectFolder, files: list[Path], as_json: AsJson = False) -> None:
    """Replace the imported labels of the images that these files list. Decisions stay as they are."""
    with Project(project) as opened, console_progress() as progress:
        done = execute(ImportLabels(LabelChoice(files)), progress, opened)
    report(as_json, asdict(done), done.as_text())


def restore(
    project: ProjectFolder,
    backup: Annotated[Path | None, Option(help="Default: the latest sound one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Replace a damaged database with a backup."""
    text = backups.restore(project, backup)
    report(as_json, {"restored": text}, text)


def render(
    image: Annotated[Path, Argument(metavar="IMAGE")],
    out: Annotated[Path, Argument(metavar="OUT.png")],
    frame: Annotated[int | None, Option(min=1, help="Counting from 1. Default: the middle one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write an image in 8 bits, as the viewer first shows it and as the detectors see it."""
    if out.suffix.lower() != ".png" or out.resolve() == image.resolve():
        raise UserError("Give a new name that ends in .png.")
    try:
        scan = load_scan(image)
        if frame and frame > scan.frames:
            raise UserError(f"{image} has only {counted(scan.frames, 'frame')}.")
        scan = load_scan(image, frame - 1) if frame else scan
    except UnreadableImage as error:
        raise UserError(f"{image} cannot be shown: {error}.") from error
    with staged_file(out) as staging:
        scan.render().save(staging, "PNG", compress_level=1)
    values = {"path": str(out), "size": scan.size, "frame": scan.frame + 1, "frames": scan.frames}
    report(as_json, values, f"Wrote frame {scan.frame + 1} of {scan.frames} to {out}")
