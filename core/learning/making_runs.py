"""What every new run goes through, whether it is trained, combined, imported or applied."""

import platform
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from core.evaluation import measure_run
from core.jobs.progress import Progress
from core.learning.workbench import Workbench, in_blocks
from core.project.database import now
from core.project.runs import FREQUENCIES, RECONSTRUCTIONS, RunRecord, allocate_scores, open_run
from core.project.store import Project
from core.scores import Scores
from core.splits import Split
from core.text import counted
from core.thresholds import best_threshold, median_threshold

_VERSIONED = ("ccd", "numpy", "keras", "keras-hub", "tensorflow", "jax", "torch", "pillow")
_THRESHOLD_WITHOUT_LABELS = 0.5


@dataclass(frozen=True)
class Product:
    """`score` gives images × `concepts` for any of `images`. The concepts are the project's ids, in any order."""

    recipe: dict[str, Any]
    images: np.ndarray
    concepts: np.ndarray
    score: Callable[[np.ndarray], np.ndarray]
    out_of_fold: bool
    training_images: int = 0
    frequencies: np.ndarray | None = None


def make_run(
    project: Project, name: str, seed: int, progress: Progress, produce: Callable[[Workbench, Path], Product]
) -> RunRecord:
    """`produce` may write to the run's folder. The run appears whole or not at all, and becomes the current one."""
    started = time.monotonic()
    with project.runs.stage(name) as (run, folder):
        bench = Workbench.of_project(project, progress, seed)
        if moved := project.top_up_validation():
            progress.notice(f"Held out {counted(moved, 'image')} for validation.")
        product = produce(bench, folder)
        scores = _write_scores(product, folder, progress)
        if bench.picture:
            (folder / RECONSTRUCTIONS).write_bytes(bench.picture)

        progress.begin("Tuning the threshold")
        truth = project.truth()
        judged = truth.complete & scores.covers(np.arange(len(project.images)))
        validation, training = (judged & project.images.in_split(split) for split in (Split.VALID, Split.TRAIN))
        rule = product.recipe["threshold"]
        # Scores of images that a detector has learnt are too good, and serve only if there is nothing else.
        pooled = (product.out_of_fold and rule == "best") or not validation.any()
        tuning = np.flatnonzero(validation | (training & pooled))
        if not isinstance(rule, str):
            threshold = float(rule)
        elif not len(tuning):
            threshold = _THRESHOLD_WITHOUT_LABELS
        else:
            threshold = (
                best_threshold(scores, truth, tuning) if rule == "best" else median_threshold(scores, truth, tuning)
            )
        del scores  # Windows cannot rename a folder while a file in it is mapped

        record = RunRecord(
            run=run,
            detector=name,
            recipe=product.recipe,
            finished_at=now(),
            seconds=round(time.monotonic() - started, 2),
            device=bench.device,
            f1=None,
            training_images=product.training_images,
            out_of_fold=product.out_of_fold,
            details={"modelled_concepts": len(product.concepts), **bench.details, "versions": _versions()},
            epochs=[asdict(epoch) for epoch in bench.epochs],
        )
        if validation.any():
            f1 = measure_run(open_run(folder, record, threshold), truth, np.flatnonzero(validation)).f1
            record = replace(record, f1=f1)
    project.runs.register(record, threshold)
    return record


def _write_scores(product: Product, folder: Path, progress: Progress) -> Scores:
    order = np.argsort(product.concepts)
    scores = allocate_scores(folder, product.images, product.concepts[order])
    if product.frequencies is not None:
        np.save(folder / FREQUENCIES, product.frequencies[order])
    progress.begin("Scoring images", len(scores.images))
    for rows in in_blocks(np.arange(len(scores.images))):
        scores.values[rows] = product.score(scores.images[rows])[:, order]
        progress.advance(len(rows))
    return scores


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _VERSIONED:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions
