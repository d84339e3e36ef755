"""Cutting an image into a fixed number of patches, which are spent on its content and not on empty background.

The less of an image is content, the finer its grid. It is cut twice: the second view is mirrored and shifted by half a
patch, which augments training, steadies scores and places a finding more finely.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from PIL.Image import Resampling
from scipy import ndimage

VIEWS, PATCHES = 2, 400
DECODED_SIDE = 640

_MOST_CELLS, _LONGEST_GRID = 64 * 64, 200
# Background is looked for on a thumbnail of this longer side. The rim is in its pixels.
_THUMBNAIL, _RIM = 128, 5
# Shares of the image's range of grey.
_FLAT, _DARK, _SATURATED = 0.028, 0.4, 0.97
# Shares of the image's area.
_LEAST_BACKGROUND, _LEAST_CONTENT = 0.005, 0.01


@dataclass(frozen=True)
class Patches:
    """`pixels` is uint8 (views, patches, side, side, 3). `cells` is (views, patches, 2): rows and columns in `grid`."""

    pixels: np.ndarray
    cells: np.ndarray
    grid: np.ndarray


def cut_patches(picture: Image.Image, side: int) -> Patches:
    """`picture` has mode L or RGB. `side` is the encoder's patch size in pixels."""
    content = find_content(picture)
    count = min(PATCHES / content.mean(), _MOST_CELLS)
    width = int(np.clip(np.ceil(np.sqrt(count * picture.width / picture.height)), count / _LONGEST_GRID, _LONGEST_GRID))
    height = int(np.ceil(count / width))
    size = (width * side, height * side)
    if picture.width * picture.height > size[0] * size[1]:
        picture = picture.resize(size, Resampling.BICUBIC)
    even = _even_contrast(picture, content, int(3 * picture.width / width) | 1)
    whole = np.atleast_3d(np.asarray(even.resize(size, Resampling.BICUBIC)))
    half = side // 2
    shifted = np.pad(whole[half:, half:], ((0, half), (0, half), (0, 0)), "edge")

    nearness = ndimage.gaussian_filter(content.astype(np.float32), 1.5)
    every_cell = np.indices((height, width)).reshape(2, -1).T
    grid = np.array([height, width])
    pixels, cells = [], []
    for view, values in enumerate((whole, shifted)):
        places = (every_cell + (view + 1) / 2) / grid
        worth = ndimage.map_coordinates(nearness, (places * nearness.shape - 0.5).T, order=1, mode="nearest")
        # Among equals, the corners go first.
        worth = worth - 1e-3 * np.square(places - 0.5).sum(axis=1)
        kept = every_cell[np.sort(np.argsort(-worth, kind="stable")[:PATCHES])]
        cut = values.reshape(height, side, width, side, -1)[kept[:, 0], :, kept[:, 1]]
        pixels.append(cut[:, :, ::-1] if view else cut)
        cells.append(kept)
    return Patches(np.broadcast_to(pixels, (VIEWS, PATCHES, side, side, 3)), np.stack(cells), grid)


def centres(cells: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Returns (..., views, patches, 2): each patch's y and x as shares of the image. `grid` is (..., 2)."""
    offsets = (np.arange(VIEWS)[:, None, None] + 1) / 2
    return ((cells + offsets) / grid[..., None, None, :]).astype(np.float32)


def find_content(picture: Image.Image) -> np.ndarray:
    """Returns a coarse mask that is False on background.

    Background is flat, is dark or saturated, and reaches the rim. So air in the lungs, which the body encloses, stays.
    """
    size = [max(1, round(length * _THUMBNAIL / max(picture.size))) for length in picture.size]
    grey = np.asarray(picture.convert("L").resize((size[0], size[1]), Resampling.BOX), np.float32)
    low, high = np.percentile(grey, [1, 99.5])
    grey = (grey - low) / max(high - low, 1)
    flat = (ndimage.morphological_gradient(grey, 3) < _FLAT) & ((grey < _DARK) | (grey > _SATURATED))
    regions, count = ndimage.label(ndimage.grey_opening(flat, 3))
    rim = np.ones(grey.shape, bool)
    rim[_RIM:-_RIM, _RIM:-_RIM] = False
    is_background = np.bincount(regions[rim], minlength=count + 1) > 0
    is_background &= np.bincount(regions.ravel()) > _LEAST_BACKGROUND * grey.size
    is_background[0] = False
    # Thin lines, such as the edge of the plate, are not content.
    content = ndimage.grey_opening(~is_background[regions], 5, mode="constant")
    return content if content.mean() > _LEAST_CONTENT else np.ones_like(content)


def _even_contrast(picture: Image.Image, content: np.ndarray, window: int) -> Image.Image:
    """Stretches the content's range, halves large differences of tone, and gives detail a like contrast everywhere."""

    def blurred(values: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(ndimage.uniform_filter(values, window), window)

    grey = picture.convert("L")
    inside = np.asarray(grey.resize(content.shape[::-1], Resampling.NEAREST))[content]
    low, high = np.percentile(inside, [0.5, 99.5]).tolist()
    values = (np.asarray(grey, np.float32) - low) / max(high - low, 8)
    tone = blurred(values)
    detail = values - tone
    spread = np.sqrt(np.maximum(blurred(detail * detail), 0))
    values = 255 * (0.2 + 0.5 * tone + 0.16 * detail / (spread + 0.03))
    if picture.mode == "RGB":
        values = np.asarray(picture) + (values - np.asarray(grey))[..., None]
    return Image.fromarray(np.clip(values, 0, 255).astype(np.uint8))
