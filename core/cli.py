"""The `ccd` command. Each command imports what it needs, so that the light ones start quickly."""

import io
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from core.console import console_progress
from core.errors import UserError, explain
from core.formats.editions import DEFAULT_EDITION, EDITIONS, find_edition
from core.text import counted, duration, figure

app = typer.Typer(
    help="Concept detection in medical images. Not a medical device.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ProjectFolder = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
RunId = Annotated[str | None, Option("--run", help="A run's id. Default: the current run.")]
Detector = Annotated[str, Option(help="The detector's name.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")]
IdFile = Annotated[Path | None, Option("--ids", help="A file of the expected image ids, in their order.")]
_PROBLEMS_SHOWN = 20


def _report(as_json: bool, values: dict[str, Any], *lines: str) -> None:
    print(json.dumps(values) if as_json else "\n".join(lines))


def _changes(settings: list[str] | None) -> dict[str, str]:
    if odd := [setting for setting in settings or () if "=" not in setting]:
        raise UserError(f'--set takes KEY=VALUE, not "{odd[0]}".')
    return {key.strip(): value.strip() for key, _, value in (setting.partition("=") for setting in settings or ())}


@app.command()
def new(
    project: ProjectFolder,
    source: Annotated[Path, Argument(metavar="SOURCE", help="The folder of images. It is never changed.")],
    labels: Annotated[list[Path] | None, Option(help="Use this label file, not those found. May be repeated.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a project from a folder, finding its label files, concept names and splits."""
    from core.importing.create import create_project

    with console_progress() as progress:
        for table in create_project(project, source, labels or None, progress).tables[:_PROBLEMS_SHOWN]:
            verdict = f"read as {table.kind}" if table.used else f"not used: {table.remark}"
            progress.notice(f"{table.path.name}: {verdict}")
    info(project, as_json)


@app.command()
def info(project: ProjectFolder, as_json: AsJson = False) -> None:
    """Describe a project."""
    from core.overview import describe
    from core.project.store import Project

    with Project(project) as opened:
        overview = describe(opened)
    _report(as_json, asdict(overview), overview.as_text())


@app.command()
def train(
    project: ProjectFolder, detector: Detector = "default", settings: Changes = None, as_json: AsJson = False
) -> None:
    """Train a detector, score every image and set a threshold."""
    from core.learning import training
    from core.learning.catalogue import make_recipe
    from core.project.store import Project

    recipe = make_recipe(detector, _changes(settings))
    with Project(project) as opened, console_progress() as progress:
        record = training.train(opened, recipe, progress)
        threshold = opened.runs.load(record.run).threshold
    _report(
        as_json,
        asdict(record) | {"threshold": threshold},
        f"Run {record.run}: validation F1 {figure(record.f1)} at threshold {threshold:g}",
        f"{counted(record.training_images, 'training image')}, {duration(record.seconds)} on the {record.device}",
    )


@app.command()
def evaluate(
    project: ProjectFolder,
    split: Annotated[str, Option(help="train, valid or test.")] = "valid",
    run: RunId = None,
    as_json: AsJson = False,
) -> None:
    """Measure a run on the fully labelled images of a split."""
    from core import evaluation
    from core.project.store import Project
    from core.splits import parse_split

    with Project(project) as opened:
        loaded = opened.runs.load(run)
        metrics = asdict(evaluation.evaluate(opened, loaded, parse_split(split)))
    images = counted(metrics["images"], f"{split} image")
    _report(
        as_json,
        {"run": loaded.record.run, "split": split, "threshold": loaded.threshold, **metrics},
        f"Run {loaded.record.run} on {images}, threshold {loaded.threshold:g}",
        *(f"  {name:13} {value:.4g}" for name, value in metrics.items() if name != "images"),
    )


@app.command()
def export(
    project: ProjectFolder,
    out: Annotated[Path, Argument(metavar="OUT", help="The file to write; a zip if it ends in .zip.")],
    format_name: Annotated[
        str | None,
        Option(
            "--format",
            help=f"{', '.join(EDITIONS)} or csv for a detector's output; reviewed-csv or reviewed-jsonl for people's"
            f" decisions. Default: {DEFAULT_EDITION.name}, or csv without CUIs or a test split.",
        ),
    ] = None,
    split: Annotated[str | None, Option(help="train, valid, test or all. Default: test if there is one.")] = None,
    ids: IdFile = None,
    run: RunId = None,
    as_json: AsJson = False,
) -> None:
    """Write a checked submission, or the reviewed labels."""
    from core import exports
    from core.challenge import read_ids
    from core.project.store import Project
    from core.splits import parse_split

    chosen = parse_split(split) if split not in (None, "all") else None
    with Project(project) as opened:
        if format_name in exports.REVIEWED_FORMATS:
            done = exports.export_reviewed(opened, out, format_name, chosen)
        else:
            loaded = opened.runs.load(run)
            format_name = format_name or exports.usual_format(opened, loaded)
            chosen = chosen if split else exports.usual_split(opened)
            done = exports.export_suggestions(opened, loaded, out, format_name, chosen, read_ids(ids) if ids else None)
    summary = f"Wrote {counted(done.images, 'image')} ({done.split}) to {out} as {done.format}"
    _report(as_json, asdict(done), summary, *done.notes)


@app.command()
def check(
    submission: Annotated[Path, Argument(metavar="SUBMISSION", help="A submission, zipped or not.")],
    format_name: Annotated[str, Option("--format", help=f"One of {', '.join(EDITIONS)}.")] = DEFAULT_EDITION.name,
    ids: IdFile = None,
    as_json: AsJson = False,
) -> None:
    """Validate anyone's submission. The exit status is 1 if it is not valid."""
    from core.challenge import check_submission

    result = check_submission(submission, find_edition(format_name), ids)
    if as_json or result.valid:
        unchecked = "" if ids else " Give --ids to check that every image is there."
        _report(as_json, asdict(result), f"{submission} is a valid {result.format} submission.{unchecked}")
    elif len(result.problems) > 1:
        print("\n".join(result.problems[:_PROBLEMS_SHOWN]))
    if not result.valid:
        hint = f" It is valid with --format {result.valid_as[0]}." if result.valid_as else ""
        count = counted(len(result.problems), "problem")
        raise UserError(f"{submission} is not valid {result.format} ({count}).{hint} {result.problems[0]}")


@app.command()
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
    from core.challenge import score_submission

    result = score_submission(submission, truth, manual, find_edition(format_name) if format_name else None)
    lines = [f"F1 {figure(result.f1)} on {counted(result.images, 'image')}, by the rules of {result.format}"]
    if manual:
        lines.append(f"Secondary F1 {figure(result.secondary_f1)}")
    _report(as_json, asdict(result), *lines)


@app.command()
def features(
    project: ProjectFolder,
    out: Annotated[Path, Argument(metavar="OUT.npz", help="Gets the arrays ids and features.")],
    detector: Detector = "default",
    settings: Changes = None,
    as_json: AsJson = False,
) -> None:
    """Write every readable image's feature vector."""
    from core.learning.catalogue import make_recipe
    from core.learning.training import write_features
    from core.project.store import Project

    recipe = make_recipe(detector, _changes(settings))
    with Project(project) as opened, console_progress() as progress:
        images, width = write_features(opened, recipe, out, progress)
    values = {"path": str(out), "images": images, "dimensions": width}
    _report(as_json, values, f"Wrote {images:,} × {width:,} features to {out}")


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot carry every name
    try:
        return app(arguments or ["--help"], prog_name="ccd", standalone_mode=False) or 0
    except typer.TyperException as error:
        print(f"ccd: {error.format_message()} See ccd --help.", file=sys.stderr)
        return 2
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"ccd: {' '.join(message.splitlines())}", file=sys.stderr)
        return 1
