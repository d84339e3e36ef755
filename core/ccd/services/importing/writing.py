"""Putting what a survey found into a project. The caller holds the transaction, and ends with `settle_splits`."""

from collections.abc import Mapping
from functools import cache

from ccd.domain.hold_out import SplitSource
from ccd.domain.image_ids import stem
from ccd.domain.labels import ImportedLabels
from ccd.domain.splits import Split, split_in_id
from ccd.services.importing.survey import FoundImage, Survey
from ccd.storage.export_log import remember_label_file
from ccd.storage.project import Project

TABLES_READ = "tables_read"


def write_keys(project: Project, images: Mapping[int, FoundImage]) -> int:
    """Returns how many images have a patient or a study in the tables."""
    store = project.image_store
    store.set_keys("table_patient", {at: image.patient for at, image in images.items() if image.patient})
    store.set_keys("table_study", {at: image.study for at, image in images.items() if image.study})
    return sum(bool(image.patient or image.study) for image in images.values())


def write_places(project: Project, images: Mapping[int, FoundImage]) -> None:
    """Given splits, and the order of a submission. Only a split column overrides what an earlier table gave."""
    given, sources = project.given_splits().tolist(), project.image_store.split_sources(len(project.images))
    splits = {}
    for at, image in images.items():
        is_open = not given[at] or (sources[at] != SplitSource.KEPT and given[at] == split_in_id(stem(image.path)))
        split = image.column_split or (image.given_split if not given[at] else is_open and image.known_split)
        if split and split != given[at]:
            splits[at] = split
    give_splits(project, splits)
    places = {at: image.listed_at for at, image in images.items() if image.listed_at is not None}
    project.image_store.set_listed_order(places)


def give_splits(project: Project, splits: Mapping[int, Split]) -> None:
    if splits:
        project.image_store.set_splits({at: (split, SplitSource.GIVEN) for at, split in splits.items()})
        project.reload()


def write_labels(project: Project, survey: Survey, images: Mapping[int, FoundImage]) -> int:
    """Replaces what the images' rows speak of, and returns how many have a row. No decision is touched."""
    keys = sorted(survey.concepts)
    ids = dict(zip(keys, project.vocabulary.add([survey.concepts[key] for key in keys]), strict=True))

    @cache
    def ids_of(concepts: frozenset[str]) -> frozenset[int]:
        return frozenset(ids[key] for key in concepts)

    labels = {
        at: ImportedLabels(
            ids_of(found.present),
            ids_of(found.unsure),
            ids_of(found.scope) if found.scope else None,
            columns=ids_of(found.columns),
        )
        for at, image in images.items()
        if (found := image.labels)
    }
    project.import_labels(labels)
    return len(labels)


def note_tables(project: Project, survey: Survey) -> None:
    """Which tables were read, and which of their rows named no image."""
    project.labels.replace_unmatched([table.path.name for table in survey.tables if table.used], survey.unmatched)
    for table in survey.tables:
        if table.used and table.rows:
            remember_label_file(table.digest)
    digests = {table.digest for table in survey.tables if (table.rows or table.names) and not table.is_export}
    project.settings.update(**{TABLES_READ: sorted({*project.settings.get(TABLES_READ, ()), *digests})})


def settle_splits(project: Project) -> None:
    project.reload()
    project.top_up_validation()
