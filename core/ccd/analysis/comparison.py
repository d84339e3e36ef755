"""Runs side by side, on today's validation labels."""

from dataclasses import dataclass

import numpy as np

from ccd.analysis.evaluation import count_hits, labelled_in, shared_validation
from ccd.base.errors import UserError
from ccd.domain.metrics import Metrics, bootstrap_interval, summarise
from ccd.domain.runs import RunRecord
from ccd.domain.splits import Split
from ccd.storage.project import Project


@dataclass(frozen=True)
class RunSummary:
    """`metrics` and `interval` are None for a run that is damaged, or that no labelled validation image can judge."""

    record: RunRecord
    metrics: Metrics | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Comparison:
    """`difference` is the first run's F1 less the second's. `differing` starts with the widest gaps in F1."""

    first: str
    second: str
    images: int
    difference: float
    interval: tuple[float, float]
    first_better: int
    second_better: int
    differing: list[int]

    def as_text(self) -> str:
        low, high = self.interval
        better = self.first if self.difference > 0 else self.second
        verdict = "The difference may be chance" if low <= 0 <= high else f"{better} is better"
        return (
            f"{verdict}: F1 of {self.first} less {self.second} is {self.difference:+.3f} (95% interval {low:+.3f} to"
            f" {high:+.3f}). Of {self.images:,} validation images, the first does better on {self.first_better:,} and"
            f" the second on {self.second_better:,}."
        )


def run_summaries(project: Project) -> list[RunSummary]:
    truth = project.truth()
    table = []
    for record in project.runs.records():
        try:
            run = project.runs.load(record.run)
        except UserError:
            table.append(RunSummary(record))
            continue
        if len(images := labelled_in(project, run, truth, Split.VALID)):
            counts = count_hits(run, truth, images)
            table.append(RunSummary(record, summarise(counts, len(project.concepts)), bootstrap_interval(counts.f1())))
        else:
            table.append(RunSummary(record))
    return table


def compare_runs(project: Project, first: str, second: str) -> Comparison:
    """Paired: both are judged on the same images, and the interval is of their difference on each."""
    truth, runs = project.truth(), [project.runs.load(name) for name in (first, second)]
    images = shared_validation(project, runs, truth)
    if not len(images):
        raise UserError("These runs have no labelled validation image in common, so they cannot be compared.")
    gaps = count_hits(runs[0], truth, images).f1() - count_hits(runs[1], truth, images).f1()
    ours, theirs = (run.suggestions(images, len(project.concepts)).astype(bool) for run in runs)
    differing = np.flatnonzero((ours != theirs).sum(axis=1))
    ordered = images[differing[np.argsort(-np.abs(gaps[differing]), kind="stable")]].tolist()
    wins = int((gaps > 0).sum()), int((gaps < 0).sum())
    return Comparison(first, second, len(images), float(gaps.mean()), bootstrap_interval(gaps), *wins, ordered)
