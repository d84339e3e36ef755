"""Writing, checking and scoring submissions."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ccd.base.errors import UserError
from ccd.base.text import counted, figure
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, Identify, IdFile, ProjectFolder, RunId, report
from ccd.formats.editions import DEFAULT_EDITION, EDITIONS, find_edition

_PROBLEMS_SHOWN = 20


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
    from ccd.domain.splits import parse_split
    from ccd.formats.challenge import read_ids
    from ccd.services.exporting import exports
    from ccd.storage.project import Project

    chosen = parse_split(split) if split not in (None, "all") else None
    with Project(project) as opened, console_progress() as progress:
        if not format_name and out.suffix.lower() == ".jsonl":
            format_name = "reviewed-jsonl"
        format_name = format_name or exports.usual_format(opened, opened.runs.load(run))
        chosen = chosen if split or format_name in exports.OF_READERS else exports.usual_split(opened)
        done = exports.export(opened, out, format_name, progress, chosen, run, read_ids(ids) if ids else None, identify)
    summary = f"Wrote {counted(done.images, 'image')} ({done.split}) to {out} as {done.format}"
    report(as_json, asdict(done), summary, *done.notes)


def check(
    submission: Annotated[Path, Argument(metavar="SUBMISSION", help="A submission, zipped or not.")],
    format_name: Annotated[str, Option("--format", help=f"One of {', '.join(EDITIONS)}.")] = DEFAULT_EDITION.name,
    ids: IdFile = None,
    as_json: AsJson = False,
) -> None:
    """Validate anyone's submission. The exit status is 1 if it is not valid."""
    from ccd.formats.challenge import check_submission

    result = check_submission(submission, find_edition(format_name), ids)
    if as_json or result.valid:
        unchecked = "" if ids else " Give --ids to check that every image is there."
        report(as_json, asdict(result), f"{submission} is a valid {result.format} submission.{unchecked}")
    elif len(result.problems) > 1:
        print("\n".join(result.problems[:_PROBLEMS_SHOWN]))
    if not result.valid:
        hint = f" It is valid with --format {result.valid_as[0]}." if result.valid_as else ""
        count = counted(len(result.problems), "problem")
        raise UserError(f"{submission} is not valid {result.format} ({count}).{hint} {result.problems[0]}")


def score(
    submission: Annotated[Path, Argument(metavar="SUBMISSION", help="A submission, zipped or not.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The file of true labels.")],
    manual: Annotated[Path | None, Option(help="The manual labels, for the secondary score.")] = None,
    format_name: Annotated[
        str | None, Option("--format", help="Whose rules apply. Default: the newest with the file's layout.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a submission as the organisers do."""
    from ccd.formats.challenge import score_submission

    result = score_submission(submission, truth, manual, find_edition(format_name) if format_name else None)
    lines = [f"F1 {figure(result.f1)} on {counted(result.images, 'image')}, by the rules of {result.format}"]
    if manual:
        lines.append(f"Secondary F1 {figure(result.secondary_f1)}")
    report(as_json, asdict(result), *lines)
