"""Reading the detector folders of earlier formats.

1: an extractor's arrays have no names, and the arithmetic is not recorded. The head's file is as it is today.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ccd.models.device import FASTEST_FLOATS
from ccd.models.extractors.trained import named_weights
from ccd.models.protocols import ARITHMETIC


def extractor_state_of_format_1(settings: Any, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the named state. Format 1 knew only floats, and took the fastest ones of each machine."""
    ordered = [arrays[f"arr_{at}"] for at in range(len(arrays))]
    if settings.kind == "imported":
        return dict(zip(("values", "rows"), ordered, strict=True))
    if settings.kind == "cedd":
        return {}
    arithmetic = "float32" if settings.precision == "float32" else FASTEST_FLOATS
    return named_weights(ordered, settings.has_output_layer) | {ARITHMETIC: np.array(arithmetic)}
