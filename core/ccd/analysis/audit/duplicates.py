"""The same picture more than once: as the same bytes, or resized, recompressed or brightened."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ccd.analysis.audit.groups import Duplicates, groups_sharing_a_key
from ccd.analysis.exploring.neighbour_graph import neighbour_graph
from ccd.base.blocks import in_blocks
from ccd.imaging.loading import load_image
from ccd.models.context import ModelContext
from ccd.storage.cache import CachedRows

_SIDE = 40
_COARSE = 7
_CANDIDATES = 6
# Neighbouring slices of one scan share their outline, so copies are told by their fine detail.
_LEAST_CORRELATION = 0.975


def _miniature(path: Path) -> np.ndarray:
    return np.asarray(load_image(path, 4 * _SIDE).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))


def _unit(pictures: np.ndarray) -> np.ndarray:
    rows = pictures.reshape(len(pictures), -1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3)


def _outline(miniatures: np.ndarray) -> np.ndarray:
    coarse = dctn(miniatures.astype(np.float32), axes=(1, 2))[:, :_COARSE, :_COARSE]
    return _unit(coarse * np.hypot(*np.indices((_COARSE, _COARSE), np.float32)) ** 0.5)


def detail_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the correlation of fine detail in each pair. Strong edges are damped, because all slices have them."""

    def detail(miniatures: np.ndarray) -> np.ndarray:
        values = miniatures.astype(np.float32)
        return _unit(np.tanh((values - gaussian_filter(values, 1.0, axes=(1, 2))) / 12))

    return np.einsum("ij,ij->i", detail(first), detail(second))


def miniatures_of(context: ModelContext) -> CachedRows:
    return context.cache.fetch(
        {"kind": "miniature", "side": _SIDE}, lambda ids: context.images.decode("Reading", ids, _miniature, 256)
    )


def find_duplicates(context: ModelContext) -> list[Duplicates]:
    """The cache has one row for each content, so identical files are those that share a row."""
    cached = miniatures_of(context)
    images = cached.images
    rows, places = np.unique(cached.rows[images], return_inverse=True)
    context.progress.begin("Comparing images", len(rows))
    outlines = np.concatenate([_outline(cached.values[block]) for block in in_blocks(rows)])
    near, distances = neighbour_graph(outlines, min(_CANDIDATES, len(rows)))
    pairs = []
    for block in in_blocks(np.arange(len(rows))):
        at, rank = np.nonzero((distances[block] < 0.15) & (near[block] != block[:, None]))
        first, second = block[at], near[block[at], rank]
        if len(first):
            alike = detail_correlation(cached.values[rows[first]], cached.values[rows[second]]) >= _LEAST_CORRELATION
            pairs.append([first[alike], second[alike]])
        context.progress.advance(len(block))
    ends = np.hstack([np.empty((2, 0), int), *pairs])
    groups = connected_components(coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(rows),) * 2))[1][places]
    return [
        Duplicates(each.tolist(), len(set(cached.rows[each])) == 1) for each in groups_sharing_a_key(images, groups)
    ]
