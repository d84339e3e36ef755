"""The demo's data set: synthetic pictures with small findings to click on, and boxes around some of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ccd.base.files import staged_file, staged_folder
from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.domain.splits import Split
from ccd.imaging.phantoms import Canvas, draw_chest, draw_head, draw_ultrasound, write_table

# Pictures are drawn at the phantoms' size and enlarged, which takes a third of the time.
SIDE = 448
_BOXED_SHARE = 0.6


def _draw_nodule(c: Canvas) -> np.ndarray:
    radius, side = c.random.uniform(0.04, 0.065), c.random.choice([-1, 1])
    # The heart hides the lower part of the left lung.
    y = c.random.uniform(-0.42, -0.12 if side > 0 else 0.25)
    nodule = c.ellipse(side * c.random.uniform(0.36, 0.5), y, radius, radius * c.random.uniform(0.9, 1.1), 0.025)
    c.values += nodule * c.random.uniform(0.32, 0.44)
    return nodule


def _draw_bleed(c: Canvas) -> np.ndarray:
    size, x = c.random.uniform(0.04, 0.07), c.random.choice([-1, 1]) * c.random.uniform(0.3, 0.42)
    place = x, c.random.uniform(-0.4, 0.4)
    c.paint(c.ellipse(*place, size * 1.6, size * 1.9, 0.06), 0.36)  # oedema
    bleed = np.clip(c.ellipse(*place, size, size * 1.25, 0.04) * (2 + 0.35 * c.texture(2.5)) - 0.5, 0, 1)
    c.paint(bleed, 0.86)
    return bleed


def _draw_stone(c: Canvas) -> np.ndarray:
    x, y, size = c.random.uniform(-0.28, 0.28), c.random.uniform(-0.25, 0.4), c.random.uniform(0.05, 0.075)
    depth, angle = np.hypot(x, y + 1.2), np.arctan2(x, y + 1.2)
    aside, below = (np.arctan2(c.x, c.y + 1.2) - angle) * depth / size, np.hypot(c.x, c.y + 1.2) - depth
    c.values *= 1 - 0.7 * np.exp(-np.square(aside * aside)) * (below > 0) * np.clip(1 - below / 0.45, 0, 1)
    stone = c.ellipse(x, y, size, size * 0.6, 0.015)
    c.paint(stone, 1)
    return stone


def _draw_limb(c: Canvas, is_broken: bool) -> np.ndarray:
    """Draws a long bone beside a thinner one. Returns the mask of the break, whether or not it is drawn."""
    random = c.random
    c.concepts.append("Limb radiograph")
    turn, width = random.uniform(-0.35, 0.35), random.uniform(0.065, 0.085)
    across, along = c.x * np.cos(turn) - c.y * np.sin(turn), c.x * np.sin(turn) + c.y * np.cos(turn)
    flesh = 1 - np.square(across / (random.uniform(0.4, 0.48) - 0.06 * along))
    c.values += 0.04 + 0.27 * np.sqrt(np.maximum(flesh, 0))
    grain = c.texture(0.8)
    past_break = along - random.uniform(-0.45, 0.45) - random.uniform(-0.7, 0.7) * (across + 0.1)
    past_break += 0.008 * np.sin(across * random.uniform(70, 110) + random.uniform(0, 6))

    def bone(offset: np.ndarray, half_width: float) -> np.ndarray:
        """A tube whose ends flare, where its wall thins."""
        ends = np.square(np.square(along / 0.85))
        radial = np.square(offset / (half_width * (1 + 0.8 * ends)))
        tube = np.sqrt(np.maximum(1 - radial - np.square(np.square(ends * ends)), 0))
        marrow = np.sqrt(np.maximum(0.42 - radial, 0)) * np.clip(1 - ends, 0, 1)
        return tube * (0.55 - 0.15 * np.minimum(ends, 1) + 0.03 * grain * np.minimum(ends, 1)) - 0.36 * marrow

    step = is_broken * random.choice([-1, 1]) * random.uniform(0.012, 0.03) * (past_break > 0)
    gap = is_broken * np.exp(-np.square(past_break / random.uniform(0.011, 0.017)))
    c.values += bone(across + 0.1 + step, width) * (1 - gap) + 0.8 * bone(across - 0.17, 0.45 * width)
    return (np.abs(past_break) < 0.03) & (np.abs(across + 0.1 + step) < width + 0.02)


def _draw(canvas: Canvas, finding: str, is_present: bool) -> np.ndarray | None:
    """Draws the body part where the finding occurs. Returns the finding's mask if it is present."""
    if finding not in _LESIONS:
        mask = _draw_limb(canvas, is_present)
        return mask if is_present else None
    draw_body, draw_lesion = _LESIONS[finding]
    draw_body(canvas)
    return draw_lesion(canvas) if is_present else None


_LESIONS: dict[str, tuple[Callable[[Canvas], None], Callable[[Canvas], np.ndarray]]] = {
    "Lung nodule": (draw_chest, _draw_nodule),
    "Small bleed": (draw_head, _draw_bleed),
    "Stone": (draw_ultrasound, _draw_stone),
}
FINDINGS = (*_LESIONS, "Fracture")


@dataclass(frozen=True)
class _Case:
    split: Split
    is_labelled: bool
    finding: str
    is_present: bool


def _bounding_box(mask: np.ndarray) -> tuple[int, int, int, int]:
    """Returns (x, y, width, height) in pixels of the enlarged picture, with a small margin."""
    places, scale = np.argwhere(mask > 0.25), SIDE / len(mask)
    top, left = np.rint((places.min(axis=0) - 1) * scale).astype(int).tolist()
    bottom, right = np.rint((places.max(axis=0) + 2) * scale).astype(int).tolist()
    return left, top, right - left, bottom - top


def write_demo(
    folder: Path, boxes_file: Path, progress: Progress, train: int = 160, valid: int = 56, unlabelled: int = 104
) -> None:
    """Writes the images and their labels into `folder`, and boxes for some training findings to `boxes_file`.

    Half of the images have a finding. The unlabelled ones are training images, so a reader's decisions on them count.
    """
    random = np.random.default_rng(0)
    parts = [(Split.TRAIN, True, train), (Split.VALID, True, valid), (Split.TRAIN, False, unlabelled)]
    cases = [
        _Case(split, is_labelled, FINDINGS[at // 2 % len(FINDINGS)], at % 2 == 0)
        for split, is_labelled, count in parts
        for at in random.permutation(count).tolist()
    ]
    labels: dict[Split, list[tuple[str, str]]] = {Split.TRAIN: [], Split.VALID: []}
    boxes: list[tuple[object, ...]] = [("ID", "Concept", "x", "y", "width", "height")]
    progress.begin("Drawing synthetic images", len(cases))
    with staged_folder(folder) as staging:

        def draw(number: int) -> tuple[str, list[str], np.ndarray | None]:
            case, name = cases[number], f"synthetic_{number + 1}"
            canvas = Canvas(np.random.default_rng(number), healthy=True)
            mask = _draw(canvas, case.finding, case.is_present)
            canvas.picture().resize((SIDE, SIDE), Image.Resampling.LANCZOS).save(
                staging / case.split / f"{name}.jpg", quality=92
            )
            return name, canvas.concepts + [case.finding] * case.is_present, mask

        for split in labels:
            (staging / split).mkdir()
        for case, (name, concepts, mask) in zip(cases, map_ahead(draw, range(len(cases))), strict=True):
            if case.is_labelled:
                labels[case.split].append((name, ";".join(concepts)))
                if mask is not None and case.split is Split.TRAIN and random.random() < _BOXED_SHARE:
                    boxes.append((name, case.finding, *_bounding_box(mask)))
            progress.advance()
        for split, rows in labels.items():
            write_table(staging / f"{split}_labels.csv", [("ID", "Concepts"), *rows])
        # The folder appears last, so where it exists the boxes do too.
        with staged_file(boxes_file) as staged_boxes:
            write_table(staged_boxes, boxes)
