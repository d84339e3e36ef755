"""What every new run goes through, whether it is trained, combined, imported or applied."""

import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from ccd.analysis.evaluation import validation_f1
from ccd.analysis.judging import Judge
from ccd.base.blocks import in_blocks
from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.runs import RunRecord
from ccd.domain.splits import Split
from ccd.domain.thresholds import UNTUNED_LEVEL, Thresholds
from ccd.models.context import ModelContext
from ccd.services.features import context_of
from ccd.services.thresholds import initial_thresholds
from ccd.storage.project import Project
from ccd.storage.run_files import FREQUENCIES, open_run, write_exposure, write_record, write_scores
from ccd.storage.runs import RECONSTRUCTIONS

_VERSIONED = ("ccd", "numpy", "keras", "keras-hub", "tensorflow", "jax", "torch", "pillow")


@dataclass(frozen=True)
class RunOutput:
    """`score` gives images × `concepts` for any of `images`. The concepts are the project's ids, in any order."""

    recipe: dict[str, Any]
    images: np.ndarray
    concepts: np.ndarray
    score: Callable[[np.ndarray], np.ndarray]
    out_of_fold: bool
    training_images: int = 0
    frequencies: np.ndarray | None = None
    thresholds: Thresholds | None = None
    learnt: np.ndarray | None = None
    trained: np.ndarray | None = None
    groups: np.ndarray | None = None
    """These three are as in `Scores`. Without `groups`, today's are taken."""


def make_run(
    project: Project, name: str, seed: int, progress: Progress, produce: Callable[[ModelContext, Path], RunOutput]
) -> RunRecord:
    """`produce` may write to the run's folder. The run appears whole or not at all, and becomes the current one."""
    started = time.monotonic()
    with project.runs.stage(name) as (run, folder):
        project.runs.adopt_unlisted()
        context = context_of(project, progress, seed)
        if moved := project.top_up_validation():
            progress.notice(f"Held out {counted(moved, 'image')} for validation.")
        output = produce(context, folder)
        if output.groups is None:
            output = replace(output, groups=project.groups()[output.images])
        _write_scores(output, folder, progress)
        if context.logger.picture:
            (folder / RECONSTRUCTIONS).write_bytes(context.logger.picture)

        record = RunRecord(
            run=run,
            detector=name,
            recipe=output.recipe,
            finished_at=datetime.now(UTC).isoformat(),
            seconds=0,
            device=context.logger.device,
            f1=None,
            training_images=output.training_images,
            out_of_fold=output.out_of_fold,
            details={"modelled_concepts": len(output.concepts), **context.logger.details, "versions": _versions()},
            epochs=[asdict(epoch) for epoch in context.logger.epochs],
        )
        progress.begin("Tuning thresholds")
        made = open_run(folder, record, Thresholds(UNTUNED_LEVEL))
        thresholds = output.thresholds or initial_thresholds(project, made, progress)
        judge = Judge(project)
        f1 = validation_f1(judge, replace(made, thresholds=thresholds))
        if leaked := int(project.images.in_split(Split.VALID)[judge.leaked(made)].sum()):
            progress.notice(
                f"The run is not judged by {counted(leaked, 'validation image')} whose patient or picture is also in"
                " training. The audit lists them."
            )
        del made  # Windows cannot rename a folder while a file in it is mapped
        record = replace(record, f1=f1, seconds=round(time.monotonic() - started, 2))
        write_record(folder, record, thresholds)
    project.runs.register(record, thresholds)
    return record


def _write_scores(output: RunOutput, folder: Path, progress: Progress) -> None:
    order = np.argsort(output.concepts)
    if output.frequencies is not None:
        np.save(folder / FREQUENCIES, output.frequencies[order])

    def blocks() -> Iterator[np.ndarray]:
        progress.begin("Scoring images", len(output.images))
        for images in in_blocks(output.images):
            yield output.score(images)[:, order]
            progress.advance(len(images))

    write_scores(folder, output.images, output.concepts[order], blocks())
    learnt, trained = (np.array([], np.int64) if ids is None else ids for ids in (output.learnt, output.trained))
    write_exposure(folder, learnt, trained, output.groups)


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _VERSIONED:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions
