"""Knowing our own exports under any name. A submission has the very form of a file of true labels.

The log is in the user's data folder, since an export may end up beside any project's images. It holds only digests.
"""

import hashlib
import os
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path
from typing import IO

from platformdirs import user_data_path

_EXPORT, _LABELS = ".export", ".labels"


def table_digest(file: IO[bytes]) -> str:
    """The same after an editor has changed line ends, quotation marks or the byte-order mark."""
    digest = hashlib.sha256()
    while block := file.read(1 << 20):
        digest.update(block.translate(None, b'\r\n"' + BOM_UTF8))
    return digest.hexdigest()[:32]


def remember_export(digest: str) -> None:
    """An export that equals a known label file is left out, so that this stays a label file."""
    if not os.path.exists(_entry(digest, _LABELS)):  # noqa: PTH110 (the method raises without permission)
        _add(_entry(digest, _EXPORT))


def remember_label_file(digest: str) -> None:
    _add(_entry(digest, _LABELS))


def is_export(digest: str) -> bool:
    return os.path.exists(_entry(digest, _EXPORT))  # noqa: PTH110


def _entry(digest: str, kind: str) -> Path:
    return Path(os.environ.get("CCD_DATA_DIR") or user_data_path("CCD", appauthor=False), "tables", digest + kind)


def _add(entry: Path) -> None:
    with suppress(OSError):  # a home folder that cannot be written must not stop the work
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.touch()
