"""What a run reports while it is made, and records afterwards."""

import base64
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import Image

from ccd.base.progress import DeviceInUse, Epoch, Picture, Progress


class RunLogger:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.device = "CPU (no network had to run)"
        self.details: dict[str, Any] = {}
        self.epochs: list[Epoch] = []
        self.picture: bytes | None = None

    def report_device(self, description: str, backend: str) -> None:
        if self.device != description:
            self.device, self.details["backend"] = description, backend
            self.progress.send(DeviceInUse(description))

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
