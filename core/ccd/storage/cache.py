"""Arrays computed from images, kept by the images' content. The whole cache is safe to delete."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ccd.base.files import staged_file

_DIGEST_BYTES = 32

# Given the places of the digests that the cache lacks, yields (places, one array for each) as they are done.
Computation = Callable[[list[int]], Iterable[tuple[Sequence[int], np.ndarray]]]


@dataclass(frozen=True)
class CachedRows:
    """`values[rows[i]]` belongs to image i, unless `rows[i]` is -1. Only what is taken is read from disk."""

    values: np.ndarray
    rows: np.ndarray

    @property
    def images(self) -> np.ndarray:
        return np.flatnonzero(self.rows >= 0)

    def take(self, images: np.ndarray) -> np.ndarray:
        return self.values[self.rows[images]]


class ArrayCache:
    """Two files that only grow. A digest is appended once its row is on disk, so a kill leaves no wrong row."""

    def __init__(self, cache_folder: Path, settings: dict[str, Any]) -> None:
        key = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        self.folder = cache_folder / f"{settings['kind']}-{key}"
        self._layout, self._values, self._digests = (self.folder / name for name in ("layout", "values", "digests"))

    def fetch(
        self,
        digests: Sequence[str | None],
        compute: Computation,
        refused: Callable[[list[int]], None] = lambda places: None,
    ) -> CachedRows:
        """Returns a row for each digest. Rows with NaN or infinity are not kept: `refused` gets their places."""
        from filelock import FileLock  # imports asyncio, which the window can do without

        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            known = self._whole_rows()
            if missing := _missing(digests, known):
                self._trim_to(len(known))
                for places, values in compute(missing):
                    done, finite = np.asarray(places), _finite_rows(values)
                    if not finite.all():
                        refused(done[~finite].tolist())
                        done, values = done[finite], values[finite]
                    if len(done):
                        self._append([str(digests[at]) for at in done], values)
                known = self._whole_rows()
        return self._rows(digests, known)

    def peek(self, digests: Sequence[str | None]) -> CachedRows:
        """What is there already. It neither waits nor writes."""
        return self._rows(digests, self._whole_rows())

    def missing(self, digests: Sequence[str | None]) -> list[int]:
        """Returns the places that `fetch` would compute. It neither waits nor writes."""
        return _missing(digests, self._whole_rows())

    def clear(self) -> None:
        self._digests.unlink(missing_ok=True)

    def _rows(self, digests: Sequence[str | None], known: dict[str, int]) -> CachedRows:
        rows = np.array([known.get(digest or "", -1) for digest in digests])
        if not known:
            return CachedRows(np.empty((0, 0)), rows)
        return CachedRows(np.asarray(np.memmap(self._values, self._row_type(), "r", shape=len(known))), rows)

    def _row_type(self) -> np.dtype:
        dtype, shape = json.loads(self._layout.read_text())
        return np.dtype((dtype, tuple(shape)))

    def _whole_rows(self) -> dict[str, int]:
        try:
            digests = self._digests.read_bytes().decode()
            count = min(len(digests) // _DIGEST_BYTES, self._values.stat().st_size // self._row_type().itemsize)
        except (FileNotFoundError, ValueError, TypeError):  # whatever is missing or damaged is worked out again
            return {}
        return {digests[row * _DIGEST_BYTES : (row + 1) * _DIGEST_BYTES]: row for row in range(count)}

    def _trim_to(self, count: int) -> None:
        if not count:  # new files, because another process may still have the old ones mapped
            for path in (self._digests, self._values, self._layout):
                path.unlink(missing_ok=True)
            return
        for path, size in ((self._digests, count * _DIGEST_BYTES), (self._values, count * self._row_type().itemsize)):
            if path.stat().st_size != size:
                os.truncate(path, size)

    def _append(self, digests: list[str], values: np.ndarray) -> None:
        if not self._layout.exists():
            with staged_file(self._layout) as staging:
                staging.write_text(json.dumps([values.dtype.str, values.shape[1:]]))
        row_type = self._row_type()
        if (values.dtype, values.shape[1:]) != (row_type.base, row_type.shape):
            raise ValueError(f"rows of {values.dtype}{values.shape[1:]} follow rows of {row_type.base}{row_type.shape}")
        with self._values.open("ab") as file:
            file.write(values.tobytes())
            file.flush()
            os.fsync(file.fileno())
        with self._digests.open("ab") as file:
            file.write("".join(digests).encode())


def _missing(digests: Sequence[str | None], known: dict[str, int]) -> list[int]:
    return sorted({digest: at for at, digest in enumerate(digests) if digest and digest not in known}.values())


def _finite_rows(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return np.ones(len(values), bool)
    return np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
