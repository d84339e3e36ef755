"""Measuring and comparing runs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from ccd.analysis import evaluation
from ccd.analysis.comparison import compare_runs, run_summaries
from ccd.base.text import counted, examples
from ccd.cli.options import AsJson, ProjectFolder, RunId, report
from ccd.domain.aim import Aim, aim_of
from ccd.domain.splits import parse_split
from ccd.formats.reports import as_columns
from ccd.presentation.evaluation import evaluation_json, evaluation_lines
from ccd.presentation.runs import comparison_sentences, concepts_by_run, run_json, run_rows
from ccd.presentation.thresholds import UNTUNED_FOR_FINDINGS
from ccd.services.run_table import write_run_table
from ccd.services.thresholds import for_challenge, lacks_operating_points
from ccd.storage.project import Project


def evaluate(
    project: ProjectFolder,
    split: Annotated[str, Option(help="train, valid or test.")] = "valid",
    run: RunId = None,
    as_json: AsJson = False,
) -> None:
    """Measure a run on the fully labelled images of a split that it has not learnt."""
    with Project(project) as opened:
        loaded = opened.runs.load(run)
        result = evaluation.evaluate(opened, loaded, parse_split(split))
        values = {"run": loaded.record.run, "split": split, "threshold": loaded.threshold}
        values["challenge_threshold"] = for_challenge(loaded).threshold
        advice = [f"{UNTUNED_FOR_FINDINGS} Try: ccd tune PROJECT"] * lacks_operating_points(loaded, result.aim)
    report(as_json, values | evaluation_json(result), *evaluation_lines(result, parse_split(split)), *advice)


def runs(
    project: ProjectFolder,
    out: Annotated[Path | None, Option(help="Also write the table: as .csv, .md or .tex.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the runs with their metrics on the validation images."""
    with Project(project) as opened:
        summaries, current, aim = run_summaries(opened), opened.runs.current, aim_of(opened)
    rows = run_rows(summaries, aim)
    if out:
        write_run_table(rows, out)
    lines = [as_columns(rows), f"The aim is {aim}. The current run is {current}."]
    if aim is Aim.FINDINGS and (by_concept := concepts_by_run(summaries)):
        lines = [as_columns(by_concept), "", *lines]
    if picked := [each.record.run for each in summaries if each.evaluation and each.evaluation.chose_on_these]:
        lines.append(f"These images also picked the epoch or the concepts of {examples(picked)}, which flatters.")
    values = {
        "runs": [run_json(each, opened.images.has_dicom) for each in summaries],
        "current_run": current,
        "aim": aim,
    }
    report(as_json, values, *lines if summaries else ["No runs yet."])


def compare(project: ProjectFolder, first: str, second: str, as_json: AsJson = False) -> None:
    """Compare two runs image by image."""
    with Project(project) as opened:
        comparison = compare_runs(opened, first, second)
        ids = opened.exported_ids(identify=False)
        differing = [ids[image] for image in comparison.differing]
    where = f"They differ on {counted(len(differing), 'image')}" + (
        f", most on {examples(differing)}." if differing else "."
    )
    report(as_json, asdict(comparison) | {"differing": differing}, comparison_sentences(comparison), where)


def use(project: ProjectFolder, run: str, as_json: AsJson = False) -> None:
    """Make a run the current one."""
    with Project(project) as opened:
        opened.runs.make_current(run := opened.runs.resolve(run).run)
    report(as_json, {"current_run": run}, f"The current run is {run}.")
