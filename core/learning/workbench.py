"""What extractors and heads are given to work with."""

import base64
import io
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from core.errors import UserError
from core.images import UnreadableImage, inspect_file
from core.jobs.parallel import map_ahead
from core.jobs.progress import DeviceInUse, Epoch, Picture, Progress
from core.learning.device import Device, start_keras
from core.project.cache import ArrayCache, CachedRows, Computation
from core.project.store import Project
from core.text import counted, examples

ROWS_AT_ONCE = 2048
# Raise this whenever decoding or pooling changes, so that old caches are not mixed with new rows.
_CACHE_VERSION = 1
# About ten seconds of a small CPU, which is twice what starting Keras takes.
_PRODUCTS_WORTH_A_GPU = 5 * 10**11

Multiply = Callable[[np.ndarray, np.ndarray], np.ndarray]


def in_blocks(items: np.ndarray, size: int = ROWS_AT_ONCE) -> Iterator[np.ndarray]:
    return (items[start : start + size] for start in range(0, len(items), size))


@dataclass(frozen=True)
class Features:
    """Feature vectors by image id, from one or more extractors side by side."""

    parts: Sequence[CachedRows]

    @property
    def widths(self) -> list[int]:
        return [part.values.shape[1] for part in self.parts]

    @property
    def images(self) -> np.ndarray:
        return np.flatnonzero(np.all([part.rows >= 0 for part in self.parts], axis=0))

    def take(self, images: np.ndarray) -> np.ndarray:
        return np.concatenate([part.take(images) for part in self.parts], axis=1, dtype=np.float32)


class Workbench:
    """The images as they are on disk now, the cache and the device; and what a run will record of the work."""

    def __init__(
        self,
        source: Path,
        names: Sequence[str],
        digests: Sequence[str | None],
        cache_folder: Path,
        progress: Progress,
        seed: int,
    ) -> None:
        self.source = source
        self.names = names
        self.digests = digests
        self.cache_folder = cache_folder
        self.progress = progress
        self.seed = seed
        self.device = "CPU (no network had to run)"
        self.details: dict[str, Any] = {}
        self.epochs: list[Epoch] = []
        self.picture: bytes | None = None

    @classmethod
    def of_project(cls, project: Project, progress: Progress, seed: int) -> Self:
        """Looks at every file again, so that one that has changed gets fresh features."""
        earlier, names, source = project.file_states(), project.images.paths, project.source
        progress.begin("Checking images", len(names))
        states = []
        for state in map_ahead(lambda image: inspect_file(source / names[image], earlier[image]), range(len(names))):
            states.append(state)
            progress.advance()
        if all(state.problem for state in states):
            raise UserError(f"No image can be read at {source}. Connect its drive, or move the folder back.")
        project.update_file_states({at: state for at, state in enumerate(states) if state != earlier[at]})
        if problems := [f"{names[at]} ({why})" for at, why in project.images.problems.items()]:
            progress.notice(f"Left out {counted(len(problems), 'unreadable image')}: {examples(problems)}.")
        return cls(source, names, [state.digest for state in states], project.cache_folder, progress, seed)

    def start_device(self) -> Device:
        device = start_keras()
        if self.device != device.description:
            self.device, self.details["backend"] = device.description, device.backend
            self.progress.send(DeviceInUse(device.description))
        return device

    def multiplier(self, products: int) -> Multiply:
        """A matrix product: on the GPU, if there is one and the job's multiplications repay starting it."""
        if products < _PRODUCTS_WORTH_A_GPU or not self.start_device().is_gpu:
            return np.matmul
        from core.learning.networks.building import multiply_on_device

        return multiply_on_device

    def cached(self, settings: dict[str, Any], compute: Computation) -> CachedRows:
        return ArrayCache(self.cache_folder, settings | {"version": _CACHE_VERSION}).fetch(self.digests, compute)

    def decode(
        self, stage: str, images: Sequence[int], read: Callable[[Path], np.ndarray], batch_size: int
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Batches of (ids, what `read` gives). Threads decode the next ones while the caller works on this one."""

        def attempt(image: int) -> np.ndarray | UnreadableImage:
            try:
                return read(self.source / self.names[image])
            except UnreadableImage as error:
                return error

        def readable() -> Iterator[tuple[int, np.ndarray]]:
            for image, result in zip(images, map_ahead(attempt, images, ahead=4 * batch_size), strict=True):
                if isinstance(result, UnreadableImage):
                    self.progress.notice(f"Left out {self.names[image]}: {result}.")
                else:
                    yield image, result

        self.progress.begin(stage, len(images))
        stream = readable()
        while batch := list(islice(stream, batch_size)):
            yield [image for image, _ in batch], np.stack([array for _, array in batch])
            self.progress.advance(len(batch))

    def scratch(self, rows: int, columns: int, dtype: type[np.floating] = np.float32) -> np.ndarray:
        """A matrix that may be larger than memory. Its file goes with it."""
        if rows * columns < 100_000_000:
            return np.zeros((rows, columns), dtype)
        self.cache_folder.mkdir(exist_ok=True)
        with tempfile.TemporaryFile(dir=self.cache_folder) as file:
            return np.asarray(np.memmap(file, dtype, "w+", shape=(rows, columns)))

    @contextmanager
    def timing(self, reference_seconds: float) -> Iterator[None]:
        """Records this machine's pace against the reference, from which later estimates are made."""
        started = time.monotonic()
        yield
        if reference_seconds:
            for key, seconds in (
                ("network_seconds", time.monotonic() - started),
                ("reference_seconds", reference_seconds),
            ):
                self.details[key] = self.details.get(key, 0) + seconds

    def report_epoch(self, epoch: Epoch) -> None:
        self.epochs.append(epoch)
        self.progress.send(epoch)

    def report_picture(self, pixels: np.ndarray) -> None:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG")
        self.picture = file.getvalue()
        self.progress.send(Picture(base64.b64encode(self.picture).decode()))
