"""Running a converted model on the CPU."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from ccd.models.device import cpu_has_int8

_MOST_STREAMS = 32


class QuantisedModel:
    """A call uses one core, and `streams` threads may call at once. That is faster than sharing out each batch."""

    def __init__(self, path: Path) -> None:
        self.streams = min(os.cpu_count() or 1, _MOST_STREAMS)
        core = openvino.Core()
        core.set_property({"ENABLE_MMAP": False})  # Windows could not replace a mapped file
        settings: dict[str, Any] = {"NUM_STREAMS": self.streams, "ENABLE_CPU_PINNING": False}
        if not cpu_has_int8():  # its 8-bit products could overflow, so the same rounding is done in floats
            settings |= {"LP_TRANSFORMS_MODE": False, "INFERENCE_PRECISION_HINT": "f32"}
        self._compiled = core.compile_model(core.read_model(path), "CPU", settings)
        self._thread = threading.local()

    def outputs(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        return list(self._thread.request.infer(list(inputs)).to_tuple())

    def __call__(self, *inputs: np.ndarray) -> Any:
        """Returns the model's output, or a list if it has several."""
        outputs = self.outputs(*inputs)
        return outputs if len(outputs) > 1 else outputs[0]
