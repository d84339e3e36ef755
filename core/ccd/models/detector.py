"""A fitted detector: any extractors under any head, or an ensemble of such."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ccd.base.blocks import in_blocks
from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.progress import Progress
from ccd.domain.concepts import Concept, concept_key
from ccd.domain.metrics import ranking_quality
from ccd.models.context import Features, ModelContext
from ccd.models.costs import head_epochs
from ccd.models.extractors.extractor import Extractor, find_backbone
from ccd.models.heads.dense import DenseHead, fit_dense
from ccd.models.heads.neighbours import NeighbourHead, fit_neighbours
from ccd.models.heads.ridge import RidgeHead, fit_ridge
from ccd.models.recipe import (
    AnyRecipe,
    Classifier,
    DenseSettings,
    EnsembleRecipe,
    NeighbourSettings,
    Recipe,
    RidgeSettings,
    parse_recipe,
)
from ccd.models.stored import from_arrays, read_arrays, to_arrays
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights, weights_in

MANIFEST = "detector.json"
Head = RidgeHead | NeighbourHead | DenseHead
_HEAD_TYPES: dict[str, type[Head]] = {"ridge": RidgeHead, "knn": NeighbourHead}


@dataclass(frozen=True)
class Predictions:
    """A detector's view of some images: their features, and the way to their scores (images × its concepts)."""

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
        return not isinstance(self.head, DenseHead)

    @property
    def reads_pixels(self) -> bool:
        return all(part.kind != "imported" for part in self.recipe.features)

    def read(self, context: ModelContext, features: Features | None = None) -> Predictions:
        known = features or Features(
            [extractor.embed(context) for extractor in self.extractors], self.recipe.share_values
        )
        return Predictions(known, lambda images: self.head.score(known.take(images))[:, self.columns])

    def save(self, folder: Path) -> None:
        digests = [extractor.backbone and extractor.backbone.digest for extractor in self.extractors]
        _write_manifest(folder, self.recipe, self.concepts, backbones=digests)
        np.savez(
            folder / "head.npz", frequencies=self.frequencies, columns=self.columns, **to_arrays(self.head, "head.")
        )
        for at, extractor in enumerate(self.extractors):
            np.savez(folder / f"extractor-{at}.npz", *extractor.arrays)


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
    """For each concept, the weighted mean over the members that model it."""
    total, shares = np.zeros((len(scores[0]), width), np.float32), np.zeros(width, np.float32)
    for values, at, weight in zip(scores, columns, weights, strict=True):
        total[:, at] += np.float32(weight) * values
        shares[at] += weight
    return total / shares


def fit_detector(
    recipe: Recipe, training_data: TrainingData, concepts: Sequence[Concept], context: ModelContext
) -> tuple[Detector, Predictions, bool]:
    """The flag says whether the reading scores training images out-of-fold.

    The detector's recipe has every number of epochs filled in, so that it repeats the run on any device.
    """
    extractors = [Extractor.fit(settings, training_data, context) for settings in recipe.features]
    features = Features([extractor.embed(context) for extractor in extractors], recipe.share_values)
    training_data = training_data.only(features.images)
    training, settings, left_out = training_data.training, recipe.head, None
    head: Head
    match settings:
        case RidgeSettings():
            head, left_out = fit_ridge(settings, features, training, context)
        case NeighbourSettings():
            head, left_out = fit_neighbours(settings, features, training, context)
        case DenseSettings():
            settings = settings.model_copy(update={"epochs": head_epochs(settings, len(training))})
            head = fit_dense(settings, features, training_data, context)
        case _:
            head = DenseHead(extractors[0].arrays[-2], extractors[0].arrays[-1])

    columns = (
        _better_than_chance(head, features, training_data, context)
        if recipe.auc_filter
        else np.arange(len(training_data.concepts))
    )
    recipe = recipe.model_copy(update={"features": [extractor.settings for extractor in extractors], "head": settings})
    modelled = [concepts[concept] for concept in training_data.concepts[columns]]
    detector = Detector(recipe, modelled, training.frequencies[columns], columns, extractors, head)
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

    # A network that has learnt the labels has put them into the features, whatever the head leaves out.
    return (
        detector,
        replace(predictions, score=score),
        not any(isinstance(part, Classifier) for part in recipe.features),
    )


def _better_than_chance(
    head: Head, features: Features, training_data: TrainingData, context: ModelContext
) -> np.ndarray:
    """A concept that the validation images cannot judge stays on."""
    validation, worse = training_data.validation, np.zeros(len(training_data.concepts), bool)
    if len(validation):
        scores = np.concatenate([head.score(features.take(images)) for images in in_blocks(validation.images)])
        worse = ranking_quality(scores, *validation.truth.dense(np.arange(len(validation))))[0] < 0.5
    if worse.all():
        raise UserError("Every concept's validation AUC is under 0.5. Train for longer, or set auc_filter=false.")
    context.details["switched_off"] = int(worse.sum())
    return np.flatnonzero(~worse)


def _write_manifest(folder: Path, recipe: AnyRecipe, concepts: list[Concept], **rest: object) -> None:
    folder.mkdir()
    manifest = {"recipe": recipe.model_dump(), "concepts": [(each.code, each.name) for each in concepts], **rest}
    (folder / MANIFEST).write_text(json.dumps(manifest))


def load_detector(folder: Path, progress: Progress) -> Detector | Ensemble:
    """A backbone's files are taken from the folder if they are there, and are otherwise found by their name."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        recipe = parse_recipe(manifest["recipe"])
        concepts = [Concept(str(code), str(name)) for code, name in manifest["concepts"]]
        if isinstance(recipe, EnsembleRecipe):
            weights = [float(weight) for weight in manifest["weights"]]
            members = [load_detector(folder / f"member-{at}", progress) for at in range(len(weights))]
            return Ensemble(recipe, concepts, members, weights)
        arrays = read_arrays(folder / "head.npz")
        head = from_arrays(_HEAD_TYPES.get(recipe.head.kind, DenseHead), arrays, "head.")
        extractors = list(_load_extractors(folder, recipe, manifest["backbones"], progress))
        return Detector(recipe, concepts, arrays["frequencies"], arrays["columns"], extractors, head)
    except (*DAMAGED_ZIP, FileNotFoundError, ValueError, LookupError, TypeError) as error:
        raise UserError("The detector's files are missing or damaged. Train it, or save it, again.") from error


def _load_extractors(
    folder: Path, recipe: Recipe, digests: list[str | None], progress: Progress
) -> Iterator[Extractor]:
    for at, settings in enumerate(recipe.features):
        backbone: Weights | None
        if (bundled := folder / f"backbone-{at}").is_dir():
            backbone = weights_in(bundled)
        elif (found := find_backbone(settings, progress)) and found.digest != digests[at]:
            raise UserError(f"The weights in {found.place} are not those that the run was trained with. Train again.")
        else:
            backbone = found
        yield Extractor(settings, backbone, list(read_arrays(folder / f"extractor-{at}.npz").values()))
