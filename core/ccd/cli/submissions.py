"""Checking and scoring submissions."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ccd.base.errors import UserError
from ccd.base.text import counted, figure
from ccd.cli.options import AsJson, IdFile, report
from ccd.formats.challenge import check_submission, score_submission
from ccd.formats.editions import DEFAULT_EDITION, EDITIONS, find_edition

_PROBLEMS_SHOWN = 20


def check(
    submission: Annotated[Path, Argument(metavar="SUBMISSION", help="A submission, zipped or not.")],
    format_name: Annotated[str, Option("--format", help=f"One of {', '.join(EDITIONS)}.")] = DEFAULT_EDITION.name,
    ids: IdFile = None,
    as_json: AsJson = False,
) -> None:
    """Validate anyone's submission. The exit status is 1 if it is not valid."""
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
    result = score_submission(submission, truth, manual, find_edition(format_name) if format_name else None)
    lines = [f"F1 {figure(result.f1)} on {counted(result.images, 'image')}, by the rules of {result.format}"]
    if manual:
        lines.append(f"Secondary F1 {figure(result.secondary_f1)}")
    report(as_json, asdict(result), *lines)
