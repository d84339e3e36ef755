"""Measuring and comparing runs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from ccd.analysis import evaluation
from ccd.analysis.comparison import compare_runs, run_summaries
from ccd.base.text import counted, examples
from ccd.cli.options import AsJson, ProjectFolder, RunId, report
from ccd.domain.splits import parse_split
from ccd.formats.reports import as_columns
from ccd.services.run_table import HEADINGS, run_cells, write_run_table
from ccd.storage.project import Project


def evaluate(
    project: ProjectFolder,
    split: Annotated[str, Option(help="train, valid or test.")] = "valid",
    run: RunId = None,
    as_json: AsJson = False,
) -> None:
    """Measure a run on the fully labelled images of a split."""
    with Project(project) as opened:
        loaded = opened.runs.load(run)
        metrics = asdict(evaluation.evaluate(opened, loaded, parse_split(split)))
    images = counted(metrics["images"], f"{split} image")
    report(
        as_json,
        {"run": loaded.record.run, "split": split, "threshold": loaded.threshold, **metrics},
        f"Run {loaded.record.run} on {images}, threshold {loaded.threshold:g}",
        *(f"  {name:13} {value:.4g}" for name, value in metrics.items() if name != "images"),
    )


def runs(
    project: ProjectFolder,
    out: Annotated[Path | None, Option(help="Also write the table: as .csv, .md or .tex.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the runs with their metrics on the validation images."""
    with Project(project) as opened:
        table, current = run_summaries(opened), opened.runs.current
    if out:
        write_run_table(table, out)
    lines = [as_columns([HEADINGS, *map(run_cells, table)]), f"The current run is {current}."]
    report(as_json, {"runs": list(map(asdict, table)), "current_run": current}, *lines if table else ["No runs yet."])


def compare(project: ProjectFolder, first: str, second: str, as_json: AsJson = False) -> None:
    """Compare two runs image by image."""
    with Project(project) as opened:
        comparison = compare_runs(opened, first, second)
        ids = opened.exported_ids(identify=False)
        differing = [ids[image] for image in comparison.differing]
    where = f"They differ on {counted(len(differing), 'image')}" + (
        f", most on {examples(differing)}." if differing else "."
    )
    report(as_json, asdict(comparison) | {"differing": differing}, comparison.as_text(), where)


def use(project: ProjectFolder, run: str, as_json: AsJson = False) -> None:
    """Make a run the current one."""
    with Project(project) as opened:
        opened.runs.make_current(run)
    report(as_json, {"current_run": run}, f"The current run is {run}.")
