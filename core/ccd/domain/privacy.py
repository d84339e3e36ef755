"""Keeping the names of patients out of messages and exports. In an archive, files and folders often bear them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ccd.base.errors import UserError
from ccd.domain.splits import split_named

_LEAST_DICOM_SHARE = 0.1
_HARMLESS_TABLE_NAME = re.compile(
    r"(?:(?:train(?:ing)?|val(?:id(?:ation)?)?|test|labels?|concepts?|cuis?|names?|ids?|images?|patients?|splits?"
    r"|meta|data|mapping|manual|captions?|results?|submission|scores?|features?|findings?|annotations?|list)[ _-]?)+"
    r"\.(?:csv|tsv|txt|xlsx|npz)",
    re.IGNORECASE,
)


class Note(NamedTuple):
    """One remark in two wordings. `anonymous` quotes no path and no cell of a table."""

    text: str
    anonymous: str


class IdentifyingError(UserError):
    """Its message may name a patient. `anonymous` says the same without."""

    def __init__(self, message: str, anonymous: str) -> None:
        super().__init__(message)
        self.anonymous = anonymous


@contextmanager
def names_withheld(withhold: bool, can_identify: bool = True) -> Iterator[None]:
    """Errors that leave the block name no file, folder or id. `can_identify` says that the command has the option."""
    hint = " Add --identify to see the names." if can_identify else ""
    try:
        yield
    except IdentifyingError as error:
        if withhold:
            raise UserError(error.anonymous + hint) from None
        raise
    except OSError as error:
        if withhold and error.filename:
            title = table_title(Path(str(error.filename)), "a file")
            raise UserError(f"Cannot open {title}: {error.strerror}.{hint}") from None
        raise


def table_title(path: Path, otherwise: str = "A table") -> str:
    """The file's name, if that is made of everyday words such as `train_labels.csv`."""
    return path.name if _HARMLESS_TABLE_NAME.fullmatch(path.name) else otherwise


def lies_in_archive(paths: Sequence[str], is_dicom: np.ndarray) -> np.ndarray:
    """A mask of the DICOM files, and of the pictures that share a folder with some, at any depth.

    One stray DICOM file does not make an archive of the whole source folder, or of a split's.
    """
    if is_dicom.all() or not is_dicom.any() or is_dicom.mean() >= _LEAST_DICOM_SHARE:
        return np.full(len(paths), is_dicom.any())
    folders = [path.rpartition("/")[0] for path in paths]
    sizes, dicom_sizes = Counter[str](), Counter[str]()
    for (folder, dicom), count in Counter(zip(folders, is_dicom.tolist(), strict=True)).items():
        for above in _with_parents(folder):
            sizes[above] += count
            dicom_sizes[above] += count * dicom
    archives = {
        folder
        for folder, count in dicom_sizes.items()
        if count and (not split_named([folder.rpartition("/")[2]]) or count >= _LEAST_DICOM_SHARE * sizes[folder])
    }
    inside = {folder for folder in set(folders) if not archives.isdisjoint(_with_parents(folder))}
    return is_dicom | np.array([folder in inside for folder in folders])


def _with_parents(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]
