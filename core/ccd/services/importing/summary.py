"""A survey in a few numbers."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ccd.domain.aim import Aim, default_aim
from ccd.domain.groups import GroupKeys
from ccd.domain.path_groups import groups_from_paths
from ccd.domain.privacy import table_title
from ccd.domain.splits import Split
from ccd.services.importing.grouping import Grouping, describe_grouping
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
    """Small enough to send to the window. `images` and `labelled` count by given split. No header has been read."""

    images: dict[str, int]
    labelled: dict[str, int]
    concepts: int
    named_concepts: int
    default_aim: Aim
    grouping: Grouping
    has_dicom: bool
    tables: list[TableSummary]
    notes: list[str]


def summarise_survey(survey: Survey, group_by: str, has_dicom: bool) -> SurveySummary:
    images, nothing = survey.images, [None] * len(survey.images)
    splits = [str(image.given_split or Split.TRAIN) for image in images]
    by_path = groups_from_paths([image.path for image in images], group_by)
    by_table = [image.patient for image in images], [image.study for image in images]
    keys = GroupKeys(nothing, nothing, nothing, *by_table, by_path.named, by_path.inferred)
    return SurveySummary(
        images=dict(Counter(splits)),
        labelled=dict(Counter(split for split, image in zip(splits, images, strict=True) if image.labels)),
        concepts=len(survey.concepts),
        named_concepts=sum(bool(concept.name) for concept in survey.concepts.values()),
        default_aim=default_aim(list(survey.concepts.values())),
        grouping=describe_grouping(keys, np.array(splits), group_by, by_path.keys()),
        has_dicom=has_dicom,
        tables=summarise_tables(survey, identify=True),
        notes=[note.text for note in survey.notes],
    )


def summarise_tables(survey: Survey, identify: bool) -> list[TableSummary]:
    return [
        TableSummary(
            str(table.path) if identify else table_title(table.path, f"Table {number}"),
            table.kind,
            table.used,
            len(table.rows or table.names),
            table.remark,
        )
        for number, table in enumerate(survey.tables, 1)
    ]
