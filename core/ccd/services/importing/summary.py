"""A survey in a few numbers."""

from collections import Counter
from dataclasses import dataclass

from ccd.services.importing.survey import Survey


@dataclass(frozen=True)
class TableSummary:
    path: str
    kind: str
    used: bool
    rows: int
    remark: str


@dataclass(frozen=True)
class SurveySummary:
    """Small enough to send to the window. `images` and `labelled` count by split."""

    images: dict[str, int]
    labelled: dict[str, int]
    concepts: int
    named_concepts: int
    patients: int
    tables: list[TableSummary]
    notes: list[str]


def summarise_survey(survey: Survey) -> SurveySummary:
    return SurveySummary(
        images=dict(Counter(str(image.split) for image in survey.images)),
        labelled=dict(Counter(str(image.split) for image in survey.images if image.labels is not None)),
        concepts=len(survey.concepts),
        named_concepts=sum(bool(concept.name) for concept in survey.concepts.values()),
        patients=len({image.patient for image in survey.images} - {None}),
        tables=[
            TableSummary(str(table.path), table.kind, table.used, len(table.rows or table.names), table.remark)
            for table in survey.tables
        ],
        notes=survey.notes,
    )
