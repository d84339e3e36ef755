"""Where a project keeps short vectors and map coordinates. A worker fills these caches, and the window reads them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ccd.domain.runs import RunRecord
from ccd.storage.cache import ArrayCache, CachedRows
from ccd.storage.project import Project


@dataclass(frozen=True)
class Source:
    """The features of a run, or of a `recipe` that has nothing to learn. Equal features share an `identity`."""

    identity: list[Any]
    run: str | None = None
    recipe: dict[str, Any] | None = None

    @classmethod
    def of_run(cls, record: RunRecord) -> Self:
        recipe, details = record.recipe, record.details
        if details.get("shares_features"):
            return cls([recipe["features"], recipe["shares"], details["weights"], details["arithmetic"]], record.run)
        return cls([record.run, record.finished_at], record.run)

    @classmethod
    def of_recipe(cls, recipe: dict[str, Any]) -> Self:
        return cls([recipe["features"], recipe["shares"]], None, recipe)


@dataclass(frozen=True)
class UmapSettings:
    neighbours: int = 15
    min_distance: float = 0.1
    seed: int = 0


def compact_cache(project: Project, source: Source) -> ArrayCache:
    """The leading principal components of the features' directions, so distances here rank as cosines do."""
    return ArrayCache(project.cache_folder, {"kind": "compact", "of": source.identity})


def umap_cache(project: Project, source: Source, settings: UmapSettings) -> ArrayCache:
    return ArrayCache(project.cache_folder, {"kind": "umap", "of": source.identity, **vars(settings)})


def kernel_cache(project: Project, source: Source) -> ArrayCache:
    """Vectors whose products are the default head's kernel, for learning from review."""
    return ArrayCache(project.cache_folder, {"kind": "kernel", "of": source.identity})


def coordinates(rows: CachedRows) -> np.ndarray:
    """Returns shape (images, 2), with NaN for an image that has no coordinates."""
    points, images = np.full((len(rows.rows), 2), np.nan, np.float32), rows.images
    if len(images):
        points[images] = rows.values[rows.rows[images], :2]
    return points
