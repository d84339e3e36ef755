"""Finding the images and tables under a folder, and the files that CCD does not read."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsorted

from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.domain.image_ids import DICOM_SUFFIXES, IMAGE_SUFFIXES
from ccd.domain.privacy import Note
from ccd.formats.tables import TABLE_SUFFIXES
from ccd.imaging.loading import is_dicom_index, looks_like_dicom
from ccd.storage.database import DATABASE_NAME

_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir"}
_UNREAD_KINDS = {
    "NIfTI": (".nii", ".nii.gz"),
    "other volume": (".nrrd", ".nhdr", ".mha", ".mhd", ".hdr", ".img", ".mgz", ".mnc"),
    "array": (".npy", ".npz", ".h5", ".hdf5", ".mat"),
    "other picture": (".heic", ".avif", ".jp2", ".jxl", ".pgm", ".ppm", ".svg", ".svs", ".ndpi"),
    "video": (".mp4", ".avi", ".mov", ".mpg", ".mkv"),
    "JSON or XML": (".json", ".jsonl", ".xml"),
    "other table": (".xls", ".ods", ".parquet", ".csv.gz", ".tsv.gz"),
    "packed": (".zip", ".gz", ".tgz", ".tar", ".7z", ".rar"),
    "PDF": (".pdf",),
}


@dataclass
class Contents:
    """Paths are relative to the folder, with forward slashes, in natural order. `passed_over` adds the reason."""

    images: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    passed_over: list[tuple[str, str]] = field(default_factory=list)
    has_dicom: bool = False

    def notes(self) -> list[Note]:
        notes = []
        if self.unread:
            kinds = Counter(map(_kind_of, self.unread)).most_common()
            counts = ", ".join(counted(count, f"{kind} file") for kind, count in kinds)
            notes.append(Note(f"Not read: {counts} ({examples(self.unread)}).", f"Not read: {counts}."))
        if self.passed_over:
            named = [f"{path} ({reason})" for path, reason in self.passed_over]
            anonymous = [f"a file or folder ({reason})" for _, reason in self.passed_over]
            notes.append(Note(f"Passed over: {examples(named)}.", f"Passed over: {examples(anonymous)}."))
        return notes


def _kind_of(path: str) -> str:
    return next((kind for kind, suffixes in _UNREAD_KINDS.items() if path.lower().endswith(suffixes)), "other")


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
            contents.passed_over.append((folder or str(source), str(error.strerror)))
            continue
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name.lower() in _SYSTEM_FILES:
                continue
            path = folder + entry.name
            if (printable := path.encode(errors="replace").decode()) != path:
                contents.passed_over.append((printable, "its name is not valid Unicode"))
            elif entry.is_symlink() and Path(entry).is_dir():
                linked.append(f"{path}/")
            elif entry.is_dir(follow_symlinks=False):
                folders.append(f"{path}/")
            elif entry.is_symlink() or entry.is_file():
                _add_file(contents, path, entry)
        progress.advance(len(entries))
    contents.images, contents.tables, contents.unread = map(
        natsorted, (contents.images, contents.tables, contents.unread)
    )
    return contents


def _add_file(contents: Contents, path: str, entry: os.DirEntry[str]) -> None:
    suffix = "." + entry.name.rpartition(".")[2].lower()
    if suffix in TABLE_SUFFIXES:
        contents.tables.append(path)
    elif suffix in IMAGE_SUFFIXES and suffix not in DICOM_SUFFIXES:
        contents.images.append(path)
    else:
        is_dicom = suffix in DICOM_SUFFIXES
        with suppress(OSError):
            if entry.is_file() and looks_like_dicom(Path(entry)):  # reading a pipe would never end
                if is_dicom_index(Path(entry)):
                    return
                is_dicom = True
        (contents.images if is_dicom else contents.unread).append(path)
        contents.has_dicom |= is_dicom
