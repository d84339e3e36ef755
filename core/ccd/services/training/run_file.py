"""A run as one file, `.ccdrun`: a zip of arrays and JSON. Reading it runs no code and fetches nothing."""

import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.files import staged_file
from ccd.base.versions import upgrade
from ccd.domain.thresholds import LEVELS, Thresholds
from ccd.imaging.fingerprint import FINGERPRINT_BYTES
from ccd.models.detector import Detector, Ensemble
from ccd.models.recipe import AnyRecipe, Recipe, parse_recipe
from ccd.models.saved_head import MANIFEST
from ccd.models.weights import CONFIG, PREPROCESSOR, TENSORS

MOST_UNPACKED_BYTES = 50_000_000_000
_HEADER = "run.json"
_SEEN, _TUNED = "seen.npy", "tuned.npy"
_BUNDLED = "bundled"
_ENTRY = re.compile(
    r"(member-[0-9]{1,3}/){0,8}"
    r"(detector\.json|head\.npz|extractor-[0-9]\.npz|backbone-[0-9]/((preprocessor_)?config\.json|model\.safetensors))"
)


def _to_format_2(header: dict[str, Any]) -> dict[str, Any]:
    rules = [
        [at, rule["level"], rule["locked"], rule["off"], rule["tuned"]]
        for at, rule in enumerate(header["rules"].values())
    ]
    return {"codes": list(header["rules"]), "thresholds": [header["overall"], False, rules], "retired": []}


_STEPS = [_to_format_2]


@dataclass(frozen=True)
class RunHeader:
    """What a file says beside its detector.

    The concepts of `thresholds` are places in `codes`, and the images that they were tuned on are rows of `tuned`.
    `seen` and `tuned` are fingerprints of pictures. A file of format 1 does not say what it has `seen`.
    """

    codes: list[str]
    thresholds: Thresholds
    retired: list[str]
    seen: np.ndarray | None
    tuned: np.ndarray


@dataclass(frozen=True)
class RunFile:
    path: Path
    recipe: AnyRecipe
    header: RunHeader
    entries: list[zipfile.ZipInfo]

    def unpack_detector(self, folder: Path) -> None:
        try:
            with zipfile.ZipFile(self.path) as archive:
                archive.extractall(folder, self.entries)
        except DAMAGED_ZIP as error:
            raise UserError(f"{self.path} is damaged. Copy or save it again.") from error


def write_run_file(target: Path, header: RunHeader, detector: Detector | Ensemble, folder: Path) -> None:
    """`folder` holds the saved detector."""
    stored = {"codes": header.codes, "thresholds": header.thresholds.to_stored(), "retired": header.retired}
    with staged_file(target) as staging, zipfile.ZipFile(staging, "w", strict_timestamps=False) as archive:
        archive.writestr(_HEADER, json.dumps({"format": len(_STEPS) + 1, **stored}))
        for name, fingerprints in ((_SEEN, header.seen), (_TUNED, header.tuned)):
            if fingerprints is not None:
                with archive.open(name, "w") as file:
                    np.save(file, fingerprints)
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
            if not extractor.settings.reads_pixels:
                raise UserError("This run rests on imported features, so it cannot score other images.")
            yield f"{prefix}extractor-{at}.npz", folder / f"extractor-{at}.npz"
            if (backbone := extractor.backbone) is None:
                continue
            manifest["recipe"]["features"][at]["backbone"] = _BUNDLED  # it may be a path on this machine
            has_weights = extractor.settings.keeps_backbone_weights
            if _is_keras_preset(backbone.read(CONFIG)) or not (has_weights or TENSORS in backbone.files):
                raise UserError(f"Only a backbone with {CONFIG} and one {TENSORS} can travel in a run's file.")
            for name in {CONFIG, PREPROCESSOR} & backbone.files.keys():
                public = {key: value for key, value in backbone.read(name).items() if not key.startswith("_")}
                yield f"{prefix}backbone-{at}/{name}", public
            if not has_weights:
                yield f"{prefix}backbone-{at}/{TENSORS}", backbone.files[TENSORS]
    yield prefix + MANIFEST, manifest


def _is_keras_preset(config: dict[str, object]) -> bool:
    """Such a configuration names Python classes to import and call. The others hold only numbers and names."""
    return "registered_name" in config


def read_run_file(path: Path) -> RunFile:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise UserError(f"{path} unpacks to more than the limit of {MOST_UNPACKED_BYTES // 10**9} GB.")
            stored = json.loads(archive.read(_HEADER))
            header = _header(upgrade(path, stored, stored["format"], _STEPS), archive)
            entries = [entry for entry in archive.infolist() if entry.filename not in (_HEADER, _SEEN, _TUNED)]
            _check_entries(path, archive, [entry.filename for entry in entries])
            return RunFile(path, parse_recipe(json.loads(archive.read(MANIFEST))["recipe"]), header, entries)
    except (*DAMAGED_ZIP, LookupError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is not a saved CCD run, or is damaged. Save the run again.") from error


def _header(stored: dict[str, Any], archive: zipfile.ZipFile) -> RunHeader:
    def fingerprints(name: str) -> np.ndarray:
        if name not in archive.namelist():
            return np.empty((0, FINGERPRINT_BYTES), np.uint8)
        with archive.open(name) as file:
            return np.load(file, allow_pickle=False).astype(np.uint8).reshape(-1, FINGERPRINT_BYTES)

    thresholds, tuned = Thresholds.from_stored(stored["thresholds"]), fingerprints(_TUNED)
    if not 1 <= thresholds.overall <= LEVELS or thresholds.tuned_images().max(initial=-1) >= len(tuned):
        raise ValueError("the thresholds are damaged")
    seen = fingerprints(_SEEN) if _SEEN in archive.namelist() else None
    return RunHeader(list(map(str, stored["codes"])), thresholds, list(map(str, stored["retired"])), seen, tuned)


def _check_entries(path: Path, archive: zipfile.ZipFile, names: list[str]) -> None:
    for name in names:
        if not _ENTRY.fullmatch(name) or (
            name.endswith(f"/{CONFIG}") and _is_keras_preset(json.loads(archive.read(name)))
        ):
            raise UserError(f"{path} holds {name[:80]}, which CCD does not write and will not load.")
        recipe = parse_recipe(json.loads(archive.read(name))["recipe"]) if name.endswith(MANIFEST) else None
        for at, part in enumerate(recipe.features if isinstance(recipe, Recipe) else ()):
            is_bundled = any(other.startswith(f"{name.removesuffix(MANIFEST)}backbone-{at}/") for other in names)
            if not part.reads_pixels or (part.needs_backbone and not is_bundled):
                raise UserError(f"{path} refers to files outside itself, which CCD will not load.")
