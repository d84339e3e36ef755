"""Images decoded once into a cache, and the views of them that a network trains on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ccd.imaging.loading import load_image
from ccd.models.context import ModelContext
from ccd.storage.cache import CachedRows

CROP_SHARE = 8 / 9
_ASPECT_BYTES = 4
# A view is (top, left, height, width) as shares of the image, then a gain and an offset for its values.
WHOLE_VIEW = np.array([0, 0, 1, 1, 1, 0], np.float32)


@dataclass(frozen=True)
class Pixels:
    """Each image stretched to a square, with its true width / height in front, so that a crop can undo the stretch."""

    cached: CachedRows
    side: int

    @property
    def images(self) -> np.ndarray:
        return np.flatnonzero(self.cached.rows >= 0)

    def take(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns uint8 pixels of shape (images, side, side, 3), and the aspect ratios."""
        rows = self.cached.take(images)
        aspects = rows[:, :_ASPECT_BYTES].copy().view(np.float32)[:, 0]
        return rows[:, _ASPECT_BYTES:].reshape(-1, self.side, self.side, 3), aspects


def cached_side(size: int) -> int:
    return round(size / CROP_SHARE)


def cached_pixels(size: int, context: ModelContext) -> Pixels:
    side = cached_side(size)

    def read(path: Path) -> np.ndarray:
        image = load_image(path, side)
        square = image.resize((side, side), Image.Resampling.BICUBIC).convert("RGB")
        return np.frombuffer(np.float32(image.width / image.height).tobytes() + square.tobytes(), np.uint8)

    cached = context.cache.fetch(
        {"kind": "pixels", "side": side}, lambda ids: context.images.decode("Decoding images", ids, read, 128)
    )
    return Pixels(cached, side)


def square_crops(aspects: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As published: a square of 8/9 of the shorter side, anywhere in the image."""
    extents = CROP_SHARE * np.minimum(1, np.column_stack([aspects, 1 / aspects]))
    return _placed(extents, np.tile(WHOLE_VIEW[4:], (len(aspects), 1)), random)


def jittered_views(aspects: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Zoom, shift, contrast and brightness. Never a mirror image, because left and right are findings."""
    count = len(aspects)
    return _placed(random.uniform(0.8, 1, (count, 2)), random.uniform((0.85, -15), (1.15, 15), (count, 2)), random)


def _placed(extents: np.ndarray, tones: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.hstack([random.random(extents.shape) * (1 - extents), extents, tones], dtype=np.float32)
