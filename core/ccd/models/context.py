"""What extractors and heads are given to work with."""

import base64
import io
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ccd.base.blocks import Multiply
from ccd.base.errors import UserError
from ccd.base.parallel import map_ahead
from ccd.base.progress import DeviceInUse, Epoch, Picture, Progress
from ccd.domain.image_ids import ImageIndex
from ccd.imaging.loading import UnreadableImage
from ccd.models.device import Device, start_keras
from ccd.storage.cache import ArrayCache, CachedRows, Computation

# Raise this whenever decoding or pooling changes, so that old caches are not mixed with new rows.
_CACHE_VERSION = 1
# About ten seconds of a small CPU, which is twice what starting Keras takes.
_PRODUCTS_WORTH_A_GPU = 5 * 10**11


@dataclass(frozen=True)
class Features:
    """Feature vectors by image id, from one or more extractors side by side. With no `shares`, all count alike."""

    parts: Sequence[CachedRows]
    shares: Sequence[int] = ()

    @property
    def widths(self) -> list[int]:
        return [part.values.shape[1] for part in self.parts]

    @property
    def images(self) -> np.ndarray:
        return np.flatnonzero(np.all([part.rows >= 0 for part in self.parts], axis=0))

    def take(self, images: np.ndarray) -> np.ndarray:
        return np.concatenate([part.take(images) for part in self.parts], axis=1, dtype=np.float32)


class ModelContext:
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
        self.labels = names
        """What to call each image in a message. A path may name a patient."""
        self.digests = digests
        self.cache_folder = cache_folder
        self.progress = progress
        self.seed = seed
        self.device = "CPU (no network had to run)"
        self.details: dict[str, Any] = {}
        self.epochs: list[Epoch] = []
        self.index: Callable[[], ImageIndex] = lambda: ImageIndex(names)
        self.picture: bytes | None = None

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
        from ccd.models.networks.building import multiply_on_device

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
                    self.progress.notice(f"Left out {self.labels[image]}: {result}.")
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
        # A mapped file that finds the disk full ends the process without a word.
        if (needed := rows * columns * np.dtype(dtype).itemsize) > shutil.disk_usage(self.cache_folder).free:
            raise UserError(f"This needs {needed / 1e9:.1f} GB of free space in {self.cache_folder}. Make room.")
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
