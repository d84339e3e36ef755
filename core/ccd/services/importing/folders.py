"""Finding the images and tables under a folder, and what the folders' names say of them."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsorted

from ccd.base.progress import Progress
from ccd.domain.image_ids import IMAGE_SUFFIXES
from ccd.formats.tables import TABLE_SUFFIXES
from ccd.imaging.loading import looks_like_dicom
from ccd.storage.database import DATABASE_NAME

_PATIENT_FOLDER = re.compile(r"(?:patient|subject|case|sub|pat|p)[ _-]?[0-9]+", re.IGNORECASE)
_STUDY_FOLDER = re.compile(r"(?:study|exam)[ _-]?[0-9]+", re.IGNORECASE)


@dataclass
class Contents:
    """Paths are relative to the folder, with forward slashes, in natural order."""

    images: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)


def walk(source: Path, progress: Progress) -> Contents:
    progress.begin("Looking for images")
    contents = Contents()
    visited = set()
    # Linked folders wait until last, so that an image is known by its real place if it has two.
    folders, linked = [""], list[str]()
    while folders or linked:
        folder = (folders or linked).pop()
        if (real := (source / folder).resolve()) in visited or os.path.exists(real / DATABASE_NAME):  # noqa: PTH110
            continue
        visited.add(real)
        try:
            entries = sorted(os.scandir(real), key=lambda entry: entry.name)
        except OSError as error:
            contents.passed_over.append(f"{folder or source} ({error.strerror})")
            continue
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name == "__MACOSX":
                continue
            path = folder + entry.name
            suffix = "." + entry.name.rpartition(".")[2].lower()
            if (printable := path.encode(errors="replace").decode()) != path:
                contents.passed_over.append(f"{printable} (its name is not valid Unicode)")
            elif entry.is_symlink() and Path(entry).is_dir():
                linked.append(f"{path}/")
            elif entry.is_dir(follow_symlinks=False):
                folders.append(f"{path}/")
            elif not (entry.is_symlink() or entry.is_file()):  # reading a pipe would never end
                continue
            elif suffix in IMAGE_SUFFIXES:
                contents.images.append(path)
            elif suffix in TABLE_SUFFIXES:
                contents.tables.append(path)
            elif entry.name.upper() != "DICOMDIR" and os.path.isfile(entry):  # noqa: PTH113
                with suppress(OSError):
                    contents.images += [path] * looks_like_dicom(Path(entry))
        progress.advance(len(entries))
    return Contents(natsorted(contents.images), natsorted(contents.tables), contents.passed_over)


def patient_and_study(path: str) -> tuple[str | None, str | None]:
    """From folders such as `patient0012/study2/`."""
    folders = path.split("/")[:-1]
    # The deepest wins: archives shard `p10/p10000032/`.
    patient = next((name.lower() for name in reversed(folders) if _PATIENT_FOLDER.fullmatch(name)), None)
    study = next(
        ("/".join(folders[: at + 1]) for at, name in enumerate(folders) if _STUDY_FOLDER.fullmatch(name)), None
    )
    return patient, study
