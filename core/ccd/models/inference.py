"""Running a compiled network over batches of any length."""

from typing import Any

import numpy as np

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.models.device import is_out_of_memory


class BatchRunner:
    """Pads each batch to one size, because every new size is compiled anew, and halves that when memory runs out."""

    def __init__(self, model: Any, batch_size: int, progress: Progress) -> None:
        self._model = model
        self._progress = progress
        self.batch_size = batch_size

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs: list[np.ndarray] = []
        done = 0
        while done < len(inputs):
            batch = inputs[done : done + self.batch_size]
            padding = [(0, self.batch_size - len(batch))] + [(0, 0)] * (batch.ndim - 1)
            try:
                outputs.append(self._model.predict_on_batch(np.pad(batch, padding))[: len(batch)])
                done += len(batch)
            except Exception as error:
                self.batch_size = smaller_batch(error, self.batch_size, self._progress)
        return np.concatenate(outputs)


def smaller_batch(error: Exception, batch_size: int, progress: Progress) -> int:
    """The batch size to try next. Raises unless `error` is a lack of memory that a smaller batch may cure."""
    if not is_out_of_memory(error):
        raise error
    if batch_size == 1:
        raise UserError("Memory ran out even for one image. Close other programs, or set a smaller size.") from error
    progress.notice(f"Memory ran out with batches of {batch_size}, so the work goes on with {batch_size // 2}.")
    return batch_size // 2
