"""Which images belong to one patient, and so must stay in one split or fold."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Keys = Sequence[str | None]

_PLACEHOLDER = re.compile(
    r"(anon(ym\w*+)?|unknown|none|null|n/?a|removed|patient_?(id|name)?|de-?identified|[0x]|\W)*", re.IGNORECASE
)


def is_placeholder(patient_id: str) -> bool:
    """True of what anonymisers write for everyone. Taken for one patient, it would leave nobody to hold out."""
    return _PLACEHOLDER.fullmatch(patient_id) is not None


def group_images(*keys: Keys) -> np.ndarray:
    """Returns for each image the first image of its group. Images that share any key, also through others, are one."""
    count = len(keys[0])
    links = [np.arange(count)]
    for column in filter(any, keys):
        first: dict[str, int] = {}
        links.append(np.array([first.setdefault(key, at) if key else at for at, key in enumerate(column)]))
    ends = np.tile(links[0], len(links)), np.concatenate(links)
    _, components = connected_components(coo_array((np.ones(len(ends[0]), bool), ends), (count, count)), directed=False)
    return np.unique(components, return_index=True)[1].astype(np.int64)[components]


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
