"""The formats on offer, and what an export uses when the user names none."""

from pathlib import Path

from ccd.analysis.judging import submits_to_challenge
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.formats.editions import DEFAULT_EDITION, EDITIONS
from ccd.storage.project import Project

PLAIN_CSV, SCORES, LOCATIONS, LABELS, CASES = "csv", "scores", "locations", "labels", "cases"
REVIEWED_CSV, REVIEWED_JSONL, REPORTS, DECISIONS = "reviewed-csv", "reviewed-jsonl", "dicom-sr", "decisions"
OF_A_RUN = (*EDITIONS, PLAIN_CSV, SCORES)
OF_A_PROJECT = (LABELS, CASES, REVIEWED_CSV, REVIEWED_JSONL, REPORTS, DECISIONS)


def usual_split(project: Project) -> Split | None:
    """For a submission. None stands for all images."""
    return Split.TEST if project.images.in_split(Split.TEST).any() else None


def usual_format(project: Project, run: Run) -> str:
    return DEFAULT_EDITION.name if submits_to_challenge(project, run) else PLAIN_CSV


def format_for(project: Project, target: Path, run: str | None) -> str:
    return REVIEWED_JSONL if target.suffix.lower() == ".jsonl" else usual_format(project, project.runs.load(run))
