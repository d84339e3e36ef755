"""Runs that come from elsewhere or go there: imported scores, and a run as one file."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.files import staged_file
from ccd.base.progress import Progress
from ccd.domain.concepts import Concept
from ccd.domain.runs import RunRecord
from ccd.domain.thresholds import FOLLOW, LEVELS, Rule, Thresholds
from ccd.formats.matrices import read_scores
from ccd.models.context import ModelContext
from ccd.models.detector import MANIFEST, Detector, Ensemble, load_detector
from ccd.models.recipe import FinetuneSettings, ImportedSettings, parse_recipe
from ccd.models.weights import CONFIG, PREPROCESSOR, TENSORS
from ccd.services.training.making_runs import RunOutput, make_run
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER

RUN_FILE_FORMAT = 1
MOST_UNPACKED_BYTES = 50_000_000_000
_HEADER = "run.json"
_BUNDLED = "bundled"
_ENTRY = re.compile(
    r"(member-[0-9]{1,3}/){0,8}"
    r"(detector\.json|head\.npz|extractor-[0-9]\.npz|backbone-[0-9]/((preprocessor_)?config\.json|model\.safetensors))"
)


class _Header(BaseModel):
    format: int
    overall: int = Field(ge=1, le=LEVELS)
    rules: dict[str, Rule]


def import_scores(project: Project, path: Path, progress: Progress) -> RunRecord:
    """Nothing says whether its scores for training images are out-of-fold, so they are not taken to be."""
    progress.begin("Reading scores")
    matrix = read_scores(path)
    rows = matrix.rows_of(project.images.paths, project.image_index(), progress)

    def produce(context: ModelContext, folder: Path) -> RunOutput:
        context.device = "none (imported)"
        concepts = project.add_concepts([Concept(code) for code in matrix.concepts])
        recipe = {"file": path.name, "threshold": "best"}
        return RunOutput(recipe, np.flatnonzero(rows >= 0), concepts, lambda images: matrix.values[rows[images]], False)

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
    progress.begin("Saving the run")
    detector = load_detector(folder, progress)
    with staged_file(target) as staging, zipfile.ZipFile(staging, "w", strict_timestamps=False) as archive:
        ruled = [concept for concept in run.scores.concepts.tolist() if concept in run.thresholds.rules]
        rules = {project.concepts[concept].code: run.thresholds.rule(concept) for concept in ruled}
        archive.writestr(
            _HEADER, _Header(format=RUN_FILE_FORMAT, overall=run.thresholds.overall, rules=rules).model_dump_json()
        )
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
            if json.loads(archive.read(_HEADER))["format"] > RUN_FILE_FORMAT:
                raise UserError(f"{path} was saved by a newer CCD. Update CCD to use it.")
            header = _Header.model_validate_json(archive.read(_HEADER))
            recipe = parse_recipe(json.loads(archive.read(MANIFEST))["recipe"])
            entries = [entry for entry in archive.infolist() if entry.filename != _HEADER]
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
        frequencies = detector.frequencies if isinstance(detector, Detector) else None
        concepts = project.add_concepts(detector.concepts)
        codes = (concept.code for concept in detector.concepts)
        rules = {at: header.rules.get(code, FOLLOW) for code, at in zip(codes, concepts.tolist(), strict=True)}
        thresholds = Thresholds(header.overall).with_rules(rules)
        images = predictions.features.images
        return RunOutput(recipe.model_dump(), images, concepts, predictions.score, False, 0, frequencies, thresholds)

    return make_run(project, recipe.name, recipe.seed, progress, produce)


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
