"""Putting what a survey found into a project. The caller holds the transaction."""

import hmac
from collections.abc import Mapping, Sequence

from ccd.imaging.loading import FileState
from ccd.services.importing.survey import FoundImage, Survey
from ccd.storage.project import Project


def add_images(project: Project, images: Sequence[FoundImage], files: Sequence[FileState]) -> range:
    """Returns their ids."""
    secret, taken = bytes.fromhex(project.settings.get("secret")), set(project.aliases())
    ((first,),) = project.database.execute("SELECT COUNT(*) FROM images")

    def row(at: int, image: FoundImage, file: FileState) -> tuple[object, ...]:
        alias = image.path
        while (alias := "img-" + hmac.digest(secret, alias.encode(), "sha256").hex()[:16]) in taken:
            continue  # another image had this path before it was moved
        found = image.split, image.patient or file.patient, image.study or file.study, image.listed_at
        return at, image.path, alias, *found, file.size, file.modified_ns, file.digest, file.problem, file.is_dicom

    ids = range(first, first + len(images))
    project.database.executemany(
        "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, NULL)", map(row, ids, images, files)
    )
    return ids


def set_labels(project: Project, survey: Survey, images: Mapping[int, FoundImage]) -> int:
    """Replaces the imported labels of those images that have a row, and returns how many do. No decision is touched."""
    keys, database = sorted(survey.concepts), project.database
    ids = dict(zip(keys, project.vocabulary.add([survey.concepts[key] for key in keys]), strict=True))
    labelled = {at: image.labels for at, image in images.items() if image.labels is not None}
    for statement in ("DELETE FROM labels WHERE image = ?", "UPDATE images SET has_label_row = 1 WHERE id = ?"):
        database.executemany(statement, ((at,) for at in labelled))
    cells = ((at, ids[key]) for at, labels in labelled.items() for key in labels)
    database.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?)", cells)
    if project.decisions.merges():
        project.decisions.settle(labelled)
    database.executemany(
        "DELETE FROM unmatched WHERE file = ?", [(table.path.name,) for table in survey.tables if table.used]
    )
    database.executemany("INSERT INTO unmatched VALUES (?, ?, ?)", survey.unmatched)
    return len(labelled)
