"""What extractors and heads are given to work with."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from core.errors import UserError
from core.images import UnreadableImage, inspect_file
from core.jobs.parallel import map_ahead
from core.jobs.progress import DeviceInUse, Progress
from core.labels import Truth
from core.project.cache import CachedRows
from core.project.store import Project
from core.text import counted, examples

ROWS_AT_ONCE = 2048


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


@dataclass(frozen=True)
class Examples:
    """Labelled images. The rows of `truth` and `groups` follow `images`, and its columns the modelled concepts."""

    images: np.ndarray
    truth: Truth
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.images)

    def subset(self, rows: np.ndarray) -> "Examples":
        return Examples(self.images[rows], self.truth.of(rows), self.groups[rows])


class Workbench:
    """The images as they are on disk now, the cache, and the way to report."""

    def __init__(
        self, paths: Sequence[Path], digests: Sequence[str | None], cache_folder: Path, progress: Progress, seed: int
    ) -> None:
        self.paths = paths
        self.digests = digests
        self.cache_folder = cache_folder
        self.progress = progress
        self.seed = seed
        self.device = "CPU (the features were cached or need no network, and the head is small)"

    @classmethod
    def of_project(cls, project: Project, progress: Progress, seed: int) -> "Workbench":
        """Looks at every file again, so that one that has changed gets fresh features."""
        paths = [project.image_path(image) for image in range(len(project.images))]
        earlier = project.file_states()
        progress.begin("Checking images", len(paths))
        states = []
        for state in map_ahead(lambda image: inspect_file(paths[image], earlier[image]), range(len(paths))):
            states.append(state)
            progress.advance()
        if all(state.problem for state in states):
            raise UserError(f"No image can be read at {project.source}. Connect its drive, or move the folder back.")
        project.update_file_states({at: state for at, state in enumerate(states) if state != earlier[at]})
        if problems := [f"{project.images.paths[at]} ({why})" for at, why in project.images.problems.items()]:
            progress.notice(f"Left out {counted(len(problems), 'unreadable image')}: {examples(problems)}.")
        return cls(paths, [state.digest for state in states], project.cache_folder, progress, seed)

    def use_device(self, description: str) -> None:
        self.device = description
        self.progress.send(DeviceInUse(description))

    def decode(
        self, images: Sequence[int], read: Callable[[Path], np.ndarray], batch_size: int
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Batches of (ids, what `read` gives). Threads decode the next ones while the caller works on this one."""

        def attempt(image: int) -> np.ndarray | UnreadableImage:
            try:
                return read(self.paths[image])
            except UnreadableImage as error:
                return error

        def readable() -> Iterator[tuple[int, np.ndarray]]:
            for image, result in zip(images, map_ahead(attempt, images, ahead=4 * batch_size), strict=True):
                if isinstance(result, UnreadableImage):
                    self.progress.notice(f"Left out {self.paths[image]}: {result}.")
                else:
                    yield image, result

        stream = readable()
        while batch := list(islice(stream, batch_size)):
            yield [image for image, _ in batch], np.stack([array for _, array in batch])

    def scratch(self, rows: int, columns: int) -> np.ndarray:
        """A float32 matrix that may be larger than memory. Its file goes with it."""
        if rows * columns < 100_000_000:
            return np.zeros((rows, columns), np.float32)
        self.cache_folder.mkdir(exist_ok=True)
        with tempfile.TemporaryFile(dir=self.cache_folder) as file:
            return np.asarray(np.memmap(file, np.float32, "w+", shape=(rows, columns)))
