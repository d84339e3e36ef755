"""Runs side by side, by the aim's held-out figure on today's validation labels."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ccd.analysis.evaluation import Evaluation, evaluation_on
from ccd.analysis.judging import Judge
from ccd.base.errors import UserError
from ccd.domain.aim import Aim, aim_of
from ccd.domain.metrics import Counts
from ccd.domain.runs import Run, RunRecord
from ccd.storage.project import Project


@dataclass(frozen=True)
class RunSummary:
    """`evaluation` is None for a run that is damaged, or that no labelled validation image can judge."""

    record: RunRecord
    evaluation: Evaluation | None = None


@dataclass(frozen=True)
class Comparison:
    """Paired, on the images that can judge both runs. Differences are the first run's figure less the second's.

    `difference` is in the mean F1 over images. `lead` is in the aim's headline figure, which for the challenge is the
    same. `differing` starts with the images whose F1 differs most.
    """

    first: str
    second: str
    aim: Aim
    images: int
    difference: float
    interval: tuple[float, float]
    lead: float
    lead_interval: tuple[float, float]
    first_better: int
    second_better: int
    differing: list[int]

    @property
    def clearly_better(self) -> str | None:
        """The run that leads by more than chance would explain, if one does."""
        low, high = self.lead_interval
        return self.first if low > 0 else self.second if high < 0 else None


def run_summaries(project: Project) -> list[RunSummary]:
    judge, records = Judge(project), project.runs.records()
    evaluations = {
        run.record.run: evaluation_on(judge, run, images)
        for run in _loaded(project, [record.run for record in records])
        if len(images := judge.images([run]))
    }
    return [RunSummary(record, evaluations.get(record.run)) for record in records]


def compare_runs(project: Project, first: str, second: str) -> Comparison:
    """Runs are named by id or by number."""
    if (comparison := _compare(Judge(project), project.runs.load(first), project.runs.load(second))) is None:
        raise UserError("No labelled validation image can judge both of these runs, so they cannot be compared.")
    return comparison


def run_to_end_on(project: Project, runs: Sequence[str]) -> str:
    """Of a queue's runs, the best. One that also shows where a finding is gives way only to a clearly better one."""
    judge, loaded = Judge(project), _loaded(project, runs)
    if (best := _best(judge, loaded)) is None:
        return runs[-1]
    if aim_of(project) is Aim.FINDINGS and (locating := _best(judge, [run for run in loaded if run.record.locates])):
        comparison = _compare(judge, best, locating)
        if not (comparison and comparison.clearly_better == best.record.run):
            return locating.record.run
    return best.record.run


def better_run(project: Project, run: Run) -> Comparison | None:
    """The comparison with the run that beats this one by most, among those that clearly do. That run is `first`."""
    judge = Judge(project)
    others = (other for other in _loaded(project) if other.record.run != run.record.run)
    clear = [each for other in others if (each := _compare(judge, other, run)) and each.clearly_better == each.first]
    return max(clear, key=lambda comparison: comparison.lead, default=None)


def _loaded(project: Project, names: Iterable[str] | None = None) -> list[Run]:
    """Without the runs that are damaged."""
    runs = []
    for name in [record.run for record in project.runs.records()] if names is None else names:
        with suppress(UserError):
            runs.append(project.runs.load(name))
    return runs


def _best(judge: Judge, runs: list[Run]) -> Run | None:
    best = None
    for run in [run for run in runs if len(judge.images([run]))]:
        if best is None or ((comparison := _compare(judge, run, best)) and comparison.lead >= 0):
            best = run
    return best


def _compare(judge: Judge, first: Run, second: Run) -> Comparison | None:
    if not len(images := judge.images([first, second])):
        return None
    ours, theirs = judge.outcome(first, images), judge.outcome(second, images)
    difference, lead = (ours.headline(aim).minus(theirs.headline(aim)) for aim in (Aim.CHALLENGE, judge.aim))
    lists = [each.submitted if judge.aim is Aim.CHALLENGE else each.suggested for each in (ours, theirs)]
    gaps = Counts.of_matrix(lists[0], ours.truth).f1() - Counts.of_matrix(lists[1], ours.truth).f1()
    differing = np.flatnonzero((lists[0].astype(bool) != lists[1].astype(bool)).sum(axis=1))
    return Comparison(
        first.record.run,
        second.record.run,
        judge.aim,
        len(images),
        difference.value or 0.0,
        difference.interval,
        lead.value or 0.0,
        lead.interval,
        int((gaps > 0).sum()),
        int((gaps < 0).sum()),
        images[differing[np.argsort(-np.abs(gaps[differing]), kind="stable")]].tolist(),
    )
