"""Runs that come from elsewhere or go there: imported scores, and a run as one file."""

from pathlib import Path

import numpy as np

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.concepts import Concept, concept_key
from ccd.domain.groups import same_patients
from ccd.domain.privacy import table_title
from ccd.domain.runs import Run, RunRecord
from ccd.domain.splits import Split
from ccd.domain.thresholds import Thresholds
from ccd.formats.matrices import read_scores
from ccd.models.context import ModelContext
from ccd.models.detector import Detector, load_detector
from ccd.services.importing.checking import check_files
from ccd.services.training.columns import ConceptColumns
from ccd.services.training.exposure import SEEN_ELSEWHERE, recognise, seen_pictures
from ccd.services.training.making_runs import RunOutput, make_run
from ccd.services.training.run_file import RunHeader, read_run_file, write_run_file
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER


def import_scores(project: Project, path: Path, progress: Progress) -> RunRecord:
    """Nothing says whether its scores for training images are out-of-fold, so they are not taken to be."""
    progress.begin("Reading scores")
    matrix = read_scores(path)
    rows = matrix.rows_of(project.exported_ids(False), project.image_index(), progress)
    name = table_title(path, "a file") if project.images.has_dicom else path.name

    def produce(context: ModelContext, folder: Path) -> RunOutput:
        context.logger.device = "none (imported)"
        columns = ConceptColumns.of(project, [Concept(code) for code in matrix.concepts])
        training = np.flatnonzero(project.images.in_split(Split.TRAIN) & (rows >= 0))
        return RunOutput(
            {"file": name, "threshold": "best"},
            np.flatnonzero(rows >= 0),
            columns.concepts,
            lambda images: columns(matrix.values[rows[images]]),
            out_of_fold=False,
            learnt=training,
            trained=training,
        )

    return make_run(project, "imported", 0, progress, produce)


def save_run(
    project: Project, run_id: str | None, target: Path, progress: Progress, allow_image_features: bool
) -> None:
    """One file with all that is needed to score other images offline, and no image id or path."""
    run = project.runs.load(run_id)
    folder = project.runs.folder / run.record.run / DETECTOR_FOLDER
    if not folder.is_dir():
        raise UserError(f"Run {run.record.run} rests on imported scores, so it cannot score other images.")
    if run.record.details["keeps_image_features"] and not allow_image_features:
        raise UserError(
            f"The head of run {run.record.run} keeps a feature vector for each training image, which the file would"
            " carry. Add --allow-image-features, or train with head=logistic."
        )
    if not project.fingerprints()[project.images.readable].any(axis=1).all():  # as in a project of format 1
        check_files(project, progress)
    progress.begin("Saving the run")
    detector = load_detector(folder, progress)
    write_run_file(target, _header_of(project, run), detector, folder)


def _header_of(project: Project, run: Run) -> RunHeader:
    concepts, tuned = run.scores.concepts.tolist(), run.thresholds.tuned_images()
    fingerprints, rows = np.unique(project.fingerprints()[tuned], axis=0, return_index=True)
    places = np.full(len(project.images), -1)
    places[tuned[rows]] = np.arange(len(rows))
    thresholds = run.thresholds.renumbered({concept: at for at, concept in enumerate(concepts)}, places)
    codes = [project.concepts[concept].code for concept in concepts]
    retired = [code for code, concept in zip(codes, concepts, strict=True) if concept in run.retired]
    is_known = run.record.out_of_fold or "applied_from" not in run.record.details
    return RunHeader(codes, thresholds, retired, seen_pictures(project, run) if is_known else None, fingerprints)


def apply_run(project: Project, path: Path, progress: Progress) -> RunRecord:
    """Scores the project's images with a saved run, at its thresholds. Images that it has seen do not judge it."""
    file = read_run_file(path)
    header = file.header

    def produce(context: ModelContext, folder: Path) -> RunOutput:
        progress.begin("Unpacking the run")
        file.unpack_detector(folder / DETECTOR_FOLDER)
        detector = load_detector(folder / DETECTOR_FOLDER, progress)
        predictions = detector.read(context)
        context.logger.details |= {
            "applied_from": "a saved run" if project.images.has_dicom else path.name,
            "keeps_image_features": detector.keeps_image_features,
        }
        columns = ConceptColumns.of(project, detector.concepts, without=set(header.retired))
        images = predictions.features.images
        if header.seen is None:
            trained = images[detector.remembers(predictions.features, images)]
            if not detector.keeps_image_features:
                progress.notice(
                    "This file is from CCD 0.1.0, and does not say which pictures it has learnt. If any are in this"
                    " project, its figures are too good. Save the run again from its own project."
                )
        else:
            np.save(folder / SEEN_ELSEWHERE, header.seen)
            trained = recognise(project, images, header.seen)
        thresholds, unplaced = _thresholds_of(header, project, detector.concepts, columns, images)
        learnt = np.union1d(images[same_patients(trained, project.groups())[images]], unplaced)
        if len(learnt):
            count = counted(len(learnt), "image")
            progress.notice(
                f"The run has learnt from {count} of this project, or their patients. They do not judge it."
            )
        return RunOutput(
            file.recipe.model_dump(),
            images,
            columns.concepts,
            lambda block: columns(predictions.score(block)),
            out_of_fold=header.seen is not None,
            frequencies=columns(detector.frequencies[None])[0] if isinstance(detector, Detector) else None,
            thresholds=thresholds,
            learnt=learnt,
            trained=trained,
        )

    return make_run(project, file.recipe.name, file.recipe.seed, progress, produce)


def _thresholds_of(
    header: RunHeader, project: Project, given: list[Concept], columns: ConceptColumns, images: np.ndarray
) -> tuple[Thresholds, np.ndarray]:
    """Returns them with the project's ids, and the images that they were tuned on but have no held-out levels for.

    Where concepts have been merged here, the kept one's own threshold holds.
    """
    keys, places = project.vocabulary.keys(), {concept_key(code): at for at, code in enumerate(header.codes)}
    pairs = [(concept_key(each.code), target) for each, target in zip(given, columns.targets.tolist(), strict=True)]
    source = {
        target: key for key, target in sorted(pairs, key=lambda pair: keys.get(pair[0]) == pair[1]) if target >= 0
    }
    concepts = {places[key]: target for target, key in source.items() if key in places}
    by_fingerprint = {row.tobytes(): image for image, row in zip(images, project.fingerprints()[images], strict=True)}
    ids = np.array([by_fingerprint.get(row.tobytes(), -1) for row in header.tuned], np.int64)
    return header.thresholds.renumbered(concepts, ids), recognise(project, np.setdiff1d(images, ids), header.tuned)
