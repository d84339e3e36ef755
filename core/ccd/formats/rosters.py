"""Telling a list of people, or of record numbers, from a list of concepts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set

from ccd.domain.concepts import concept_key
from ccd.formats.concept_lists import holds_cuis

_DICOM_NAME = re.compile(r"[^\W\d_][\w.'-]*\^+[^\W\d_]")
_FULL_NAME = re.compile(r"[A-ZÀ-Þ][\w.'-]*(?:[ _][A-ZÀ-Þ][\w.'-]*){1,3}")
_LEAST_IMAGES = 8
_LEAST_IMAGES_UNDER_HEADING = 30
_LEAST_NAMES = 15


def is_person_name(text: str) -> bool:
    """True of `Family^Given`, as DICOM writes it."""
    return "^" in text and _DICOM_NAME.search(text) is not None


def why_not_concepts(
    cells: Set[tuple[str, str]], concepts_of: Mapping[str, Sequence[str]], known_keys: Set[str], is_declared: bool
) -> str:
    """Why a column, given as pairs of image and cell, holds no concepts. Empty if it may.

    `is_declared` says that its heading calls it concepts. CUIs, and codes that a table of names lists, always are.
    """
    uses = Counter(cell for _, cell in cells)
    worded = [
        cell for cell in uses if not holds_cuis(cell) and concepts_of[cell] and concept_key(cell) not in known_keys
    ]
    if any(map(is_person_name, worded)):
        return "holds people's names"
    images = len({image for image, _ in cells})
    single = [cell for cell in worded if len(concepts_of[cell]) == 1]
    least, share = (_LEAST_IMAGES_UNDER_HEADING, 0.95) if is_declared else (_LEAST_IMAGES, 0.8)
    own = sum(uses[cell] == 1 for cell in single)
    if images >= least and own >= share * max(images, len(cells)):
        return "has a value of its own for nearly every image"
    names = sum(_FULL_NAME.fullmatch(cell) is not None for cell in single)
    if not is_declared and names >= max(_LEAST_NAMES, 0.9 * len(uses), images / 4):
        return "seems to hold people's names"
    return ""
