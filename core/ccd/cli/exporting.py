"""Writing a project's results to files."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ccd.base.text import counted
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, Identify, IdFile, ProjectFolder, RunId, report
from ccd.domain.splits import parse_split
from ccd.formats.editions import DEFAULT_EDITION, EDITIONS
from ccd.services.exporting import exports
from ccd.services.handlers.dispatch import execute
from ccd.services.requests.exporting import Export
from ccd.storage.project import Project


def export(
    project: ProjectFolder,
    out: Annotated[Path, Argument(metavar="OUT", help="The file to write; a zip if it ends in .zip.")],
    format_name: Annotated[
        str | None,
        Option(
            "--format",
            help=f"{', '.join(EDITIONS)} or csv for a detector's output; reviewed-csv, reviewed-jsonl, dicom-sr (a"
            " folder) or decisions (to merge into another copy) for people's decisions."
            f" Default: {DEFAULT_EDITION.name}, or csv without CUIs or a test split; reviewed-jsonl for a .jsonl.",
        ),
    ] = None,
    split: Annotated[str | None, Option(help="train, valid, test or all. Default: test if there is one.")] = None,
    ids: IdFile = None,
    run: RunId = None,
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Write a checked submission, or what readers have decided."""
    chosen = parse_split(split) if split not in (None, "all") else None
    with Project(project) as opened, console_progress() as progress:
        if not format_name and out.suffix.lower() == ".jsonl":
            format_name = "reviewed-jsonl"
        format_name = format_name or exports.usual_format(opened, opened.runs.load(run))
        chosen = chosen if split or format_name in exports.OF_READERS else exports.usual_split(opened)
        done = execute(Export(out, format_name, chosen, run, ids, identify), progress, opened)
    summary = f"Wrote {counted(done.images, 'image')} ({done.split}) to {out} as {done.format}"
    report(as_json, asdict(done), summary, *done.notes)
