"""Scores for images that were added or changed after a run was made."""

import shutil
from datetime import datetime
from pathlib import Path

import numpy as np

from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.groups import same_patients
from ccd.domain.runs import RunRecord
from ccd.models.context import ModelContext
from ccd.models.detector import load_detector
from ccd.services.training.columns import ConceptColumns
from ccd.services.training.exposure import (
    SEEN_ELSEWHERE,
    recognise,
    seen_elsewhere,
    seen_pictures,
    trained_images,
)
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
    finished, trained = datetime.fromisoformat(record.finished_at), trained_images(project, run)
    changed = np.array([at for at, when in project.changed_images().items() if when > finished], np.int64)
    # A training image whose header was edited keeps its out-of-fold scores. New ones would be in-sample.
    is_new[np.setdiff1d(changed, trained)] = True
    if not (is_new := is_new & project.images.readable).any():
        return None
    detector = load_detector(folder, progress) if folder.is_dir() else None
    if detector is None or not detector.reads_pixels:
        progress.notice(
            f"Run {record.run} rests on imported numbers, so it cannot score {counted(int(is_new.sum()), 'image')}."
        )
        return None

    def produce(context: ModelContext, staging: Path) -> RunOutput:
        context.images.digests = [
            digest if new else None for digest, new in zip(context.images.digests, is_new, strict=True)
        ]
        predictions = detector.read(context)
        columns = ConceptColumns.of_run(project, detector.concepts, run.scores.concepts)
        shutil.copytree(folder, staging / DETECTOR_FOLDER)
        if len(inherited := seen_elsewhere(folder.parent)):
            np.save(staging / SEEN_ELSEWHERE, inherited)
        context.logger.details = record.details | {"continues": record.run}
        fresh = predictions.features.images

        def score(images: np.ndarray) -> np.ndarray:
            values, new = np.empty((len(images), len(columns.concepts)), np.float32), np.isin(images, fresh)
            values[~new] = run.scores.rows(images[~new])
            if new.any():
                values[new] = columns(predictions.score(images[new]))
            return values

        images, added = np.union1d(run.scores.images, fresh), np.setdiff1d(fresh, run.scores.images)
        groups = project.groups()
        copies = recognise(project, added, seen_pictures(project, run))
        related = added[same_patients(np.union1d(trained, copies), groups)[added]]
        return RunOutput(
            record.recipe,
            images,
            run.scores.concepts,
            score,
            record.out_of_fold,
            record.training_images,
            run.frequencies,
            run.thresholds,
            learnt=np.union1d(run.scores.regrouped(groups).learnt, related),
            trained=trained,
        )

    made = make_run(project, record.detector, 0, progress, produce)
    for name, thresholds in project.runs.threshold_sets(record.run).items():
        project.runs.store_thresholds(made.run, thresholds, name)
    progress.notice(
        f"Run {made.run} continues {record.run}, with scores for {counted(int(is_new.sum()), 'more image')}."
    )
    return made
