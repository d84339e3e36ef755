"""Tuning thresholds, and keeping sets of them."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ccd.analysis.evaluation import validation_f1
from ccd.analysis.tuning.curves import marked_charts
from ccd.analysis.tuning.methods import Method, Requirement, evaluation_set_of
from ccd.analysis.tuning.sets import HEADINGS, compare_sets
from ccd.base.errors import UserError
from ccd.base.text import figure
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, ProjectFolder, RunId, report
from ccd.domain.concepts import find_concept
from ccd.domain.threshold_evaluator import ThresholdEvaluator
from ccd.formats.figures import write_charts
from ccd.formats.reports import as_columns
from ccd.formats.threshold_files import read_thresholds, write_thresholds
from ccd.services.handlers.dispatch import execute
from ccd.services.requests.thresholds import Tune
from ccd.storage.project import Project
from ccd.storage.runs import IN_USE

Least = Annotated[
    float | None, Option(min=0.01, max=0.9999, help="With --concept: at least this, with 95% confidence.")
]
ConceptName = Annotated[str | None, Option(help="A concept's code or name.")]
WithTraining = Annotated[
    bool, Option("--with-training/--validation-only", help="Also count training images, if scored out-of-fold.")
]


def tune(
    project: ProjectFolder,
    per_concept: Annotated[bool, Option("--per-concept", help="Give a concept its own, where that helps.")] = False,
    median: Annotated[bool, Option("--median", help="The median of the best in five folds.")] = False,
    concept: ConceptName = None,
    sensitivity: Least = None,
    precision: Least = None,
    with_training: WithTraining = True,
    run: RunId = None,
    as_json: AsJson = False,
) -> None:
    """Set a run's thresholds; with no option, the best global one. Locked and switched-off concepts stay so."""
    if sum(map(bool, (per_concept, median, sensitivity, precision))) > 1:
        raise UserError("Give only one of --per-concept, --median, --sensitivity and --precision.")
    if bool(concept) != bool(sensitivity or precision):
        raise UserError("--concept goes with --sensitivity or --precision. Give both.")
    with Project(project) as opened, console_progress() as progress:
        goal: Method | Requirement = Method.PER_CONCEPT if per_concept else Method.MEDIAN if median else Method.GLOBAL
        if concept and (least := sensitivity or precision):
            goal = Requirement(
                find_concept(opened.concepts, concept), "sensitivity" if sensitivity else "precision", least
            )
        loaded = opened.runs.load(run)
        proposal = execute(Tune(goal, loaded.record.run, with_training), progress, opened)
        note = opened.runs.replace_thresholds(loaded.record.run, proposal.thresholds)
        tuned = opened.runs.load(loaded.record.run)
        valid_f1 = validation_f1(opened, tuned)
    values = {"run": tuned.record.run, "f1": proposal.f1, "held_out_f1": proposal.held_out_f1, "valid_f1": valid_f1}
    values |= {"images": proposal.images, "threshold": tuned.threshold, "rules": len(tuned.thresholds.rules)}
    text = f"{proposal.as_text()} On the validation split it is {figure(valid_f1)}. {note}".strip()
    report(as_json, values | {"remark": proposal.remark}, text)


def thresholds(
    project: ProjectFolder,
    source: Annotated[Path | None, Option("--import", metavar="FILE", help="Use the thresholds in this table.")] = None,
    use: Annotated[str | None, Option(metavar="NAME", help="Use this saved set.")] = None,
    save: Annotated[str | None, Option(metavar="NAME", help="Save those in use as a set.")] = None,
    export: Annotated[Path | None, Option(metavar="FILE.csv", help="Write those in use.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Write the curves: as .png, .svg or .csv.")] = None,
    concept: ConceptName = None,
    run: RunId = None,
    as_json: AsJson = False,
) -> None:
    """Compare a run's sets of thresholds; save, use, import or export one; plot the curves."""
    with Project(project) as opened:
        loaded, notes = opened.runs.load(run), []
        name = loaded.record.run
        sets = opened.runs.threshold_sets(name)
        if use and use not in sets:
            raise UserError(f'Run {name} has no set "{use}". It has: {", ".join(filter(None, sets)) or "none"}.')
        chosen = sets[use or IN_USE]
        if source:
            chosen, note = read_thresholds(source, opened.concepts, chosen.overall)
            notes.append(note)
        if save is not None:
            opened.runs.save_threshold_set(name, chosen, save)
        if source or use:
            notes.append(opened.runs.replace_thresholds(name, chosen))
        if export:
            write_thresholds(chosen, opened.concepts, export)
        rows: list[list[str]] = []
        if plot or not (source or use or save or export):
            evaluator = ThresholdEvaluator(
                evaluation_set_of(opened, loaded, opened.truth(), with_training=True), chosen
            )
            at = find_concept(opened.concepts, concept) if concept else None
            if plot:
                write_charts(marked_charts(evaluator, at), plot, "" if at is None else opened.concepts[at].title)
            rows = compare_sets(evaluator, opened.runs.threshold_sets(name))
    values = {
        "run": name,
        "sets": [dict(zip(HEADINGS, row, strict=True)) for row in rows],
        "notes": list(filter(None, notes)),
    }
    table = [as_columns([HEADINGS, *rows])] if rows else []
    report(as_json, values, f"Run {name} suggests from {chosen.describe()}.", *table, *filter(None, notes))
