"""The submission formats of the ImageCLEF concept detection task."""

from dataclasses import dataclass
from typing import Literal

from ccd.base.errors import UserError


@dataclass(frozen=True)
class Edition:
    name: str
    years: str
    after_id: str
    between_concepts: str
    header: Literal["none", "optional", "required"]
    most_concepts: int
    counts_empty_truth: bool = True
    strict: bool = False
    """Row order, letter case, spaces, blank lines and the name inside a zip all matter."""
    verified: bool = True


HEADER = "ID,CUIs"
NAME_IN_ZIP = "submission.csv"

# Newest first.
EDITIONS = {
    edition.name: edition
    for edition in [
        Edition("imageclef-2026", "2025 and 2026", ",", ";", "required", 100, strict=True),
        Edition("imageclef-2024", "2024", ",", ";", "optional", 100),
        Edition("imageclef-2022", "2021 to 2023", "|", ";", "none", 100),
        Edition("imageclef-2019", "2019 and 2020", "\t", ";", "none", 100, counts_empty_truth=False),
        Edition("imageclef-2018", "2018", "\t", ";", "none", 1286, counts_empty_truth=False),
        Edition("imageclef-2017", "2017", "\t", ",", "none", 50, counts_empty_truth=False, verified=False),
    ]
}
DEFAULT_EDITION = EDITIONS["imageclef-2026"]
_SAME_FORMAT = {"2020": "2019", "2021": "2022", "2023": "2022", "2025": "2026"}


def find_edition(name: str) -> Edition:
    year = name.lower().removeprefix("imageclef-")
    if edition := EDITIONS.get(f"imageclef-{_SAME_FORMAT.get(year, year)}"):
        return edition
    raise UserError(f'There is no format "{name}". The submission formats are {", ".join(EDITIONS)}.')
