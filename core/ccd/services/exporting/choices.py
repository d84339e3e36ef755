"""The formats on offer, and what an export uses when the user names none."""

from pathlib import Path

from ccd.domain.concepts import is_cui
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.formats.editions import DEFAULT_EDITION, EDITIONS
from ccd.storage.project import Project

PLAIN_CSV, SCORES, LABELS, CASES = "csv", "scores", "labels", "cases"
REVIEWED_CSV, REVIEWED_JSONL, REPORTS, DECISIONS = "reviewed-csv", "reviewed-jsonl", "dicom-sr", "decisions"
OF_A_RUN = (*EDITIONS, PLAIN_CSV, SCORES)
OF_A_PROJECT = (LABELS, CASES, REVIEWED_CSV, REVIEWED_JSONL, REPORTS, DECISIONS)


def usual_split(project: Project) -> Split | None:
    """For a submission. None stands for all images."""
    return Split.TEST if project.images.in_split(Split.TEST).any() else None


def predicts_cuis(project: Project, run: Run) -> bool:
    return all(is_cui(project.concepts[concept].code) for concept in run.scores.concepts if concept not in run.retired)


def usual_format(project: Project, run: Run) -> str:
    return DEFAULT_EDITION.name if predicts_cuis(project, run) and usual_split(project) else PLAIN_CSV


def format_for(project: Project, target: Path, run: str | None) -> str:
    return REVIEWED_JSONL if target.suffix.lower() == ".jsonl" else usual_format(project, project.runs.load(run))
