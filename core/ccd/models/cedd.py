"""The colour and edge directivity descriptor (Chatzichristofis and Boutalis, 2008), bin for bin as LIRE gives it."""

import math

import numpy as np
from numba import njit

# Fuzzy sets are trapezoids, given by their four corners.
_HUES = np.array(
    [
        *[(0, 0, 5, 10), (5, 10, 35, 50), (35, 50, 70, 85), (70, 85, 150, 165)],
        *[(150, 165, 195, 205), (195, 205, 265, 280), (265, 280, 315, 330), (315, 330, 360, 360)],
    ]
)
_LOW, _SATURATED, _MIDDLE, _BRIGHT = (0, 0, 10, 75), (10, 75, 255, 255), (10, 75, 180, 220), (180, 220, 255, 255)
_SHADE_LOW, _SHADE_HIGH = (0, 0, 68, 188), (68, 188, 255, 255)
_FLAT_BELOW = 14
_EDGE_SHARES = (0.68, 0.98, 0.98, 0.98, 0.98)
# fmt: off
_LEVELS = np.array([
    [180.19686541079636, 23730.024499150866, 61457.152912541605, 113918.55437576842,
     179122.46400035513, 260980.3325940354, 341795.93301552488, 554729.98648386425],
    [209.25176965926232, 22490.5872862417345, 60250.8935141849988, 120705.788057580583,
     181128.08709063051, 234132.081356900555, 325660.617733105708, 520702.175858657472],
    [405.4642173212585, 4877.9763319071481, 10882.170090625908, 18167.239081219657,
     27043.385568785292, 38129.413201299016, 52675.221316293857, 79555.402607004813],
    [968.88475977695578, 10725.159033657819, 24161.205360376698, 41555.917344385321,
     62895.628446402261, 93066.271379694881, 136976.13317822068, 262897.86056221306],
])[[0, 1, 2, 2, 3, 3]] / 1_000_000
# fmt: on
_HUE_GRADES, _GRADES = (
    np.array(
        [np.interp(np.arange(360), [a - 1e-9, b, c, d + 1e-9], [0, 1, 1, 0]).round(9) for a, b, c, d in sets]
    ).T.copy()
    for sets in (_HUES, (_LOW, _SATURATED, _MIDDLE, _BRIGHT, _SHADE_LOW, _SHADE_HIGH))
)


def quantised_cedd(pixels: np.ndarray) -> np.ndarray:
    """144 values from 0 to 7, for (height, width, 3) uint8."""
    return np.abs(cedd_histogram(pixels)[:, :, None] - _LEVELS[:, None]).argmin(axis=2).astype(np.uint8).ravel()


@njit(cache=True, nogil=True)
def cedd_histogram(pixels: np.ndarray) -> np.ndarray:
    """6 textures × 24 colours, which sum to 1."""
    height, width = pixels.shape[:2]
    shorter = min(height, width)
    blocks = 40 if shorter >= 80 else 20
    rows, columns = (blocks, blocks) if shorter >= 40 else (height // 2, width // 2)
    half_height, half_width = height // rows // 2, width // columns // 2
    area = 4 * half_height * half_width
    histogram, colours, luminance = np.zeros((6, 24)), np.zeros(24), np.zeros(4)
    for row in range(rows):
        for column in range(columns):
            red = green = blue = np.int64(0)
            for quadrant in range(4):
                top, left = (2 * row + quadrant // 2) * half_height, (2 * column + quadrant % 2) * half_width
                # The order of these sums decides how a whole mean is truncated, so it must be the reference's.
                total = 0.0
                for y in range(np.uint64(top), np.uint64(top + half_height)):
                    for x in range(np.uint64(left), np.uint64(left + half_width)):
                        r, g, b = np.int64(pixels[y, x, 0]), np.int64(pixels[y, x, 1]), np.int64(pixels[y, x, 2])
                        total += 0.114 * b + 0.587 * g + 0.299 * r
                        red, green, blue = red + r, green + g, blue + b
                luminance[quadrant] = int(total * (4.0 / area))
            used = _grade_colour(int(red // area), int(green // area), int(blue // area), colours)
            textures = _textures(luminance[0], luminance[1], luminance[2], luminance[3])
            for texture in range(6):
                if textures >> texture & 1:
                    for colour in range(used):
                        histogram[texture, colour] += colours[colour]
    return histogram / histogram.sum()


@njit(cache=True)
def _textures(top_left: float, top_right: float, bottom_left: float, bottom_right: float) -> int:
    """A bit for each class that the block is in."""
    root = math.sqrt(2)
    responses = (
        abs(2 * (top_left - top_right - bottom_left + bottom_right)),
        abs(top_left + top_right - bottom_left - bottom_right),
        abs(top_left - top_right + bottom_left - bottom_right),
        abs(root * top_left - root * bottom_right),
        abs(root * top_right - root * bottom_left),
    )
    largest = max(responses)
    if largest < _FLAT_BELOW:
        return 1
    bits = 0
    for edge in range(5):
        bits |= int(responses[edge] / largest > _EDGE_SHARES[edge]) << (edge + 1)
    return bits


@njit(cache=True)
def _hue(red: int, green: int, blue: int) -> int:
    """The offsets are one less than the textbook's, as in the reference."""
    most = max(red, green, blue)
    spread = most - min(red, green, blue)
    if spread == 0:
        return 0
    if red == most:
        return int((0 if green >= blue else 359) + 60 * (green - blue) / spread)
    if green == most:
        return int(119 + 60 * (blue - red) / spread)
    return int(239 + 60 * (red - green) / spread)


@njit(cache=True)
def _grade_colour(red: int, green: int, blue: int, colours: np.ndarray) -> int:
    """Fills in white, grey, black, and three shades of seven hues. Returns how many of those can be non-zero."""
    hue, value = _hue(red, green, blue), max(red, green, blue)
    saturation = int(255 - 255 * (min(red, green, blue) / value)) if value else 0
    pale, saturated = _GRADES[saturation, 0], _GRADES[saturation, 1]
    dim, middle, bright = _GRADES[value, 0], _GRADES[value, 2], _GRADES[value, 3]
    weak, strong, dark, light = _GRADES[saturation, 4], _GRADES[saturation, 5], _GRADES[value, 4], _GRADES[value, 5]
    used = 24 if saturated > 0 else 3
    for colour in range(used):
        colours[colour] = 0
    for hue_set in range(8):
        share = _HUE_GRADES[hue, hue_set]
        if share > 0:
            colours[0] += min(share, pale, bright)
            colours[1] += min(share, pale, middle)
            colours[2] += min(share, pale, dim) + min(share, saturated, dim)
        if share > 0 and saturated > 0:
            strength = min(share, saturated, middle) + min(share, saturated, bright)
            first = 3 + 3 * (hue_set % 7)  # the last set is red again
            colours[first] += strength * min(weak, light)
            colours[first + 1] += strength * min(strong, light)
            colours[first + 2] += strength * (min(weak, dark) + min(strong, dark))
    return used
