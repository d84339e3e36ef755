"""The file that an export writes to."""

import io
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TextIO

from ccd.base.files import staged_file
from ccd.storage.export_log import remember_export, table_digest


@contextmanager
def export_file(target: Path, name_in_zip: str, is_large: bool = False) -> Iterator[TextIO]:
    """A UTF-8 stream, zipped if `target` ends in .zip. The file appears whole or not at all.

    Only a zip that `is_large` may pass 2 GB: that takes ZIP64, which the organisers' tools need not read.
    """
    with staged_file(target) as staging, ExitStack() as stack:
        if target.suffix.lower() == ".zip":
            entry = zipfile.ZipInfo(name_in_zip, time.localtime()[:6])
            entry.compress_type = zipfile.ZIP_DEFLATED
            file: IO[bytes] = stack.enter_context(zipfile.ZipFile(staging, "w")).open(entry, "w", force_zip64=is_large)
        else:
            file = staging.open("wb")
        with io.TextIOWrapper(file, "utf-8", newline="") as text:
            yield text
    _remember(target, name_in_zip)


def _remember(target: Path, name_in_zip: str) -> None:
    with ExitStack() as stack:
        is_zip = target.suffix.lower() == ".zip"
        file = stack.enter_context(zipfile.ZipFile(target)).open(name_in_zip) if is_zip else target.open("rb")
        remember_export(table_digest(stack.enter_context(file)))
