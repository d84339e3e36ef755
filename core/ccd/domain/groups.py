"""Which images belong to one patient, and so must stay in one split or fold."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ccd.base.components import connected_components

Keys = Sequence[str | None]

_PLACEHOLDER = re.compile(
    r"(anon(ym\w*+)?|unknown|none|null|n/?a|removed|patient_?(id|name)?|de-?identified|[0x]|\W)*", re.IGNORECASE
)
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:\.0+)?")
_MOST_PATIENTS_JOINED = 8


class GroupKeys(NamedTuple):
    """Each image's keys, by where they came from. The first three are from DICOM headers.

    `path_patient` is from a name that says that it is a patient's, or from the user's pattern. `path_study` is from a
    folder or stem that only repeats as a patient's would.
    """

    patient: Keys
    study: Keys
    series: Keys
    table_patient: Keys
    table_study: Keys
    path_patient: Keys
    path_study: Keys

    def linking(self) -> list[Keys]:
        """Returns the columns in which equal keys mean one patient."""
        stated = [self.patient, self.table_patient]
        columns = [*stated, self.path_patient, within_patients(self.table_study, [*stated, self.path_patient], 1)]
        # One patient may have two ids, but a key that many share is an anonymiser's constant, or a site's folder.
        columns += [within_patients(keys, stated, 2) for keys in (self.study, self.series, self.path_study)]
        if any(self.patient) and any(self.table_patient):
            pairs = list(zip(*stated, strict=True))
            # Unless the table numbers patients in its own way, it can tie a picture to a patient's DICOM files.
            if all(header == table for header, table in pairs if header and table):
                columns.append([header or table for header, table in pairs])
        return columns


def plain_key(text: str) -> str:
    """One spelling for the id of a patient or study, although a spreadsheet may write 007 as 7 or 7.0."""
    number = _WHOLE_NUMBER.fullmatch(text := text.strip().casefold())
    return number[1] if number else text


def is_placeholder(patient_id: str) -> bool:
    """True of what anonymisers write for everyone. Taken for one patient, it would leave nobody to hold out."""
    return _PLACEHOLDER.fullmatch(patient_id) is not None


def group_images(*keys: Keys) -> np.ndarray:
    """Returns for each image the first image of its group. Images that share any key, also through others, are one."""
    images = np.arange(len(keys[0]))
    links = []
    for column in filter(any, keys):
        first: dict[str, int] = {}
        links.append(np.array([first.setdefault(key, at) if key else at for at, key in enumerate(column)]))
    if len(links := [link for link in links if (link != images).any()]) < 2:
        return links[0] if links else images
    return connected_components(len(images), np.tile(images, len(links)), np.concatenate(links))


def with_copies(groups: np.ndarray, *copies: np.ndarray) -> np.ndarray:
    """Joins the groups that hold the same picture. All arrays give, for each image, the first of its kind.

    Pictures that would chain many patients together are blank slices or title pages, and join none of them. The
    `copies` come in falling order of certainty.
    """
    is_patient = np.bincount(groups, minlength=len(groups)) > 1
    joined = groups
    for firsts in copies:
        wider = connected_components(len(groups), joined, joined[firsts])[joined]
        is_chain = np.bincount(wider, is_patient)[wider] > _MOST_PATIENTS_JOINED
        joined = np.where(is_chain, joined, wider)
    return joined


def within_patients(keys: Keys, patients: Sequence[Keys], most: int) -> Keys:
    """Returns `keys` without those that more than `most` patients share, as all share a "study 1"."""
    shared = set()
    for column in filter(any, patients) if any(keys) else ():
        owners = defaultdict(set)
        for key, patient in set(zip(keys, column, strict=True)):
            if key and patient:
                owners[key].add(patient)
        shared |= {key for key, patients_of_key in owners.items() if len(patients_of_key) > most}
    return [None if key in shared else key for key in keys] if shared else keys


def same_patients(images: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mask of these images and all others of their groups."""
    return np.isin(groups, groups[images])
