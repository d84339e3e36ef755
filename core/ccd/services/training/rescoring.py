"""Scores for images that were added or changed after a run was made."""

import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.runs import RunRecord
from ccd.models.context import ModelContext
from ccd.models.detector import load_detector
from ccd.services.training.making_runs import RunOutput, make_run
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER


def score_new_images(project: Project, progress: Progress) -> RunRecord | None:
    """A copy of the current run, with its thresholds, that has them too. None if there is nothing to score.

    The other images keep their scores, so those that were out-of-fold stay so.
    """
    if not project.runs.current:
        return None
    run = project.runs.load()
    record, folder = run.record, project.runs.folder / run.record.run / DETECTOR_FOLDER
    is_new = ~run.scores.covers(np.arange(len(project.images)))
    is_new[
        [at for at, when in project.changed_images().items() if when > datetime.fromisoformat(record.finished_at)]
    ] = True
    if not (is_new := is_new & project.images.readable).any():
        return None
    detector = load_detector(folder, progress) if folder.is_dir() else None
    if detector is None or not detector.reads_pixels:
        progress.notice(
            f"Run {record.run} rests on imported numbers, so it cannot score {counted(int(is_new.sum()), 'image')}."
        )
        return None

    def produce(context: ModelContext, staging: Path) -> RunOutput:
        context.digests = [digest if new else None for digest, new in zip(context.digests, is_new, strict=True)]
        predictions, order = detector.read(context), np.argsort(project.add_concepts(detector.concepts))
        shutil.copytree(folder, staging / DETECTOR_FOLDER)
        context.details = record.details | {"continues": record.run}
        fresh = predictions.features.images

        def score(images: np.ndarray) -> np.ndarray:
            values, new = np.empty((len(images), len(order)), np.float32), np.isin(images, fresh)
            values[~new] = run.scores.rows(images[~new])
            if new.any():
                values[new] = predictions.score(images[new])[:, order]
            return values

        images, facts = np.union1d(run.scores.images, fresh), (record.out_of_fold, record.training_images)
        output = RunOutput(record.recipe, images, run.scores.concepts, score, *facts, run.frequencies, run.thresholds)
        return replace(output, learnt=run.scores.learnt)

    made = make_run(project, record.detector, 0, progress, produce)
    for name, thresholds in project.runs.threshold_sets(record.run).items():
        project.runs.store_thresholds(made.run, thresholds, name)
    progress.notice(
        f"Run {made.run} continues {record.run}, with scores for {counted(int(is_new.sum()), 'more image')}."
    )
    return made
