"""What the headings of a table mean."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from ccd.formats.tables import Row, Table

# A header may stand under a title and some notes.
_ROWS_ABOVE_HEADER = 12


class Role(Enum):
    IMAGE = auto()
    CONCEPTS = auto()
    NAME = auto()
    SPLIT = auto()
    PATIENT = auto()
    STUDY = auto()
    READER = auto()
    STATE = auto()
    SCORE = auto()
    THRESHOLD = auto()
    PROSE = auto()


_HEADINGS = {
    Role.IMAGE: "id ids image images imageid imagename imageindex imagepath imagefile img imgid figureid file filename"
    " filepath path",
    Role.CONCEPTS: "cui cuis concept concepts conceptid conceptids code codes label labels finding findings"
    " findinglabels tag tags class classes classname diagnosis",
    Role.NAME: "name conceptname canonicalname preferredname term",
    Role.SPLIT: "split splits set setid subset partition datasplit",
    Role.PATIENT: "patient patientid patientno patientnumber patientname subject subjectid participant participantid"
    " mrn pid",
    Role.STUDY: "study studyid studyuid studyinstanceuid examid caseid lesionid accession accessionnumber",
    Role.READER: "reader readerid annotator annotatorid rater raterid rad radid radiologist",
    Role.STATE: "state",
    Role.SCORE: "score probability prob confidence",
    Role.THRESHOLD: "threshold thresholds cutoff",
    Role.PROSE: "caption captions licence license attribution link url keywords report note notes comment comments",
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def role_of(heading: str) -> Role | None:
    return _ROLES.get(plain_heading(heading))


@dataclass(frozen=True)
class Layout:
    """A table cut into its header, if it has one, and its data."""

    headings: list[str]
    rows: list[Row]

    def columns(self, role: Role) -> list[int]:
        return [column for column, heading in enumerate(self.headings) if role_of(heading) is role]

    def column(self, role: Role) -> int | None:
        return next(iter(self.columns(role)), None)


def find_header(table: Table, key: Role) -> Layout:
    """The header is the row near the top that has a heading for the `key` column. Its repeats are dropped."""
    for at, row in enumerate(table.rows[:_ROWS_ABOVE_HEADER]):
        roles = [role_of(cell) for cell in row.cells]
        # Further right, a lone known word is more likely data, such as the concept "file".
        if key in roles and (roles[0] is not None or not row.cells[0] or sum(map(bool, roles)) > 1):
            return Layout(row.cells, [other for other in table.rows[at + 1 :] if other.cells != row.cells])
    return Layout([], table.rows)
