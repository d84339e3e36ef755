"""Runs that come from elsewhere or go there: imported scores, and a run as one file."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.files import staged_file
from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.base.versions import upgrade
from ccd.domain.concepts import Concept
from ccd.domain.runs import RunRecord
from ccd.domain.splits import Split
from ccd.domain.thresholds import FOLLOW, LEVELS, Rule, Thresholds
from ccd.formats.matrices import read_scores
from ccd.imaging.fingerprint import FINGERPRINT_BYTES
from ccd.models.context import ModelContext
from ccd.models.detector import MANIFEST, Detector, Ensemble, load_detector
from ccd.models.recipe import FinetuneSettings, ImportedSettings, parse_recipe
from ccd.models.weights import CONFIG, PREPROCESSOR, TENSORS
from ccd.services.importing.checking import check_files
from ccd.services.training.columns import ConceptColumns
from ccd.services.training.exposure import SEEN_ELSEWHERE, recognise, same_patients, seen_pictures
from ccd.services.training.making_runs import RunOutput, make_run
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER

MOST_UNPACKED_BYTES = 50_000_000_000
_HEADER = "run.json"
_BUNDLED = "bundled"
_ENTRY = re.compile(
    r"(member-[0-9]{1,3}/){0,8}"
    r"(detector\.json|head\.npz|extractor-[0-9]\.npz|backbone-[0-9]/((preprocessor_)?config\.json|model\.safetensors))"
)


def _to_format_2(header: dict[str, Any]) -> dict[str, Any]:
    return header | {"lists_seen_pictures": False}


_STEPS = [_to_format_2]


class _Header(BaseModel):
    format: int = len(_STEPS) + 1
    lists_seen_pictures: bool = True
    overall: int = Field(ge=1, le=LEVELS)
    rules: dict[str, Rule]


def import_scores(project: Project, path: Path, progress: Progress) -> RunRecord:
    """Nothing says whether its scores for training images are out-of-fold, so they are not taken to be."""
    progress.begin("Reading scores")
    matrix = read_scores(path)
    rows = matrix.rows_of(project.images.paths, project.image_index(), progress)

    def produce(context: ModelContext, folder: Path) -> RunOutput:
        context.device = "none (imported)"
        columns = ConceptColumns.of(project, [Concept(code) for code in matrix.concepts])
        training = np.flatnonzero(project.images.in_split(Split.TRAIN) & (rows >= 0))
        return RunOutput(
            {"file": path.name, "threshold": "best"},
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
    with staged_file(target) as staging, zipfile.ZipFile(staging, "w", strict_timestamps=False) as archive:
        ruled = [concept for concept in run.scores.concepts.tolist() if concept in run.thresholds.rules]
        rules = {project.concepts[concept].code: run.thresholds.rule(concept) for concept in ruled}
        archive.writestr(_HEADER, _Header(overall=run.thresholds.overall, rules=rules).model_dump_json())
        with archive.open(SEEN_ELSEWHERE, "w") as file:
            np.save(file, seen_pictures(project, run))
        for name, content in _entries(detector, folder, ""):
            archive.write(content, name) if isinstance(content, Path) else archive.writestr(name, json.dumps(content))


def _entries(detector: Detector | Ensemble, folder: Path, prefix: str) -> Iterator[tuple[str, Path | object]]:
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if isinstance(detector, Ensemble):
        for at, member in enumerate(detector.members):
            yield from _entries(member, folder / f"member-{at}", f"{prefix}member-{at}/")
    else:
        yield f"{prefix}head.npz", folder / "head.npz"
        for at, extractor in enumerate(detector.extractors):
            if isinstance(extractor.settings, ImportedSettings):
                raise UserError("This run rests on imported features, so it cannot score other images.")
            yield f"{prefix}extractor-{at}.npz", folder / f"extractor-{at}.npz"
            if (backbone := extractor.backbone) is None:
                continue
            manifest["recipe"]["features"][at]["backbone"] = _BUNDLED  # it may be a path on this machine
            finetuned = isinstance(extractor.settings, FinetuneSettings)
            if _is_keras_preset(backbone.read(CONFIG)) or not (finetuned or TENSORS in backbone.files):
                raise UserError(f"Only a backbone with {CONFIG} and one {TENSORS} can travel in a run's file.")
            for name in {CONFIG, PREPROCESSOR} & backbone.files.keys():
                public = {key: value for key, value in backbone.read(name).items() if not key.startswith("_")}
                yield f"{prefix}backbone-{at}/{name}", public
            if not finetuned:
                yield f"{prefix}backbone-{at}/{TENSORS}", backbone.files[TENSORS]
    yield prefix + MANIFEST, manifest


def _is_keras_preset(config: dict[str, object]) -> bool:
    """Such a configuration names Python classes to import and call. The others hold only numbers and names."""
    return "registered_name" in config


def apply_run(project: Project, path: Path, progress: Progress) -> RunRecord:
    """Scores the project's images with a saved run, at its thresholds. No code is run from the file, nor fetched."""
    try:
        with zipfile.ZipFile(path) as archive:
            stored = json.loads(archive.read(_HEADER))
            header = _Header.model_validate(upgrade(path, stored, stored["format"], _STEPS))
            recipe = parse_recipe(json.loads(archive.read(MANIFEST))["recipe"])
            entries = [entry for entry in archive.infolist() if entry.filename not in (_HEADER, SEEN_ELSEWHERE)]
            seen = _read_seen(archive) if header.lists_seen_pictures else None
            _check_entries(path, archive, entries)
    except (*DAMAGED_ZIP, LookupError, ValueError, TypeError) as error:
        raise UserError(f"{path} is not a saved CCD run, or is damaged. Save the run again.") from error

    def produce(context: ModelContext, folder: Path) -> RunOutput:
        progress.begin("Unpacking the run")
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder / DETECTOR_FOLDER, entries)
        except DAMAGED_ZIP as error:
            raise UserError(f"{path} is damaged. Copy or save it again.") from error
        detector = load_detector(folder / DETECTOR_FOLDER, progress)
        predictions = detector.read(context)
        context.details |= {"applied_from": path.name, "keeps_image_features": detector.keeps_image_features}
        columns = ConceptColumns.of(project, detector.concepts, {code for code, r in header.rules.items() if r.off})
        frequencies = columns(detector.frequencies[None])[0] if isinstance(detector, Detector) else None
        images, trained = predictions.features.images, np.array([], np.int64)
        if seen is not None:
            np.save(folder / SEEN_ELSEWHERE, seen)
            trained = recognise(project, images, seen)
        learnt = images[same_patients(trained, project.groups())[images]]
        if len(learnt):
            count = counted(len(learnt), "image")
            progress.notice(f"The run was trained on {count} of this project, or their patients. They do not judge it.")
        return RunOutput(
            recipe.model_dump(),
            images,
            columns.concepts,
            lambda block: columns(predictions.score(block)),
            out_of_fold=seen is not None,
            frequencies=frequencies,
            thresholds=_thresholds_of(header, project, detector.concepts, columns),
            learnt=learnt,
            trained=trained,
        )

    return make_run(project, recipe.name, recipe.seed, progress, produce)


def _thresholds_of(header: _Header, project: Project, given: list[Concept], columns: ConceptColumns) -> Thresholds:
    """Where concepts have been merged here, the kept one's own rule wins."""
    is_own = project.add_concepts(given) == columns.targets
    rules = {
        int(columns.targets[at]): header.rules.get(given[at].code, FOLLOW)
        for at in np.argsort(is_own, kind="stable")
        if columns.targets[at] >= 0
    }
    return Thresholds(header.overall).with_rules(rules)


def _read_seen(archive: zipfile.ZipFile) -> np.ndarray:
    with archive.open(SEEN_ELSEWHERE) as file:
        return np.load(file, allow_pickle=False).astype(np.uint8).reshape(-1, FINGERPRINT_BYTES)


def _check_entries(path: Path, archive: zipfile.ZipFile, entries: list[zipfile.ZipInfo]) -> None:
    if sum(entry.file_size for entry in entries) > MOST_UNPACKED_BYTES:
        raise UserError(f"{path} unpacks to more than the limit of {MOST_UNPACKED_BYTES // 10**9} GB.")
    names = [entry.filename for entry in entries]
    for name in names:
        if not _ENTRY.fullmatch(name) or (
            name.endswith(f"/{CONFIG}") and _is_keras_preset(json.loads(archive.read(name)))
        ):
            raise UserError(f"{path} holds {name[:80]}, which CCD does not write and will not load.")
        if name.endswith(MANIFEST):
            for at, part in enumerate(json.loads(archive.read(name))["recipe"].get("features", [])):
                bundle = f"{name.removesuffix(MANIFEST)}backbone-{at}/"
                needs_backbone = part["kind"] in ("pretrained", "finetune", "vgg19")
                if part["kind"] == "imported" or (needs_backbone and not any(n.startswith(bundle) for n in names)):
                    raise UserError(f"{path} refers to files outside itself, which CCD will not load.")
