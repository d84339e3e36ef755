"""Where in an image the evidence for a concept lies."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from ccd.domain.metrics import ranking_quality
from ccd.models.findings.scorers import Bags

# How far the logit may fall from its highest, in the area whose centre is the peak and in the one that is boxed.
_PEAK_DEPTH, _REGION_DEPTH = 0.75, 2.0
# The map's scale takes each place to be this large, since evidence is seldom in one patch.
_PATCHES_IN_A_FINDING = 9
# As a share of the image's content. An enlarged heart still fits.
_LARGEST_FOCUS = 0.4
# Gains in AUC. Less is asked for where there is little left to gain.
_CLEAR_GAIN, _LEAST_GAIN = 0.04, 0.015


@dataclass(frozen=True)
class Evidence:
    """`map` covers the whole image, from 0 to 1. Above one half, a place alone is enough to speak for the concept.

    `peak` is x, y and `box` is x, y, width, height, in shares of the image. `strength` is the map's maximum.
    """

    map: np.ndarray
    peak: tuple[float, float]
    box: tuple[float, float, float, float]
    strength: float
    focal: bool


def locate(bags: Bags, logits: np.ndarray, may_be_focal: bool) -> Evidence:
    """`bags` are the views of one image, and `logits` (views, patches) what each patch alone would give it."""
    field = _merge_views(bags, logits)
    top = np.unravel_index(field.argmax(), field.shape)

    def around_top(depth: float) -> np.ndarray:
        regions, _ = ndimage.label(field >= field[top] - depth)
        return regions == regions[top]

    height, width = field.shape
    y, x = ndimage.center_of_mass(around_top(_PEAK_DEPTH) * np.exp(field - field[top]))
    region = around_top(_REGION_DEPTH)
    down, across = ndimage.find_objects(region.astype(np.int8))[0]
    left, upper = across.start / width, down.start / height
    values = expit(field + float(np.log(_PATCHES_IN_A_FINDING)))
    return Evidence(
        values,
        (float(x + 0.5) / width, float(y + 0.5) / height),
        (left, upper, across.stop / width - left, down.stop / height - upper),
        float(values[top]),
        may_be_focal and bool(region.sum() <= _LARGEST_FOCUS * np.isfinite(field).sum()),
    )


def strongest_and_broad(logits: np.ndarray) -> np.ndarray:
    """Returns (..., 2) from (..., views, patches): the highest patch logit, and the one that a fifth of them reach."""
    ordered = np.sort(logits, axis=-1)
    return ordered[..., [-1, -ordered.shape[-1] // 5]].mean(axis=-2)


def has_a_place(levels: np.ndarray, targets: np.ndarray) -> bool:
    """Returns whether an image's strongest patch tells a concept clearly better than a broad part of the image does.

    `levels` (images, 2) are out-of-fold results of `strongest_and_broad`.
    """
    present, known = (np.column_stack([mask, mask]) for mask in (targets == 1, targets >= 0))
    strongest, broad = ranking_quality(levels, present, known)[0]
    return bool(strongest - broad >= min(_CLEAR_GAIN, _LEAST_GAIN + 1 - strongest))


def _merge_views(bags: Bags, logits: np.ndarray) -> np.ndarray:
    """Returns the views' mean on a grid twice as fine as the patches', and minus infinity on dropped background."""
    grid = bags.grids[0]
    fine = (np.indices(2 * grid) + 0.5) / 2
    total, covered = np.zeros((2, *2 * grid), np.float32)
    for view, (places, values) in enumerate(zip(bags.places, logits, strict=True)):
        offset = (view + 1) / 2
        cells = tuple(np.rint(places * grid - offset).astype(int).T)
        for into, known in ((total, values), (covered, 1)):
            coarse = np.zeros(grid, np.float32)
            coarse[cells] = known
            into += ndimage.map_coordinates(coarse, fine - offset, order=1, mode="nearest")
    return np.where(covered > 0.5, total / np.maximum(covered, 0.5), np.float32(-np.inf))
