"""The image files that an extractor reads."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.domain.image_ids import ImageIndex
from ccd.imaging.loading import UnreadableImage, file_digest

Reader = Callable[[Path], np.ndarray]


class ImageDataset:
    """Image i is the file `source / names[i]`, whose content has `digests[i]`. One with no digest is passed over."""

    def __init__(self, source: Path, names: Sequence[str], digests: Sequence[str | None], progress: Progress) -> None:
        self.source = source
        self.names = names
        self.digests = digests
        self.labels = names
        """What to call each image in a message. A path may name a patient."""
        self.index: Callable[[], ImageIndex] = lambda: ImageIndex(names)
        self._progress = progress

    def decode(
        self, stage: str, images: Sequence[int], read: Reader, batch_size: int
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yields batches of (ids, the stacked results of `read`). Threads decode ahead of the caller.

        An image that cannot be read, or whose file is not what its digest names, is left out with a notice.
        """

        def readable() -> Iterator[tuple[int, np.ndarray]]:
            results = map_ahead(lambda image: self._read(image, read), images, ahead=4 * batch_size)
            for image, result in zip(images, results, strict=True):
                if isinstance(result, str):
                    self._progress.notice(f"Left out {self.labels[image]}: {result}.")
                else:
                    yield image, result

        self._progress.begin(stage, len(images))
        stream = readable()
        while batch := list(islice(stream, batch_size)):
            yield [image for image, _ in batch], np.stack([array for _, array in batch])
            self._progress.advance(len(batch))

    def _read(self, image: int, read: Reader) -> np.ndarray | str:
        """Returns the result of `read`, or why there is none."""
        path = self.source / self.names[image]
        try:
            # The digest finds other content, and the stamp finds content that was swapped and put back meanwhile.
            before = _stamp(path)
            values = read(path)
            if file_digest(path) == self.digests[image] and _stamp(path) == before:
                return values
        except UnreadableImage as error:
            return str(error).replace(str(path), "the file")
        except OSError as error:
            if error.filename != str(path):
                raise
            return str(error.strerror)
        return "the file changed while the work was running"


def _stamp(path: Path) -> tuple[int, ...]:
    """No program can set the time of the last change back, as it can the time of modification."""
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
