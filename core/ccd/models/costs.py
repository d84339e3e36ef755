"""How long training takes, for the catalogue's estimates."""

import os
from collections.abc import Sequence

from ccd.domain.runs import RunRecord
from ccd.models.recipe import AnyRecipe, Recipe

_REFERENCE_CORES = 2
_START_SECONDS = 8


def estimate_seconds(recipe: AnyRecipe, training: int, images: int, earlier: Sequence[RunRecord]) -> tuple[float, bool]:
    """Returns the time from cold caches, and whether it rests on a pace measured in an earlier run."""
    timed = [record for record in earlier if record.details.get("reference_seconds", 0) >= 10]
    if timed:
        pace = timed[-1].details["network_seconds"] / timed[-1].details["reference_seconds"]
    else:
        pace = (_REFERENCE_CORES / (os.cpu_count() or 1)) ** 0.5
    if not isinstance(recipe, Recipe):
        return 2 + images / 2000, bool(timed)
    on_gpu = bool(timed) and timed[-1].device.startswith("GPU")
    work = sum(
        images * part.encoding_seconds() + part.fitting_seconds(training, images, on_gpu) for part in recipe.features
    )
    return _START_SECONDS + pace * work + recipe.head.fitting_seconds(training, images), bool(timed)
