"""How long training takes: for the catalogue's estimates, and for schedules that suit the device."""

import os
from collections.abc import Sequence
from pathlib import Path

from ccd.domain.runs import RunRecord
from ccd.models import recipe as settings
from ccd.models.recipe import AnyRecipe, ExtractorSettings, OptimizerConfig, Recipe, Trained

_REFERENCE_CORES = 2
_START_SECONDS = 8
# With no number of epochs given, a network gets about this long on the reference CPU, or 100 times the work on a GPU.
_CPU_BUDGET_SECONDS = 120
_GPU_BUDGET_FACTOR = 100
_MOST_EPOCHS = 40
_HEAD_EXAMPLES = 100_000


def seconds_per_image(part: ExtractorSettings) -> tuple[float, float]:
    """(to train on it once, to encode it), on the reference machine of docs/performance.md.

    A backbone is taken to cost what DINOv2-small does, or a frozen one with "base" in its name what DINOv2-base does.
    """
    match part:
        case settings.PretrainedSettings(size=size, backbone=backbone):
            milliseconds = 0.0, (42 if "base" in Path(backbone).name else 15) * ((size or 154) / 154) ** 2
        case settings.FinetuneSettings(size=size, trained_share=share):
            milliseconds = (15 + 49 * share) * ((size or 154) / 154) ** 2, 15 * ((size or 154) / 154) ** 2
        case settings.VggSettings():
            milliseconds = 0, 90
        case settings.CnnSettings(size=size):
            milliseconds = 2 + 13 * (size / 256) ** 2, 0.5 + 6 * (size / 256) ** 2
        case settings.ResnetSettings(size=size):
            milliseconds = 27 * (size / 64) ** 2, 7 * (size / 64) ** 2
        case settings.AutoencoderSettings(size=size, adversarial=adversarial):
            milliseconds = (32 if adversarial else 19) * (size / 64) ** 2, 4 * (size / 64) ** 2
        case _:
            milliseconds = 0, 1
    return milliseconds[0] / 1000, milliseconds[1] / 1000


def network_epochs(part: Trained, images: int, on_gpu: bool) -> int:
    budget = _CPU_BUDGET_SECONDS * (_GPU_BUDGET_FACTOR if on_gpu else 1)
    return part.epochs or max(2, min(round(budget / seconds_per_image(part)[0] / max(images, 1)), _MOST_EPOCHS))


def head_epochs(head: OptimizerConfig, images: int) -> int:
    return head.epochs or max(4, min(round(_HEAD_EXAMPLES / max(images, 1)), 200))


def estimate_seconds(recipe: AnyRecipe, training: int, images: int, earlier: Sequence[RunRecord]) -> tuple[float, bool]:
    """The time from cold caches, and whether it rests on a pace measured in an earlier run rather than on a guess."""
    timed = [record for record in earlier if record.details.get("reference_seconds", 0) >= 10]
    if timed:
        pace = timed[-1].details["network_seconds"] / timed[-1].details["reference_seconds"]
    else:
        pace = (_REFERENCE_CORES / (os.cpu_count() or 1)) ** 0.5
    if not isinstance(recipe, Recipe):
        return 2 + images / 2000, bool(timed)
    on_gpu = bool(timed) and timed[-1].device.startswith("GPU")
    work = 0.0
    for part in recipe.features:
        to_train, to_encode = seconds_per_image(part)
        work += images * to_encode
        if isinstance(part, Trained):
            work += network_epochs(part, training, on_gpu) * (
                training * to_train + min(images - training, 500) * to_encode
            )
    head = recipe.head
    if isinstance(head, OptimizerConfig):
        head_seconds = head_epochs(head, training) * (0.05 + training * (2e-5 + 0.005 / head.batch_size))
    else:
        head_seconds = 0 if head.kind == "own" else images / 800
    return _START_SECONDS + pace * work + head_seconds, bool(timed)
