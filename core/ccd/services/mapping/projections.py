"""Dimensionality reduction of features: principal components, UMAP, and the kernel's feature map.

Each is fitted once. Images that are added later are placed with the same fit, so nothing moves.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from ccd.analysis.exploring.neighbour_graph import neighbour_graph
from ccd.analysis.exploring.neighbours import nearest
from ccd.analysis.exploring.spaces import Source, UmapSettings, compact_cache, kernel_cache, umap_cache
from ccd.base.blocks import in_blocks
from ccd.base.files import staged_file
from ccd.base.progress import Progress
from ccd.domain.splits import Split
from ccd.models.features import Features
from ccd.models.heads.ridge import KernelMap, RidgeSettings
from ccd.models.stored import from_arrays, read_arrays, to_arrays
from ccd.services.features import features_of
from ccd.storage.cache import ArrayCache, CachedRows
from ccd.storage.project import Project

COMPONENTS = 128
FEWEST_FOR_UMAP = 8
_ROWS_FOR_COMPONENTS = 8192
_KERNEL_CELLS, _FEWEST_LANDMARKS, _MOST_LANDMARKS = 54_000_000, 192, 1536


class _Projection(Protocol):
    def __call__(self, vectors: np.ndarray) -> np.ndarray: ...


Projection = TypeVar("Projection", bound=_Projection)


@dataclass(frozen=True)
class Components:
    """Principal components. Each fused extractor, whose columns end at `ends`, has the same weight."""

    ends: np.ndarray
    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, features: Features) -> "Components":
        from sklearn.utils.extmath import randomized_svd  # only a map needs it, and it takes 0.8 s to import

        ends, random = np.cumsum(features.widths), np.random.default_rng(0)
        sample = _directions(features.take(np.sort(random.permutation(features.images)[:_ROWS_FOR_COMPONENTS])), ends)
        mean = sample.mean(axis=0)
        sample -= mean
        found = randomized_svd(sample, COMPONENTS, n_oversamples=16, n_iter=2, random_state=0)[2].T
        return cls(ends, mean, np.pad(found, [(0, 0), (0, max(0, 2 - found.shape[1]))]))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (_directions(vectors, self.ends) - self.mean) @ self.axes


def _directions(vectors: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Scales each extractor's part of the vectors, in place, so that the whole has length 1."""
    for part in np.split(vectors, ends[:-1], axis=1):
        part /= np.maximum(np.sqrt(len(ends) * np.einsum("ij,ij->i", part, part)), 1e-12)[:, None]
    return vectors


def _projected(
    project: Project,
    source: Source,
    cache: ArrayCache,
    kind: type[Projection],
    fit: Callable[[Features], Projection],
    progress: Progress,
) -> CachedRows:
    digests, path = project.digests(), cache.folder / "fit.npz"
    if not path.exists():
        cache.clear()

    def compute(missing: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
        features = features_of(project, source, progress)
        images = np.intersect1d(missing, features.images)
        progress.begin("Shortening the features", len(images))
        if len(cache.peek(digests).values):
            projection = from_arrays(kind, read_arrays(path))
        else:
            projection = fit(features)
            with staged_file(path) as staging, staging.open("wb") as file:
                np.savez(file, **to_arrays(projection))
        for block in in_blocks(images):
            yield block.tolist(), projection(features.take(block)).astype(np.float32)
            progress.advance(len(block))

    return cache.fetch(digests, compute)


def compact_vectors(project: Project, source: Source, progress: Progress) -> CachedRows:
    return _projected(project, source, compact_cache(project, source), Components, Components.fit, progress)


def kernel_vectors(project: Project, source: Source, progress: Progress) -> CachedRows:
    """The landmarks are training images. There are fewer in a large project, so that a refit stays quick."""
    training, cache = project.images.in_split(Split.TRAIN) & project.images.readable, kernel_cache(project, source)
    wanted = min(max(_KERNEL_CELLS // len(training), _FEWEST_LANDMARKS), _MOST_LANDMARKS, training.sum())
    if 2 * cache.peek([]).values.shape[1] < wanted:
        cache.clear()

    def fit(features: Features) -> KernelMap:
        images = features.images[training[features.images]] if training.any() else features.images
        chosen = np.sort(np.random.default_rng(0).permutation(images)[: max(wanted, 1)])
        return KernelMap.fit(features, images, chosen, RidgeSettings.model_validate({}).sharpness, np.matmul)[0]

    return _projected(project, source, cache, KernelMap, fit, progress)


def umap_places(project: Project, source: Source, settings: UmapSettings, progress: Progress) -> CachedRows:
    vectors, cache = compact_vectors(project, source, progress), umap_cache(project, source, settings)
    digests = project.digests()

    def compute(missing: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
        images, placed = np.intersect1d(missing, vectors.images), cache.peek(digests)
        known = np.intersect1d(placed.images, vectors.images)
        if len(images) and len(known):
            yield (
                images.tolist(),
                _place_among_neighbours(vectors.take(images), vectors.take(known), placed.take(known)),
            )
        elif len(images):
            yield images.tolist(), lay_out(vectors.take(images), settings, progress)

    return cache.fetch(digests, compute)


def _place_among_neighbours(new: np.ndarray, known: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Returns map coordinates amid the neighbours that lie together. The mean of all could fall between clusters."""
    around = places[nearest(new, known, 5)[0]]
    gaps = np.linalg.norm(around - around[:, :1], axis=2)
    weights = np.exp(-gaps)[..., None]
    return (around * weights).sum(axis=1) / weights.sum(axis=1)


def lay_out(vectors: np.ndarray, settings: UmapSettings, progress: Progress) -> np.ndarray:
    if len(vectors) < FEWEST_FOR_UMAP or np.ptp(vectors, axis=0).max() < 1e-6:
        progress.notice("Too few images differ for UMAP, so the map shows their principal components.")
        return vectors[:, :2].copy()
    progress.begin("Finding neighbours")
    count = min(settings.neighbours, len(vectors) - 1)
    graph = neighbour_graph(vectors, count)
    progress.begin("Laying out the map. The first one after installing takes a minute more, to compile")
    from umap import UMAP

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of `transform` and of threads, neither of which is used
        layout = UMAP(
            count,
            min_dist=settings.min_distance,
            random_state=settings.seed,
            precomputed_knn=graph,
            force_approximation_algorithm=True,
            compatibility_layout=False,
        )
        return layout.fit_transform(vectors).astype(np.float32)
