"""Writing results to files."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ccd.base.text import counted
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, Identify, IdFile, ProjectFolder, RunId, report
from ccd.formats.editions import DEFAULT_EDITION, EDITIONS
from ccd.presentation.exporting import export_notes
from ccd.services.handlers.dispatch import execute
from ccd.services.requests.exporting import Export, Predict, parse_split_choice
from ccd.storage.project import Project

_UNREADABLE_SHOWN = 20
Target = Annotated[Path, Argument(metavar="OUT", help="The file to write; a zip if it ends in .zip.")]


def export(
    project: ProjectFolder,
    out: Target,
    format_name: Annotated[
        str | None,
        Option(
            "--format",
            help=f"{', '.join(EDITIONS)}, csv, scores or locations for a detector's output; labels or cases for tables"
            " of the project; reviewed-csv, reviewed-jsonl, dicom-sr (a folder) or decisions (to merge into another"
            " copy) for"
            f" people's decisions. Default: {DEFAULT_EDITION.name}, or csv without CUIs or a test split; reviewed-jsonl"
            " for a .jsonl.",
        ),
    ] = None,
    split: Annotated[
        str | None, Option(help="train, valid, test or all. Default: test for a submission, if there is one; else all.")
    ] = None,
    concept: Annotated[str | None, Option(help="A code or name, for the format locations.")] = None,
    ids: IdFile = None,
    run: RunId = None,
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Write a checked submission, scores, locations, labels, cases, or what readers have decided."""
    request = Export(out, format_name, parse_split_choice(split), run, ids, identify, concept)
    with Project(project) as opened, console_progress() as progress:
        done = execute(request, progress, opened)
    summary = f"Wrote {counted(done.images, 'image')} ({done.split}) to {out} as {done.format}"
    notes, better = export_notes(done), done.better_run.first if done.better_run else None
    remedy = [f"To export that one, add --run {better}."] if better else []
    report(as_json, vars(done) | {"notes": notes, "better_run": better}, summary, *notes, *remedy)


def predict(
    run_file: Annotated[Path, Argument(metavar="RUN.ccdrun", help="From save-run.")],
    source: Annotated[Path, Argument(metavar="SOURCE", help="The folder of images. It is never changed.")],
    out: Target,
    format_name: Annotated[
        str,
        Option("--format", help=f"csv for the suggested concepts, scores for probabilities, or {', '.join(EDITIONS)}."),
    ] = "csv",
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Apply a saved run to a folder, with no project."""
    with console_progress() as progress:
        done = execute(Predict(run_file, source, out, format_name, identify), progress)
    lines = [f"Unreadable: {each.id} ({each.reason})" for each in done.unreadable[:_UNREADABLE_SHOWN]]
    if more := len(done.unreadable) - len(lines):
        lines.append(f"Unreadable: {more:,} more; --json lists all.")
    report(
        as_json, asdict(done), f"Wrote {counted(done.images, 'image')} to {out} as {done.format}", *lines, *done.notes
    )
