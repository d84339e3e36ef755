"""Where a project's images are."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ccd.imaging.loading import FileState, file_digest, inspect_file
from ccd.storage.images import ImageStore
from ccd.storage.settings import Settings

_IMAGES_TRIED = 16


def source_settings(folder: Path, source: Path) -> dict[str, str]:
    """Both ways to the images are kept, so that a project opens after moving alone or along with them."""
    settings = {"source": str(source)}
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        settings["source_from_project"] = Path(os.path.relpath(source, folder)).as_posix()
    return settings


def find_source(folder: Path, settings: Settings, store: ImageStore) -> Path:
    """Of the two ways, the one that leads to the project's pictures. Another site's files may have the same names."""
    absolute = Path(settings.get("source"))
    nearby = (folder / settings.get("source_from_project", absolute)).resolve()
    if nearby == absolute or not nearby.is_dir():
        return absolute
    sample = store.sample(_IMAGES_TRIED)
    found = _count_found(nearby, sample)
    is_here = found == len(sample) or (found * 2 >= len(sample) and found >= _count_found(absolute, sample))
    return nearby if is_here else absolute


def _count_found(source: Path, sample: Mapping[str, FileState]) -> int:
    found = 0
    for path, state in sample.items():
        with suppress(OSError):
            found += file_digest(source / path) == state.digest or inspect_file(source / path).shows_same_as(state)
    return found
