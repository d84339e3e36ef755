"""The one decoding path, shared by the viewer, the thumbnails and the detectors."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from ccd.domain.image_ids import DICOM_SUFFIXES, IMAGE_SUFFIXES
from ccd.imaging.fingerprint import LEAST_DECODED_SIDE, MOST_DIFFERING_BITS_OF_SLICES, are_alike, fingerprint
from ccd.imaging.pictures import read_picture
from ccd.imaging.scan import Scan, UnreadableImage

MISSING = "the file is missing"
_DICOM_INDEX_CLASS = b"1.2.840.10008.1.3.10"


@dataclass(frozen=True, slots=True)
class FileState:
    """What a file held when it was last read. `problem` is None for a readable image."""

    size: int = 0
    modified_ns: int = 0
    digest: str | None = None
    problem: str | None = None
    is_dicom: bool = False
    patient: str | None = None
    study: str | None = None
    series: str | None = None
    fingerprint: bytes | None = None

    def differs_from(self, earlier: "FileState") -> bool:
        return self.problem != earlier.problem or (not self.problem and self is not earlier)

    def shows_same_as(self, earlier: "FileState") -> bool:
        """True also after the header was edited, or the picture saved again. Format 1 stored no fingerprint."""
        if self.digest and self.digest == earlier.digest:
            return True
        if not (self.fingerprint and earlier.fingerprint):
            return False
        if self.is_dicom and earlier.is_dicom:
            return are_alike(self.fingerprint, earlier.fingerprint, MOST_DIFFERING_BITS_OF_SLICES)
        return are_alike(self.fingerprint, earlier.fingerprint)


def looks_like_dicom(path: Path) -> bool:
    """By content: archives give their files no suffix. With no preamble, a file starts in group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (
        start[:2] in (b"\2\0", b"\x08\0", b"\0\x08") and 0 in start[2:4] and len(start) > 99
    )


def is_dicom_index(path: Path) -> bool:
    """True of a DICOMDIR under any name, such as Philips's DIRFILE. Its class stands near the start."""
    with path.open("rb") as file:
        return _DICOM_INDEX_CLASS in file.read(256)


def load_scan(path: Path, frame: int | None = None, at_least: int | None = None, in_grey: bool = False) -> Scan:
    """The middle frame, unless another is named.

    With `at_least`, a large JPEG is decoded at a fraction of its size, but no side falls under that many pixels.
    `in_grey` then also skips its colours.
    """
    try:
        if looks_like_dicom(path):
            from ccd.imaging.dicom import read_dicom  # pydicom is slow to import

            return read_dicom(path, frame)
        return read_picture(path, frame, at_least, in_grey)
    except UnidentifiedImageError:
        raise UnreadableImage("the file is empty" if path.stat().st_size == 0 else "not an image") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, OverflowError) as error:  # Pillow's
        raise UnreadableImage(getattr(error, "strerror", None) or str(error).replace(str(path), "it")) from error


def load_image(path: Path, at_least: int | None = None) -> Image.Image:
    """As the viewer first shows it: upright, in 8 bits and in mode L or RGB."""
    return load_scan(path, at_least=at_least).render()


def square_pixels(path: Path, side: int, resample: Image.Resampling) -> np.ndarray:
    """(side, side, 3) uint8. The picture is stretched, not cropped: a finding may lie at its edge."""
    return np.asarray(load_image(path, side).resize((side, side), resample).convert("RGB"))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def is_untouched(path: str, earlier: FileState) -> bool:
    try:
        stat = os.stat(path)  # noqa: PTH116 (making a Path takes longer than the call)
    except OSError:
        return False
    touched = _last_touched(stat) if earlier.fingerprint else stat.st_mtime_ns  # as format 1 stored it
    return not earlier.problem and (earlier.size, earlier.modified_ns) == (stat.st_size, touched)


def _last_touched(stat: os.stat_result) -> int:
    """An archive's files often share their size and date, and keep both when one is renamed or copied over another."""
    return max(stat.st_mtime_ns, stat.st_ctime_ns)


def inspect_file(path: Path, earlier: FileState | None = None) -> FileState:
    """Decodes and fingerprints a file, unless it has the bytes of its `earlier` state."""
    is_dicom = path.suffix.lower() not in IMAGE_SUFFIXES - DICOM_SUFFIXES
    try:
        stat, digest = path.stat(), file_digest(path)
        if earlier and earlier.fingerprint and earlier.digest == digest:
            return replace(earlier, size=stat.st_size, modified_ns=_last_touched(stat), problem=None)
        scan = load_scan(path, at_least=LEAST_DECODED_SIDE, in_grey=True)
        keys = scan.patient, scan.study, scan.series, fingerprint(scan)
        return FileState(stat.st_size, _last_touched(stat), digest, None, scan.is_dicom, *keys)
    except UnreadableImage as error:
        return FileState(problem=str(error), is_dicom=is_dicom)
    except FileNotFoundError:
        return FileState(problem=MISSING, is_dicom=is_dicom)
    except OSError as error:
        return FileState(problem=error.strerror or str(error), is_dicom=is_dicom)
