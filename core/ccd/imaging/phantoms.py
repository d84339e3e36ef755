"""Synthetic pictures that look a little like radiology, for the tests and the demo. No patient is behind any."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from ccd.base.files import staged_folder
from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.domain.splits import Split

SIDE = 256
# Shaped like CUIs so that a submission can be exported, but not UMLS codes.
CONCEPTS = {
    name: f"C99000{number:02d}"
    for number, name in enumerate(
        [
            *("Chest radiograph", "Head CT", "Ultrasound", "Pleural effusion", "Enlarged heart", "Pacemaker"),
            *("Lung nodule", "Haemorrhage", "Enlarged ventricles", "Infarct", "Cyst", "Stone with shadow"),
        ],
        1,
    )
}
_Y, _X = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)


class Canvas:
    """Coordinates run from −1 to 1, under a small random shift, turn and zoom. A `healthy` body gets no findings."""

    def __init__(self, random: np.random.Generator, healthy: bool = False) -> None:
        self.random, self._healthy = random, healthy
        self.concepts: list[str] = []
        self.values = np.zeros((SIDE, SIDE), np.float32)
        angle, zoom = random.normal(0, 0.05), random.uniform(0.92, 1.1)
        self.x = zoom * (_X * np.cos(angle) - _Y * np.sin(angle)) + random.normal(0, 0.03)
        self.y = zoom * (_X * np.sin(angle) + _Y * np.cos(angle)) + random.normal(0, 0.03)

    def has(self, finding: str, chance: float) -> bool:
        """Draws at random whether the finding is present, and adds it to `concepts` if so."""
        if present := not self._healthy and self.random.random() < chance:
            self.concepts.append(finding)
        return present

    def ellipse(self, x: float, y: float, width: float, height: float, blur: float = 0.02) -> np.ndarray:
        distance = np.hypot((self.x - x) / width, (self.y - y) / height)
        return np.clip(0.5 + (1 - distance) * min(width, height) / blur, 0, 1)

    def paint(self, mask: np.ndarray, brightness: float | np.ndarray) -> None:
        self.values += mask * (brightness - self.values)

    def texture(self, grain: float) -> np.ndarray:
        """Returns smooth noise with deviation 1. `grain` is in pixels."""
        noise = gaussian_filter(self.random.standard_normal((SIDE, SIDE), np.float32), grain)
        return noise / noise.std()

    def picture(self) -> Image.Image:
        """Returns the canvas in 8 bits, with random exposure and noise."""
        values = self.values * self.random.uniform(0.9, 1.1) + 0.012 * self.random.standard_normal(self.values.shape)
        picture = Image.fromarray((np.clip(values, 0, 1) * 255).astype(np.uint8))
        ImageDraw.Draw(picture).text((4, 2), "SYNTHETIC", fill=200)
        return picture


def draw_chest(c: Canvas) -> None:
    random = c.random
    c.concepts.append("Chest radiograph")
    c.paint(c.ellipse(0, 0.25, 0.92, 1.2, 0.1), 0.62)
    ribs = 0.1 * np.maximum(0, np.sin(random.uniform(24, 30) * (c.y - 0.45 * (np.abs(c.x) - 0.3) ** 2)))
    lungs = np.maximum(*(c.ellipse(side * 0.38, 0.02, 0.3, 0.7, 0.06) for side in (-1, 1)))
    c.paint(
        lungs * np.clip((0.55 + 0.6 * (np.abs(c.x) - 0.35) ** 2 - c.y) * 20, 0, 1), 0.17 + ribs + 0.025 * c.texture(2)
    )
    c.paint(c.ellipse(0, 0, 0.06, 1.1, 0.04), 0.74 + 0.04 * np.sin(45 * c.y))
    heart = random.uniform(0.3, 0.46) if c.has("Enlarged heart", 0.3) else random.uniform(0.2, 0.33)
    c.paint(c.ellipse(0.09, 0.3, heart, 0.2 + heart / 3, 0.06), 0.72)
    if c.has("Pleural effusion", 0.3):
        level = np.clip((c.y - random.uniform(-0.15, 0.25) + 0.8 * c.x**2 - 0.2) * 9, 0, 1)
        c.paint(lungs * level * (c.x * random.choice([-1, 1]) > 0), 0.68)
    if c.has("Lung nodule", 0.3):
        radius = random.uniform(0.015, 0.07)
        c.paint(c.ellipse(random.choice([-0.4, 0.42]), random.uniform(-0.45, -0.05), radius, radius, 0.03), 0.42)
    if c.has("Pacemaker", 0.25):
        c.paint(np.exp(-(((np.hypot(c.x - 0.42, c.y + 0.02) - 0.46) / 0.008) ** 2)) * (c.x < 0.42) * (c.y < 0.35), 1)
        c.paint(c.ellipse(0.52, -0.46, 0.13, 0.1, 0.01), 1)


def draw_head(c: Canvas) -> None:
    random = c.random
    c.concepts.append("Head CT")
    width = random.uniform(0.66, 0.74)
    c.paint(c.ellipse(0, 0, width + 0.04, 0.9), 0.35)
    c.paint(c.ellipse(0, 0, width, 0.86), 0.97)
    brain = c.ellipse(0, 0, width - 0.06, 0.8)
    c.paint(brain, 0.44 + 0.03 * np.tanh(2 * c.texture(4)))
    c.paint(brain * np.exp(-((c.x / 0.008) ** 2)), 0.58)
    if c.has("Infarct", 0.3):
        wedge = c.ellipse(random.choice([-0.5, 0.5]), random.uniform(-0.3, 0.3), 0.26, 0.3, 0.12)
        c.paint(brain * wedge, random.uniform(0.33, 0.43))
    ventricle = random.uniform(0.075, 0.15) if c.has("Enlarged ventricles", 0.3) else random.uniform(0.035, 0.09)
    for side in (-1, 1):
        c.paint(c.ellipse(side * (0.03 + ventricle + 0.5 * c.y**2), 0, ventricle, 0.24 + ventricle), 0.12)
    if c.has("Haemorrhage", 0.35):
        size = random.uniform(0.03, 0.16)
        bleed = c.ellipse(random.choice([-0.38, 0.38]), random.uniform(-0.4, 0.4), size, size * 1.3, 0.08)
        c.paint(brain * np.clip(bleed * (2 + 0.6 * c.texture(4)) - 0.4, 0, 1), 0.85)


def draw_ultrasound(c: Canvas) -> None:
    random = c.random
    c.concepts.append("Ultrasound")
    depth, angle = np.hypot(c.x, c.y + 1.2), np.arctan2(c.x, c.y + 1.2)
    c.values += 0.55 - 0.1 * depth + 0.05 * c.texture(9) + 0.15 * np.sin(50 * depth) * (depth < 0.7)
    if c.has("Cyst", 0.4):
        radius = random.uniform(0.03, 0.2)
        c.paint(c.ellipse(random.uniform(-0.3, 0.3), random.uniform(-0.1, 0.4), radius * 1.2, radius), 0.04)
    if c.has("Stone with shadow", 0.35):
        x, y, size = random.uniform(-0.3, 0.3), random.uniform(-0.35, 0.1), random.uniform(0.05, 0.11)
        behind = np.exp(-(((angle - np.arctan2(x, y + 1.2)) / size) ** 4)) * (depth > np.hypot(x, y + 1.2))
        c.paint(0.85 * behind, 0.03)
        c.paint(c.ellipse(x, y, size * 1.2, size * 0.5), 1)
    c.values *= (1 + 0.25 * c.texture(0.9)) * ((np.abs(angle) < 0.5) & (depth > 0.4) & (depth < 2.05))


def draw_phantom(random: np.random.Generator) -> tuple[Image.Image, list[str]]:
    """Returns a picture, and the names of the concepts in it."""
    draw_body = [draw_chest, draw_head, draw_ultrasound][random.choice(3, p=[0.4, 0.35, 0.25])]
    canvas = Canvas(random)
    draw_body(canvas)
    return canvas.picture(), canvas.concepts


def write_phantoms(folder: Path, counts: dict[Split, int], progress: Progress, seed: int = 0) -> None:
    """A data set laid out like ROCOv2. As in the challenge, the test images come without labels."""
    progress.begin("Drawing synthetic images", sum(counts.values()))
    with staged_folder(folder) as staging:
        write_table(staging / "cui_mapping.csv", [("CUI", "Name"), *((code, n) for n, code in CONCEPTS.items())])

        def draw(item: tuple[Split, int]) -> tuple[str, str]:
            split, number = item
            picture, findings = draw_phantom(np.random.default_rng([seed, list(Split).index(split), number]))
            name = f"synthetic_{split}_{number}"
            picture.save(staging / split / f"{name}.jpg", quality=92)
            return name, ";".join(CONCEPTS[finding] for finding in findings)

        for split, count in counts.items():
            (staging / split).mkdir()
            rows = [("ID", "CUIs")]
            for row in map_ahead(draw, [(split, number) for number in range(1, count + 1)]):
                rows.append(row)
                progress.advance()
            if split is not Split.TEST:
                write_table(staging / f"{split}_concepts.csv", rows)


def write_table(path: Path, rows: Sequence[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
