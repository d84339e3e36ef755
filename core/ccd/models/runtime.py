"""What a computation needs besides its data."""

import tempfile
from pathlib import Path

import numpy as np

from ccd.base.blocks import Multiply
from ccd.base.files import require_space
from ccd.models.device import Device, has_gpu, start_keras
from ccd.models.run_logger import RunLogger

# About ten seconds of a small CPU, which is twice what starting Keras takes.
_PRODUCTS_WORTH_A_GPU = 5 * 10**11


class Runtime:
    """A seed, a logger, the device and scratch space. It knows of no image and no project."""

    def __init__(self, logger: RunLogger, seed: int, scratch_folder: Path) -> None:
        self.logger = logger
        self.progress = logger.progress
        self.seed = seed
        self._scratch_folder = scratch_folder

    def start_device(self) -> Device:
        """Starts Keras, and reports the device that it runs on."""
        device = start_keras()
        self.logger.report_device(device.description, device.backend)
        return device

    def multiplier(self, products: int) -> Multiply:
        """Returns a matrix product: on the GPU, if there is one and the job's multiplications repay starting it."""
        if products < _PRODUCTS_WORTH_A_GPU or not has_gpu():
            return np.matmul
        self.start_device()
        from ccd.models.networks.building import multiply_on_device

        return multiply_on_device

    def scratch(self, rows: int, columns: int, dtype: type[np.floating] = np.float32) -> np.ndarray:
        """Returns zeros that may be larger than memory: then they are in a file that is deleted with them."""
        if rows * columns < 100_000_000:
            return np.zeros((rows, columns), dtype)
        self._scratch_folder.mkdir(exist_ok=True)
        # A mapped file that finds the disk full ends the process without a word.
        require_space(self._scratch_folder, rows * columns * np.dtype(dtype).itemsize, "This needs")
        with tempfile.TemporaryFile(dir=self._scratch_folder) as file:
            return np.asarray(np.memmap(file, dtype, "w+", shape=(rows, columns)))
