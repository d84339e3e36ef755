"""Made-up pictures with the tones and textures of medical images, on which 8-bit models are calibrated.

They are the same on every machine and show no patient. Changing them changes every later conversion, and with it the
scores of stored runs.
"""

import numpy as np
from PIL import Image


def synthetic_pictures(count: int, side: int) -> np.ndarray:
    """Returns uint8 pixels of shape (count, side, side, 3)."""
    return np.stack([_picture(np.random.RandomState(number), side) for number in range(count)])


def _picture(random: np.random.RandomState, side: int) -> np.ndarray:
    """A warped body with textured organs. NumPy promises the same numbers in every version only for RandomState."""

    def noise(cells: int) -> np.ndarray:
        coarse = Image.fromarray(random.standard_normal((cells, cells)).astype(np.float32))
        return np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC))

    steps = np.linspace(-1, 1, side)
    x, y = steps + 0.06 * noise(5), steps[:, None] + 0.06 * noise(5)
    values = np.full((side, side), random.choice([0, 0, 0, 0.2, 1]))
    for shape in range(random.randint(2, 24)):
        centre = random.uniform(-0.6, 0.6, 2) if shape else np.zeros(2)
        radii = random.uniform(0.03, 0.6, 2) if shape else random.uniform(0.5, 1.1, 2)
        distance = np.hypot((x - centre[0]) / radii[0], (y - centre[1]) / radii[1])
        opacity = np.clip((1 - distance) * random.choice([3, 10, 60]), 0, 1)
        tone = random.uniform(0.05, 0.9) + random.uniform(0, 0.12) * noise(random.choice([6, 16, side // 3, side]))
        values += opacity * (tone - values)
    if random.rand() < 0.4:  # like a line of burnt-in text
        top, left = random.randint(0, side * 4 // 5, 2)
        line = values[top : top + side // 20, left : left + side // 4]
        line[random.rand(*line.shape) < 0.35] = 1
    tint = random.uniform(0.4, 1.2, 3) if random.rand() < 0.15 else np.ones(3)
    return np.clip(255 * values[..., None] * tint, 0, 255).astype(np.uint8)
