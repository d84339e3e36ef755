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
from ccd.domain.aim import Aim
from ccd.domain.path_groups import AUTOMATIC
from ccd.imaging.loading import UnreadableImage, load_scan
from ccd.presentation.importing import imported_text, overview_text, regrouped_text, update_text
from ccd.services.handlers.dispatch import execute
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.overview import describe
from ccd.services.requests.importing import CreateProject, ImportLabels, Rescan
from ccd.storage import backups
from ccd.storage.project import Project

_TABLES_SHOWN = 20
_GROUP_BY = Option(
    metavar="PATTERN",
    help="How paths tell patients apart: auto, folder, none, a pattern such as {patient}_*, or a regular expression.",
)


def new(
    project: ProjectFolder,
    source: Annotated[Path, Argument(metavar="SOURCE", help="The folder of images. It is never changed.")],
    labels: Annotated[list[Path] | None, Option(help="Use this label file, not those found. May be repeated.")] = None,
    group_by: Annotated[str, _GROUP_BY] = AUTOMATIC,
    aim: Annotated[
        Aim | None, Option(help="What to tune thresholds for. Default: challenge if concepts are CUIs.")
    ] = None,
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Make a project from a folder, finding its label files, concept names and splits."""
    with console_progress() as progress:
        created = execute(
            CreateProject(project, source, LabelChoice(labels or None), group_by, aim, identify), progress
        )
        for table in created.tables[:_TABLES_SHOWN]:
            verdict = f"read as {table.kind}" if table.used else f"not used: {table.remark}"
            progress.notice(f"{Path(table.path).name}: {verdict}")
    info(project, identify, as_json)


def info(project: ProjectFolder, identify: Identify = False, as_json: AsJson = False) -> None:
    """Describe a project."""
    with Project(project) as opened:
        overview = describe(opened, identify)
    report(as_json, asdict(overview), overview_text(overview))


def rescan(
    project: ProjectFolder,
    group_by: Annotated[str | None, _GROUP_BY] = None,
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Add new images and score them; follow moved ones; flag changed ones. Nothing is deleted."""
    with Project(project) as opened, console_progress() as progress:
        done = execute(Rescan(group_by=group_by, identify=identify), progress, opened)
    report(
        as_json,
        asdict(done.update) | {"run": done.run},
        update_text(done.update) if group_by is None else regrouped_text(done.update),
    )


def relink(
    project: ProjectFolder,
    source: Annotated[Path, Argument(metavar="SOURCE")],
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Find the project's images in another folder, by their content."""
    with Project(project) as opened, console_progress() as progress:
        update = execute(Rescan(source, score_new_images=False, identify=identify), progress, opened).update
    report(as_json, asdict(update), update_text(update))


def import_labels(
    project: ProjectFolder, files: list[Path], identify: Identify = False, as_json: AsJson = False
) -> None:
    """Take labels, patients and splits from these files, for the images that they list. Decisions stay as they are."""
    with Project(project) as opened, console_progress() as progress:
        done = execute(ImportLabels(LabelChoice(files), identify), progress, opened)
    report(as_json, asdict(done), imported_text(done))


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
    identify: Annotated[bool, Option("--identify", help="Also write an image with text burned into it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write an image in 8 bits, as the viewer first shows it and as the detectors see it."""
    if out.suffix.lower() != ".png" or out.resolve() == image.resolve():
        raise UserError("Give a new name that ends in .png.")
    try:
        scan = load_scan(image)
        if frame and frame > scan.frames:
            raise UserError(f"The image has only {counted(scan.frames, 'frame')}.")
        scan = load_scan(image, frame - 1) if frame else scan
    except UnreadableImage as error:
        raise UserError(f"The image cannot be shown: {error}.") from error
    if scan.has_burned_in_text and not identify:
        raise UserError("The image has text burned in, which may name the patient. Add --identify to write it.")
    with staged_file(out) as staging:
        scan.render().save(staging, "PNG", compress_level=1)
    values = {"path": str(out), "size": scan.size, "frame": scan.frame + 1, "frames": scan.frames}
    report(as_json, values, f"Wrote frame {scan.frame + 1} of {scan.frames} to {out}")
