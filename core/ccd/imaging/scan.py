"""One frame's values, with all that is needed to show them rightly."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

MOST_PIXELS = 150_000_000
MOST_FRAMES = 20_000
_USUAL_DEPTHS = (8, 10, 12, 14, 16)


class UnreadableImage(Exception):
    """Its message is the reason, without the path."""


def check_limits(width: int, height: int, frames: int = 1) -> None:
    if width * height > MOST_PIXELS:
        raise UnreadableImage(f"{width} × {height} is past the limit of {MOST_PIXELS:,} pixels")
    if frames > MOST_FRAMES:
        raise UnreadableImage(f"{frames:,} frames are past the limit of {MOST_FRAMES:,}")


@dataclass(frozen=True)
class Window:
    """Values from `low` to `high` become black to white: evenly, or along the shades of `curve`."""

    low: float
    high: float
    curve: tuple[float, ...] | None = None

    @classmethod
    def of(cls, width: float, level: float) -> Self:
        """As DICOM's linear function reads the two."""
        return cls(level - width / 2, level + width / 2 - 1)

    def describe(self) -> str:
        if self.high - self.low < 10:
            return f"W {self.high - self.low:.3g}  L {(self.high + self.low) / 2:.3g}"
        return f"W {self.high - self.low + 1:.0f}  L {(self.high + self.low + 1) / 2:.0f}"

    def shades(self, values: np.ndarray, inverted: bool) -> np.ndarray:
        shades = np.subtract(values, np.float32(self.low), dtype=np.float32)
        shades *= np.float32((len(self.curve) - 1 if self.curve else 255) / max(self.high - self.low, 1e-20))
        shades += 0.5
        np.clip(shades, 0, len(self.curve) - 1 if self.curve else 255, out=shades)
        levels = np.array(self.curve).round().astype(np.uint8)[shades.astype(np.uint16)] if self.curve else shades
        return ~levels.astype(np.uint8) if inverted else levels.astype(np.uint8)


EIGHT_BITS = Window(0, 255)
CT_PRESETS = {
    "Soft tissue": Window.of(400, 40),
    "Lung": Window.of(1500, -600),
    "Bone": Window.of(2500, 480),
    "Brain": Window.of(80, 40),
    "Liver": Window.of(150, 90),
}


def natural_range(values: np.ndarray) -> tuple[float, float]:
    """For a file that names no window: the range of its bit depth if it fills over half of that, or else its own.

    So an 8-bit picture looks the same when it is stored in 12 or 16 bits, and a faint one is not left black.
    """
    if values.dtype == np.uint8:
        return 0, 255
    low, high = (float(values.min()), float(values.max())) if values.size else (0, 0)
    top = next((2**depth - 1 for depth in _USUAL_DEPTHS if high < 2**depth), np.inf)
    is_filled = values.dtype.kind in "iu" and low >= 0 and 2 * (high - low) > top
    return (0, top) if is_filled else (low, max(high, low + 1e-6))


@dataclass(frozen=True, eq=False)
class Scan:
    """`stored` is height × width, or height × width × 3. Times `slope` plus `intercept`, it is what `window` is in.

    `aspect` is a pixel's height over its width. `is_ct` is true only of values in Hounsfield units.
    """

    stored: np.ndarray
    window: Window
    slope: float = 1
    intercept: float = 0
    is_negative: bool = False
    aspect: float = 1
    frame: int = 0
    frames: int = 1
    is_ct: bool = False
    series: str | None = None
    patient: str | None = None
    study: str | None = None
    is_dicom: bool = False
    has_burned_in_text: bool = False

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in square pixels. The coarser direction is stretched, so that no detail is lost."""
        height, width = self.stored.shape[:2]
        return round(width * max(1 / self.aspect, 1)), round(height * max(self.aspect, 1))

    def shares_window_with(self, other: "Scan") -> bool:
        return (self.is_ct and other.is_ct) or (self.series is not None and self.series == other.series)

    def shades(self, stored: np.ndarray, window: Window, inverted: bool = False) -> np.ndarray:
        """8 bits for any part or reduction of `stored`."""
        inverted, is_raw = inverted != self.is_negative, (self.slope, self.intercept) == (1, 0)
        if stored.dtype == np.uint8 and window == EIGHT_BITS and is_raw:
            return ~stored if inverted else stored
        if stored.dtype.kind in "iu" and stored.dtype.itemsize <= 2 and stored.size > 100_000:
            codes = np.arange(256**stored.itemsize, dtype=f"u{stored.itemsize}")
            return self.shades(codes.view(stored.dtype), window, inverted != self.is_negative).take(
                stored.view(codes.dtype)
            )
        return window.shades(
            stored if is_raw else stored * np.float32(self.slope) + np.float32(self.intercept), inverted
        )

    def render(self) -> Image.Image:
        """As the viewer first shows it, in mode L or RGB."""
        picture = Image.fromarray(self.shades(self.stored, self.window))
        return picture if picture.size == self.size else picture.resize(self.size, Image.Resampling.BICUBIC)
