"""Writing files and folders so that they appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ccd.base.errors import UserError

STAGING_PREFIX = ".partial-"


def _staging_path(target: Path) -> Path:
    return target.with_name(f"{STAGING_PREFIX}{secrets.token_hex(4)}")


def _flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def check_target(target: Path) -> None:
    """Refuses a path that cannot become a file, so that long work need not be done first."""
    if target.is_dir():
        raise UserError(f"{target} is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise UserError(f"The folder {target.parent} does not exist. Create it or choose another.")


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """A path to write to, which replaces `target` if the block ends well."""
    check_target(target)
    staging = _staging_path(target)
    try:
        yield staging
        _flush_to_disk(staging)
        staging.replace(target)
    except OSError as error:
        raise UserError(f"{target} could not be written ({error.strerror}). Choose another place.") from error
    finally:
        if staging.exists():
            staging.unlink()


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` if the block ends well. An existing `target` must be empty."""
    staging = _staging_path(target)
    staging.mkdir(parents=True)
    try:
        yield staging
        for path in staging.rglob("*"):
            if path.is_file():
                _flush_to_disk(path)
        if target.is_dir():
            target.rmdir()
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def require_space(folder: Path, needed: int, what_needs: str) -> None:
    """`needed` is in bytes, and `what_needs` begins the message."""
    if needed > shutil.disk_usage(folder).free:
        raise UserError(f"{what_needs} {needed / 1e9:.1f} GB of free space in {folder}. Make room.")
