"""Telling a project's patients from its paths, and saying how they were told apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ccd.domain.groups import GroupKeys, group_images
from ccd.domain.image_ids import is_displaced
from ccd.domain.path_groups import AUTOMATIC, groups_from_paths
from ccd.storage.project import Project

GROUP_BY = "group_by"
_EXAMPLES = 2


class KeySource(StrEnum):
    HEADERS = "headers"
    TABLES = "tables"
    PATHS = "paths"


@dataclass(frozen=True)
class Grouping:
    """`images` counts those that belong to one of the `patients`. `examples` are keys from paths."""

    patients: int
    images: int
    sources: list[KeySource]
    group_by: str
    examples: list[str]
    in_several_splits: int


def describe_grouping(keys: GroupKeys, splits: np.ndarray, group_by: str, path_keys: Sequence[str | None]) -> Grouping:
    columns = keys.linking()
    groups = group_images(*columns)
    has_key = np.any([np.array(column, bool) for column in columns], axis=0)
    by_source = {KeySource.HEADERS: keys[:3], KeySource.TABLES: keys[3:5], KeySource.PATHS: keys[5:]}
    split_counts = sum(np.bincount(groups, splits == split) > 0 for split in np.unique(splits))
    return Grouping(
        patients=len(np.unique(groups[has_key])),
        images=int(has_key.sum()),
        sources=[source for source, own in by_source.items() if any(map(any, own))],
        group_by=group_by,
        examples=list(dict.fromkeys(filter(None, path_keys)))[:_EXAMPLES],
        in_several_splits=int(np.sum(split_counts > 1)),
    )


def grouping_of(project: Project, with_examples: bool) -> Grouping:
    keys, group_by = project.group_keys(), project.settings.get(GROUP_BY, AUTOMATIC)
    shows_paths = with_examples and (any(keys.path_patient) or any(keys.path_study))
    path_keys = _path_keys(project.images.paths, group_by) if shows_paths else {}
    examples = [named or inferred for named, inferred in path_keys.values()]
    return describe_grouping(keys, project.images.splits, group_by, examples)


def update_path_keys(project: Project, earlier_paths: Sequence[str] = ()) -> None:
    """An image that was moved from among `earlier_paths` keeps its patient, unless its new path names one."""
    store, stored, paths = project.image_store, project.group_keys(), project.images.paths
    group_by = project.settings.get(GROUP_BY, AUTOMATIC)
    project.settings.update(**{GROUP_BY: group_by})
    keys = _path_keys(paths, group_by)
    had_keys = list(zip(stored.path_patient, stored.path_study, strict=True))
    if losing := [at for at in range(len(earlier_paths)) if any(had_keys[at]) and not any(keys.get(at, "x"))]:
        earlier = _path_keys(earlier_paths, group_by)
        for at in losing:
            if paths[at] != earlier_paths[at] or had_keys[at] != tuple(map(store.salted, earlier.get(at, ()))):
                del keys[at]
    for column, field in enumerate(("path_patient", "path_study")):
        store.set_keys(field, {at: own[column] for at, own in keys.items() if own[column] or had_keys[at][column]})


def _path_keys(paths: Sequence[str], group_by: str) -> dict[int, tuple[str | None, str | None]]:
    images = [at for at, path in enumerate(paths) if not is_displaced(path)]
    found = groups_from_paths([paths[at] for at in images], group_by)
    return dict(zip(images, zip(found.named, found.inferred, strict=True), strict=True))
