"""A fitted detector: any extractors under any head, or an ensemble of such."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ccd.base.blocks import in_blocks
from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.progress import Progress
from ccd.base.versions import check_format
from ccd.domain.concepts import Concept, concept_key
from ccd.domain.metrics import ranking_quality
from ccd.models.context import ModelContext
from ccd.models.features import Features
from ccd.models.migration import extractor_state_of_format_1
from ccd.models.protocols import Extractor, Head, HeadFit
from ccd.models.recipe import AnyRecipe, EnsembleRecipe, Recipe, parse_recipe
from ccd.models.registry import EXTRACTORS, HEADS
from ccd.models.saved_head import MANIFEST, load_head
from ccd.models.settings import ExtractorSettings, HeadSettings
from ccd.models.stored import read_arrays, within, write_arrays
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights, find_weights, weights_in

FORMAT = 2


@dataclass(frozen=True)
class Predictions:
    """The features of a context's images. `score` takes image ids and returns shape (images, concepts)."""

    features: Features
    score: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Detector:
    """`columns` are those of the head's outputs that are switched on. `concepts` and `frequencies` follow them."""

    recipe: Recipe
    concepts: list[Concept]
    frequencies: np.ndarray
    columns: np.ndarray
    extractors: list[Extractor]
    head: Head

    @property
    def keeps_image_features(self) -> bool:
        return self.recipe.keeps_image_features

    @property
    def reads_pixels(self) -> bool:
        return self.recipe.reads_pixels

    def read(self, context: ModelContext, features: Features | None = None) -> Predictions:
        """Computes the features that are not cached yet, unless they are given."""
        known = features or extract(self.recipe, self.extractors, context)
        return Predictions(known, lambda images: _scores(self.recipe.head, self.head, known, images)[:, self.columns])

    @property
    def extractor_count(self) -> int:
        return len(self.extractors)

    def remembers(self, features: Features, images: np.ndarray) -> np.ndarray:
        """Returns a mask of the images that the head recognises as training images. `features` are from `read`."""
        masks = [self.head.remembers(features.take(block)) for block in in_blocks(images)]
        return np.concatenate([np.zeros(0, bool), *masks])

    def save(self, folder: Path) -> None:
        digests = [extractor.backbone and extractor.backbone.digest for extractor in self.extractors]
        _write_manifest(folder, self.recipe, self.concepts, backbones=digests)
        with HEADS.blaming_plugin(self.recipe.head):
            state = _prefixed("head.", self.head.state())
            write_arrays(folder / "head.npz", {"frequencies": self.frequencies, "columns": self.columns, **state})
        for at, extractor in enumerate(self.extractors):
            with EXTRACTORS.blaming_plugin(extractor.settings):
                write_arrays(folder / f"extractor-{at}.npz", _prefixed("extractor.", extractor.state))


@dataclass(frozen=True)
class Ensemble:
    recipe: EnsembleRecipe
    concepts: list[Concept]
    members: list["Detector | Ensemble"]
    weights: list[float]

    @property
    def keeps_image_features(self) -> bool:
        return any(member.keeps_image_features for member in self.members)

    @property
    def reads_pixels(self) -> bool:
        return all(member.reads_pixels for member in self.members)

    def read(self, context: ModelContext) -> Predictions:
        member_predictions = [member.read(context) for member in self.members]
        places = {concept_key(concept.code): at for at, concept in enumerate(self.concepts)}
        columns = [np.array([places[concept_key(c.code)] for c in member.concepts]) for member in self.members]

        def score(images: np.ndarray) -> np.ndarray:
            return blend(
                [predictions.score(images) for predictions in member_predictions], columns, self.weights, len(places)
            )

        return Predictions(
            Features([part for predictions in member_predictions for part in predictions.features.parts]), score
        )

    @property
    def extractor_count(self) -> int:
        return sum(member.extractor_count for member in self.members)

    def remembers(self, features: Features, images: np.ndarray) -> np.ndarray:
        """Returns a mask of the images that any member recognises as training images. `features` are from `read`."""
        found, parts = np.zeros(len(images), bool), iter(features.parts)
        for member in self.members:
            found |= member.remembers(Features(list(islice(parts, member.extractor_count))), images)
        return found

    @staticmethod
    def assemble(
        folder: Path, recipe: EnsembleRecipe, concepts: list[Concept], members: list[Path], weights: list[float]
    ) -> None:
        """Saves an ensemble of saved detectors. It gets its own copies, so it outlives their runs."""
        _write_manifest(folder, recipe, concepts, weights=weights)
        for at, member in enumerate(members):
            shutil.copytree(member, folder / f"member-{at}")


def blend(
    scores: Sequence[np.ndarray], columns: Sequence[np.ndarray], weights: Sequence[float], width: int
) -> np.ndarray:
    """Returns scores of shape (images, width): for each concept, the weighted mean of the members that model it."""
    total, shares = np.zeros((len(scores[0]), width), np.float32), np.zeros(width, np.float32)
    for values, at, weight in zip(scores, columns, weights, strict=True):
        total[:, at] += np.float32(weight) * values
        shares[at] += weight
    return total / shares


def fit_extractors(recipe: Recipe, data: TrainingData | None, context: ModelContext) -> list[Extractor]:
    """`data` may be None unless `recipe.trains_extractors`."""
    extractors = []
    for settings in recipe.features:
        backbone = _find_backbone(settings, context.progress)
        with EXTRACTORS.blaming_plugin(settings):
            extractors.append(EXTRACTORS[settings.kind].fitted_type.fit(settings, backbone, data, context))
    return extractors


def extract(recipe: Recipe, extractors: Sequence[Extractor], context: ModelContext) -> Features:
    """Returns what the recipe's head reads, for all readable images of the context."""
    parts, patches = [], []
    for extractor in extractors:
        with EXTRACTORS.blaming_plugin(extractor.settings):
            parts.append(extractor.embed(context))
            if recipe.head.reads_patches and extractor.settings.has_patches:
                patches.append(extractor.embed_patches(context))
    first = extractors[0]
    output = (first.state["output.kernel"], first.state["output.bias"]) if first.settings.has_output_layer else None
    return Features(parts, recipe.share_values, patches, output)


def fit_detector(
    recipe: Recipe, training_data: TrainingData, concepts: Sequence[Concept], context: ModelContext
) -> tuple[Detector, Predictions, bool]:
    """Returns the detector, its predictions, and whether those for training images are out-of-fold.

    The detector's recipe has every number of epochs filled in, so that it repeats the run on any device.
    """
    extractors = fit_extractors(recipe, training_data, context)
    context.logger.details["arithmetic"] = [extractor.arithmetic for extractor in extractors]
    context.logger.details["shares_features"] = recipe.reads_pixels and not recipe.trains_extractors
    features = extract(recipe, extractors, context)
    data = training_data.only(features.images)
    with HEADS.blaming_plugin(recipe.head):
        fit: HeadFit = HEADS[recipe.head.kind].fitted_type.fit(recipe.head, features, data, context.runtime)
        head, left_out, training = fit.head, fit.out_of_fold, data.training
        if recipe.head.out_of_fold and getattr(left_out, "shape", None) != (len(training), len(data.concepts)):
            raise ValueError("out_of_fold must have the shape (training images, concepts)")

    columns = np.arange(len(data.concepts))
    if recipe.auc_filter:
        columns = _better_than_chance(partial(_scores, recipe.head, head, features), data)
        context.logger.details["switched_off"] = len(data.concepts) - len(columns)
    parts = {"features": [extractor.settings for extractor in extractors], "head": fit.settings or recipe.head}
    modelled = [concepts[concept] for concept in data.concepts[columns]]
    detector = Detector(
        recipe.model_copy(update=parts), modelled, training.frequencies[columns], columns, extractors, head
    )
    predictions = detector.read(context, features)
    if left_out is None:
        return detector, predictions, False

    def score(images: np.ndarray) -> np.ndarray:
        seen = np.isin(images, training.images)
        values = np.empty((len(images), len(columns)), np.float32)
        values[seen] = left_out[np.searchsorted(training.images, images[seen])][:, columns]
        if not seen.all():
            values[~seen] = predictions.score(images[~seen])
        return values

    return detector, replace(predictions, score=score), recipe.is_out_of_fold


def _scores(settings: HeadSettings, head: Head, features: Features, images: np.ndarray) -> np.ndarray:
    with HEADS.blaming_plugin(settings):
        scores = head.score_images(features, images)
        if HEADS[settings.kind].is_plugin and not (
            scores.ndim == 2 and len(scores) == len(images) and ((scores >= 0) & (scores <= 1)).all()
        ):
            raise ValueError("score must return probabilities of shape (images, concepts)")
    return scores


def _better_than_chance(score: Callable[[np.ndarray], np.ndarray], data: TrainingData) -> np.ndarray:
    """Returns the columns whose validation AUC is at least 0.5, or cannot be judged."""
    validation, worse = data.validation, np.zeros(len(data.concepts), bool)
    if len(validation):
        scores = np.concatenate([score(images) for images in in_blocks(validation.images)])
        worse = ranking_quality(scores, *validation.truth.dense(np.arange(len(validation))))[0] < 0.5
    if worse.all():
        raise UserError("Every concept's validation AUC is under 0.5. Train for longer, or set auc_filter=false.")
    return np.flatnonzero(~worse)


def _write_manifest(folder: Path, recipe: AnyRecipe, concepts: list[Concept], **rest: object) -> None:
    folder.mkdir()
    manifest = {
        "format": FORMAT,
        "recipe": recipe.model_dump(),
        "concepts": [(each.code, each.name) for each in concepts],
        **rest,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest))


def load_detector(folder: Path, progress: Progress) -> Detector | Ensemble:
    """A backbone's files are taken from the folder if they are there, and are otherwise found by their name."""
    try:
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
        check_format("This run", manifest.setdefault("format", 1), FORMAT)
        recipe = parse_recipe(manifest["recipe"])
        concepts = [Concept(str(code), str(name)) for code, name in manifest["concepts"]]
        if isinstance(recipe, EnsembleRecipe):
            weights = [float(weight) for weight in manifest["weights"]]
            members = [load_detector(folder / f"member-{at}", progress) for at in range(len(weights))]
            return Ensemble(recipe, concepts, members, weights)
        head, columns, frequencies = load_head(folder, recipe.head)
        extractors = list(_load_extractors(folder, recipe, manifest, progress))
        return Detector(recipe, concepts, frequencies, columns, extractors, head)
    except (*DAMAGED_ZIP, FileNotFoundError, ValueError, LookupError, TypeError) as error:
        raise UserError("The detector's files are missing or damaged. Train it, or save it, again.") from error


def _load_extractors(folder: Path, recipe: Recipe, manifest: dict[str, Any], progress: Progress) -> Iterator[Extractor]:
    for at, settings in enumerate(recipe.features):
        backbone: Weights | None
        if (bundled := folder / f"backbone-{at}").is_dir():
            backbone = weights_in(bundled)
        elif (found := _find_backbone(settings, progress)) and found.digest != manifest["backbones"][at]:
            raise UserError(f"The weights in {found.place} are not those that the run was trained with. Train again.")
        else:
            backbone = found
        arrays = read_arrays(folder / f"extractor-{at}.npz")
        state = (
            within("extractor.", arrays) if manifest["format"] > 1 else extractor_state_of_format_1(settings, arrays)
        )
        yield EXTRACTORS[settings.kind].fitted_type(settings, backbone, state)


def _find_backbone(settings: ExtractorSettings, progress: Progress) -> Weights | None:
    return find_weights(dict(settings)["backbone"], progress) if settings.needs_backbone else None


def _prefixed(prefix: str, state: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in state.items()}
