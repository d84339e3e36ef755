"""A head on patches, which finds small things and says where, fused with kernel ridge on the whole image."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ccd.domain.evidence import Evidence
from ccd.models.features import Features
from ccd.models.findings.examples import Examples, Mark, assign_folds
from ccd.models.findings.fitting import fit_findings
from ccd.models.findings.head import FindingsHead
from ccd.models.findings.online import update
from ccd.models.heads.ridge import RidgeHead, RidgeSettings, fit_ridge
from ccd.models.protocols import Head, HeadFit
from ccd.models.registry import register
from ccd.models.runtime import Runtime
from ccd.models.training_data import Dataset, TrainingData
from ccd.storage.cache import CachedRows

_KEYED_BYTES = 8192


class FindingsSettings(RidgeSettings):
    """A head on patches, fused with kernel ridge"""

    reads_patches = True
    locates = True

    kind: Literal["findings"] = "findings"  # type: ignore[assignment]

    def fitting_seconds(self, training: int, images: int) -> float:
        return super().fitting_seconds(training, images) + min(10 + training / 80, 90) + images / 500


@register(FindingsSettings)
@dataclass(frozen=True)
class FusedHead(Head):
    """`folds` says which patch model has not seen each training image, which `row_keys` know by its patches."""

    whole: RidgeHead
    patches: FindingsHead
    row_keys: np.ndarray
    folds: np.ndarray

    @classmethod
    def fit(cls, settings: FindingsSettings, features: Features, data: TrainingData, runtime: Runtime) -> HeadFit:
        rows, examples = features.patches[0], _examples(data.training)
        whole, whole_scores = fit_ridge(settings, features, data.training, runtime)
        patches, scores = fit_findings(rows, examples, whole_scores, runtime.seed, runtime.progress)
        keys = np.array([_key(rows.values[row]) for row in rows.rows[examples.images]], np.uint64)
        runtime.logger.details["marks"] = len(examples.marks)
        order = np.argsort(keys)
        return HeadFit(cls(whole, patches, keys[order], assign_folds(examples, runtime.seed)[order]), scores)

    def score(self, vectors: np.ndarray) -> np.ndarray:
        """From the whole image alone."""
        return self.whole.score(vectors)

    def remembers(self, vectors: np.ndarray) -> np.ndarray:
        return self.whole.remembers(vectors)

    def score_images(self, features: Features, images: np.ndarray) -> np.ndarray:
        return self.fuse(features.patches[0], images, self.score(features.take(images)))

    def fuse(self, rows: CachedRows, images: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return self.patches.score(rows, images, whole)

    @property
    def located_concepts(self) -> list[int]:
        return self.patches.concepts.tolist()

    def locate(self, patches: np.ndarray, concept: int) -> Evidence | None:
        at = np.flatnonzero(self.row_keys == np.uint64(_key(patches)))
        if (found := self.patches.evidence(patches, concept, int(self.folds[at[0]]) if len(at) else None)) is None:
            return None
        x, y, width, height = found.box
        return Evidence(found.map, found.peak, (x, y, x + width, y + height), found.focal)

    def updated(self, rows: CachedRows, dataset: Dataset, recent: np.ndarray) -> Self:
        return replace(self, patches=update(self.patches, rows, _examples(dataset), recent, 0))


def _key(row: np.ndarray) -> int:
    return int.from_bytes(hashlib.blake2b(row[:_KEYED_BYTES].tobytes(), digest_size=8).digest())


def _examples(dataset: Dataset) -> Examples:
    marks = [
        Mark(image, concept, left, top, right - left, bottom - top)
        for image, concept, (left, top, right, bottom) in dataset.marks
    ]
    return Examples(dataset.images, dataset.targets(np.arange(len(dataset))), dataset.groups, marks)
