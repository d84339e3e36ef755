"""The patient and the study of each row, from any number of columns."""

from collections import Counter
from collections.abc import Sequence

from ccd.domain.groups import Keys, group_images, is_placeholder, plain_key, within_patients
from ccd.formats.columns import Layout, Role, plain_heading
from ccd.formats.concept_columns import UNKNOWN

_LEAST_SHARED = 10


def key_rank(heading: str) -> int:
    """Lowest for the heading whose values other tables and DICOM headers most likely share."""
    word = plain_heading(heading)
    return 2 if word == "patientname" else 0 if word.startswith(("patient", "mrn", "pid")) else 1


def key_columns(layout: Layout, role: Role) -> list[int]:
    """The columns of patients or of studies, the one that gives the key first."""
    return sorted(layout.columns(role), key=lambda column: key_rank(layout.headings[column]))


def read_keys(layout: Layout) -> tuple[Keys, Keys]:
    """Returns each row's patient and each row's study."""
    patient_columns, study_columns = (
        [[_key_of(row.cell(column)) for row in layout.rows] for column in key_columns(layout, role)]
        or [[None] * len(layout.rows)]
        for role in (Role.PATIENT, Role.STUDY)
    )
    patients = link_keys(patient_columns)
    return patients, link_keys(study_columns, [patients])


def link_keys(columns: Sequence[Keys], patients: Sequence[Keys] = ()) -> Keys:
    """Returns one key for rows that share a value in any column: a value of the earliest column that has one.

    A single column is returned as it is. Among several, a study that several `patients` share links nothing.
    """
    if len(columns) == 1:
        return columns[0]
    first, *others = (within_patients(keys, patients, 1) for keys in columns)
    columns = [first, *(_without_constants(keys, first) for keys in others)]
    groups = group_images(*columns).tolist()
    key_of: dict[int, str] = {}
    for keys in reversed(columns):
        key_of.update(sorted({(group, key) for group, key in zip(groups, keys, strict=True) if key}, reverse=True))
    return list(map(key_of.get, groups))


def _without_constants(keys: Keys, first: Keys) -> Keys:
    """A trial's name, or "lesion 1", goes with a large share of the `first` column's values, and is nobody's key."""
    count = len(set(first) - {None})
    partners = Counter(key for key, other in set(zip(keys, first, strict=True)) if key and other)
    shared = {key for key, found in partners.items() if found > max(_LEAST_SHARED, count / 5) or 2 < found == count}
    return [None if key in shared else key for key in keys]


def _key_of(cell: str) -> str | None:
    key = plain_key(cell)
    return None if key != "0" and (is_placeholder(key) or key in UNKNOWN) else key
