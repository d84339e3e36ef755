"""The table of runs, and comparisons of two."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ccd.analysis.comparison import Comparison, RunSummary
from ccd.analysis.evaluation import Evaluation
from ccd.base.text import counted
from ccd.domain.aim import Aim
from ccd.domain.privacy import table_title
from ccd.domain.runs import RunRecord
from ccd.presentation.evaluation import MOST_CONCEPT_ROWS, metrics_json, sensitivity_and_precision, summary_json

_FIGURES = {
    Aim.CHALLENGE: ["F1", "95% interval", "Constant", "Images", "Precision", "Recall", "Exact match", "Hamming loss"],
    Aim.FINDINGS: ["Concept F1", "95% interval", "Constant", "Images", "Sensitivity", "Precision"],
}
HEADING_HELP = {
    "F1": "The mean F1 over images, held out",
    "Concept F1": "The mean of each concept's own F1, held out",
    "Constant": "What the best constant answer scores",
    "Images": "The validation images that can judge the run",
    "Sensitivity": "The mean over concepts of the share of positives that are found",
    "Precision": "The share of suggestions that are right",
}


def figure_headings(aim: Aim) -> list[str]:
    return _FIGURES[aim]


def figure_cells(evaluation: Evaluation) -> list[str]:
    """Under `figure_headings`."""
    score = evaluation.headline
    cells = [_number(score.value), f"{score.low:.3f}–{score.high:.3f}", _number(evaluation.baseline)]
    cells.append(str(evaluation.images))
    if evaluation.aim is Aim.CHALLENGE:
        shares = evaluation.share_right.value, evaluation.share_found.value, evaluation.exact_match
        return [*cells, *map(_number, shares), f"{evaluation.hamming_loss:.5f}"]
    tables = [result.confusion for result in evaluation.per_concept.values() if result.confusion.positives]
    means = [[table.sensitivity.value or 0, table.ppv.value or 0] for table in tables]
    return [*cells, *(map(_number, np.mean(means, axis=0)) if means else ["", ""])]


def run_headings(aim: Aim) -> list[str]:
    return ["Run", *_FIGURES[aim], "Seconds", "Device"]


def run_cells(summary: RunSummary, aim: Aim) -> list[str]:
    record = summary.record
    figures = figure_cells(summary.evaluation) if summary.evaluation else [""] * len(_FIGURES[aim])
    device = record.device if record.device.startswith("GPU") else record.device.partition(" ")[0]
    return [record.run, *figures, f"{record.seconds:.0f}", device]


def run_rows(summaries: Sequence[RunSummary], aim: Aim) -> list[list[str]]:
    """With headings."""
    return [run_headings(aim), *(run_cells(summary, aim) for summary in summaries)]


def concepts_by_run(summaries: Sequence[RunSummary]) -> list[list[str]]:
    """With headings: each run's sensitivity and precision for the commonest concepts. Empty if none has a positive."""
    evaluations = [summary.evaluation for summary in summaries if summary.evaluation]
    concepts = {code: result for each in evaluations for code, result in each.per_concept.items()}
    rows = [
        [result.title[:40], f"{result.confusion.positives:,}", *(_pair(each, code) for each in evaluations)]
        for code, result in list(concepts.items())[:MOST_CONCEPT_ROWS]
        if result.confusion.positives
    ]
    return [["Sensitivity / precision", "Positives", *(each.run for each in evaluations)], *rows] if rows else []


def record_json(record: RunRecord, has_dicom: bool) -> dict[str, Any]:
    """Where there is DICOM, the path of a file of features may name a patient, and is left out."""
    values = asdict(record)
    for part in values["recipe"].get("features", ()) if has_dicom else ():
        if "file" in part:
            part["file"] = table_title(Path(part["file"]), "a file")
    return values


def run_json(summary: RunSummary, has_dicom: bool) -> dict[str, Any]:
    metrics = summary.evaluation and metrics_json(summary.evaluation)
    return {"record": record_json(summary.record, has_dicom), "metrics": metrics} | summary_json(summary.evaluation)


def comparison_sentences(comparison: Comparison) -> str:
    better = comparison.clearly_better
    return (
        f"{f'{better} is better' if better else 'The difference may be chance'}: {score_name(comparison.aim)} of"
        f" {comparison.first} less {comparison.second} is {_lead(comparison)}. Of"
        f" {counted(comparison.images, 'validation image')}, the first does better on {comparison.first_better:,} and"
        f" the second on {comparison.second_better:,}."
    )


def better_run_sentence(comparison: Comparison) -> str:
    """For what `better_run` returns."""
    return (
        f"Run {comparison.first} is better than {comparison.second}: {score_name(comparison.aim)}"
        f" {_lead(comparison)} on {counted(comparison.images, 'validation image')}."
    )


def score_name(aim: Aim) -> str:
    return "F1" if aim is Aim.CHALLENGE else "the concepts' mean F1"


def _lead(comparison: Comparison) -> str:
    low, high = comparison.lead_interval
    return f"{comparison.lead:+.3f} (95% interval {low:+.3f} to {high:+.3f})"


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _pair(evaluation: Evaluation, code: str) -> str:
    result = evaluation.per_concept.get(code)
    return sensitivity_and_precision(result.confusion) if result else ""
