"""Training detectors, and bringing runs in and out."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ccd.analysis.comparison import run_to_end_on
from ccd.analysis.evaluation import validation_result
from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.base.text import duration
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, Changes, Identify, ProjectFolder, RunId, parse_changes, report
from ccd.domain.runs import RunRecord
from ccd.formats.reports import as_columns
from ccd.models.catalogue import (
    all_recipes,
    change_recipe,
    describe_settings,
    extractor_choices,
    head_choices,
    make_recipe,
    presets,
    recipe_for_features,
    recipe_of,
)
from ccd.models.registry import plugin_problems
from ccd.presentation.evaluation import summary_json, summary_lines
from ccd.presentation.runs import record_json
from ccd.presentation.thresholds import thresholds_phrase
from ccd.services.features import choose_source
from ccd.services.handlers.dispatch import execute
from ccd.services.requests.exporting import ExportFeatures
from ccd.services.requests.training import ApplyRun, ImportScores, SaveRun, Train
from ccd.storage.project import Project

ALL_DETECTORS = "all"
Paper = Annotated[bool, Option("--paper", help="Use the published settings.")]


def _outcome(project: Project, record: RunRecord) -> tuple[dict[str, Any], str]:
    run = project.runs.load(record.run)
    result = validation_result(project, run)
    title = f"Run {record.run}: {thresholds_phrase(run.thresholds)}; {duration(record.seconds)}"
    values = record_json(record, project.images.has_dicom) | {"threshold": run.threshold} | summary_json(result)
    return values, "\n".join([f"{title}; device: {record.device}", *summary_lines(result)])


def detectors(
    name: Annotated[str | None, Argument(help="Show this detector's settings.")] = None,
    paper: Paper = False,
    settings: Changes = None,
    as_json: AsJson = False,
) -> None:
    """List the detectors, or one detector's settings."""
    if name is None:
        for problem in plugin_problems().values():
            print(problem, file=sys.stderr)
        summaries = {name: preset.summary for name, preset in presets().items()}
        parts = f"Combine any: --set features={'+'.join(extractor_choices())} --set head={'|'.join(head_choices())}"
        report(as_json, summaries, as_columns(list(summaries.items())), parts)
        return
    recipe = make_recipe(name, parse_changes(settings), paper)
    rows = [
        (each.path, "auto" if each.value is None else str(each.value), each.help) for each in describe_settings(recipe)
    ]
    report(as_json, recipe.model_dump(), as_columns(rows))


def train(
    project: ProjectFolder,
    detector: Annotated[str, Option(help="A name from ccd detectors, or all.")] = "default",
    paper: Paper = False,
    settings: Changes = None,
    like: Annotated[str | None, Option(metavar="RUN", help="Start from this run's recipe, to repeat it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train a detector, score every image and set a threshold. After a break, the same command resumes."""
    changes = parse_changes(settings)
    with Project(project) as opened, console_progress() as progress:
        if detector == ALL_DETECTORS:
            values, text = _train_all(opened, changes, paper, progress)
        else:
            recipe = change_recipe(recipe_of(opened.runs.load(like).record), changes) if like else None
            recipe = recipe or make_recipe(detector, changes, paper)
            values, text = _outcome(opened, execute(Train(recipe.model_dump()), progress, opened))
    report(as_json, values, text)


def _train_all(
    project: Project, changes: dict[str, str], paper: bool, progress: Progress
) -> tuple[dict[str, Any], str]:
    """Each detector takes the changes that it has a setting for. One that fails does not hold up the rest."""
    outcomes, failures = [], {}
    for recipe in all_recipes(changes, paper):
        progress.notice(f"Training {recipe.name}")
        try:
            outcomes.append(_outcome(project, execute(Train(recipe.model_dump()), progress, project)))
        except UserError as error:
            failures[recipe.name] = str(error)
    if not outcomes:
        raise UserError(next(iter(failures.values())))
    lines = [*(text for _, text in outcomes), *(f"{name} failed: {why}" for name, why in failures.items())]
    project.runs.make_current(best := run_to_end_on(project, [values["run"] for values, _ in outcomes]))
    lines.append(f"The current run is {best}.")
    runs = [values for values, _ in outcomes]
    return {"runs": runs, "failed": failures, "current": best}, "\n".join(lines)


def features(
    project: ProjectFolder,
    out: Annotated[Path, Argument(metavar="OUT.npz", help="Gets the arrays ids and features.")],
    detector: Annotated[str | None, Option(help="One with nothing to learn needs no run.")] = None,
    settings: Changes = None,
    run: RunId = None,
    identify: Identify = False,
    as_json: AsJson = False,
) -> None:
    """Write every readable image's feature vector."""
    with Project(project) as opened, console_progress() as progress:
        source = choose_source(opened, run, detector, parse_changes(settings))
        images, width = execute(ExportFeatures(out, source, identify), progress, opened)
    values = {"path": str(out), "images": images, "dimensions": width}
    report(as_json, values, f"Wrote {images:,} × {width:,} features to {out}")


def import_scores(project: ProjectFolder, file: Path, as_json: AsJson = False) -> None:
    """Make a run of scores from elsewhere (.npz or a table, by image id)."""
    with Project(project) as opened, console_progress() as progress:
        outcome = _outcome(opened, execute(ImportScores(file), progress, opened))
    report(as_json, *outcome)


def import_features(project: ProjectFolder, file: Path, settings: Changes = None, as_json: AsJson = False) -> None:
    """Train a head on features from elsewhere (.npz or a table, by image id)."""
    recipe = recipe_for_features(file, parse_changes(settings))
    with Project(project) as opened, console_progress() as progress:
        outcome = _outcome(opened, execute(Train(recipe.model_dump()), progress, opened))
    report(as_json, *outcome)


def save_run(
    project: ProjectFolder,
    out: Annotated[Path, Argument(metavar="OUT.ccdrun")],
    run: RunId = None,
    allow_image_features: Annotated[
        bool, Option("--allow-image-features", help="Save a head that keeps training images' features.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Save a run as one file, to apply to another project."""
    with Project(project) as opened, console_progress() as progress:
        execute(SaveRun(out, run, allow_image_features), progress, opened)
    report(as_json, {"path": str(out)}, f"Wrote {out}")


def apply(
    project: ProjectFolder, file: Annotated[Path, Argument(metavar="RUN.ccdrun")], as_json: AsJson = False
) -> None:
    """Score a project's images with a saved run."""
    with Project(project) as opened, console_progress() as progress:
        outcome = _outcome(opened, execute(ApplyRun(file), progress, opened))
    report(as_json, *outcome)
