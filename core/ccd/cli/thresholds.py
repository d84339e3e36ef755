"""Tuning thresholds, and keeping sets of them."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ccd.analysis.evaluation import validation_result
from ccd.analysis.judging import Judge
from ccd.analysis.tuning.evidence import Evidence
from ccd.analysis.tuning.methods import Method, Requirement
from ccd.base.errors import UserError
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, ProjectFolder, RunId, report
from ccd.domain.aim import Aim, aim_of
from ccd.domain.concepts import find_concept
from ccd.formats.figures import write_charts
from ccd.formats.reports import as_columns
from ccd.formats.threshold_files import read_thresholds, write_thresholds
from ccd.presentation.evaluation import concept_lines, concepts_json, confusion_sentences, score_sentence, summary_json
from ccd.presentation.thresholds import (
    basis_sentence,
    proposal_json,
    proposal_lines,
    set_cells,
    set_headings,
    set_json,
    thresholds_phrase,
)
from ccd.services.handlers.dispatch import execute
from ccd.services.requests.thresholds import Tune
from ccd.services.thresholds import TooFewLabelsError, store_aim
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
    aim: Annotated[Aim | None, Option(help="Change the project's aim, and retune all that you have not set.")] = None,
    concept: ConceptName = None,
    sensitivity: Least = None,
    precision: Least = None,
    with_training: WithTraining = True,
    run: RunId = None,
    as_json: AsJson = False,
) -> None:
    """Set a run's thresholds; with no option, as the project's aim says. Locked and switched-off concepts stay so."""
    if sum(map(bool, (per_concept, median, aim, sensitivity, precision))) > 1:
        raise UserError("Give only one of --per-concept, --median, --aim, --sensitivity and --precision.")
    if bool(concept) != bool(sensitivity or precision):
        raise UserError("--concept goes with --sensitivity or --precision. Give both.")
    with Project(project) as opened, console_progress() as progress:
        goal: Method | Requirement | Aim | None = (
            Method.PER_CONCEPT if per_concept else Method.MEDIAN if median else aim
        )
        if concept and (least := sensitivity or precision):
            goal = Requirement(
                find_concept(opened.concepts, concept), "sensitivity" if sensitivity else "precision", least
            )
        if aim and not (run or opened.runs.current):
            return _change_aim_alone(opened, aim, "There is no run to retune yet.", as_json)
        name = opened.runs.resolve(run).run
        try:
            proposal = execute(Tune(goal, name, with_training), progress, opened)
        except TooFewLabelsError as error:
            if aim is None:
                raise
            return _change_aim_alone(opened, aim, f"The thresholds stay as they are. {error}", as_json)
        note = opened.runs.replace_thresholds(name, proposal.thresholds)
        if aim:
            store_aim(opened, aim)
        valid = validation_result(opened, opened.runs.load(name))
        values = {"run": name} | proposal_json(proposal, valid, opened.concepts)
        lines = proposal_lines(proposal, opened.concepts)
    if valid and proposal.held_out and valid.images < proposal.held_out.images:
        lines.append(f"The validation split alone: {score_sentence(valid)}")
    return report(as_json, values, f"Run {name}, with the aim {proposal.aim}.", *lines, *filter(None, [note]))


def _change_aim_alone(project: Project, aim: Aim, reason: str, as_json: bool) -> None:
    store_aim(project, aim)
    report(as_json, {"aim": aim, "remark": reason}, f"The aim is now {aim}. {reason}")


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
            chosen, note = read_thresholds(source, opened.concepts, chosen)
            notes.append(note)
        if save is not None:
            opened.runs.save_threshold_set(name, chosen, save)
        if source or use:
            notes.append(opened.runs.replace_thresholds(name, chosen))
        if export:
            write_thresholds(chosen, opened.concepts, export)
        aim, lines = aim_of(opened), [f"Run {name}: {thresholds_phrase(chosen)}."]
        values: dict[str, Any] = {"run": name, "aim": aim, "sets": [], "notes": list(filter(None, notes))}
        if plot or not (source or use or save or export):
            evidence = Evidence.of(Judge(opened), replace(loaded, thresholds=chosen))
            at = find_concept(opened.concepts, concept) if concept else None
            if plot:
                write_charts(evidence.charts(at), plot, "" if at is None else opened.concepts[at].title)
            summaries = evidence.compare_sets(opened.runs.threshold_sets(name), chosen)
            in_use = next(summary.evaluation for summary in summaries if summary.name == IN_USE)
            rows = list(map(set_cells, summaries))
            values |= summary_json(in_use) | {"per_concept": concepts_json(in_use)}
            values["sets"] = list(map(set_json, summaries))
            lines += [as_columns([set_headings(aim), *rows]), "", *concept_lines(in_use)]
            if at is not None and (result := in_use.per_concept.get(opened.concepts[at].code)):
                lines.append(f"{result.title}: {confusion_sentences(result.confusion)}")
            lines.append(f"{basis_sentence(evidence)} Figures are held out. The aim is {aim}.")
    report(as_json, values, *lines, *values["notes"])
