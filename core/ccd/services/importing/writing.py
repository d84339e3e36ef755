"""Putting what a survey found into a project. The caller holds the transaction."""

from collections.abc import Mapping, Sequence

from ccd.domain.labels import ImportedLabels
from ccd.domain.pseudonyms import hashed_key
from ccd.domain.splits import Split
from ccd.imaging.loading import FileState
from ccd.services.importing.survey import FoundImage, Survey
from ccd.storage.images import NewImage
from ccd.storage.project import Project


def add_images(project: Project, images: Sequence[FoundImage], files: Sequence[FileState]) -> range:
    """Returns their ids."""

    def new(image: FoundImage, file: FileState) -> NewImage:
        study = None if image.patient else image.study  # "study 1" of two patients must not join them
        keys = {
            "table_patient": image.patient and hashed_key(image.patient),
            "table_study": study and hashed_key(study),
        }
        return NewImage(image.path, file, image.split or Split.TRAIN, image.is_split_given, keys, image.listed_at)

    return project.image_store.add(list(map(new, images, files)))


def set_labels(project: Project, survey: Survey, images: Mapping[int, FoundImage]) -> int:
    """Replaces the imported labels of those images that have a row, and returns how many do. No decision is touched."""
    keys = sorted(survey.concepts)
    ids = dict(zip(keys, project.vocabulary.add([survey.concepts[key] for key in keys]), strict=True))
    labelled = {at: image.labels for at, image in images.items() if image.labels is not None}
    project.import_labels({at: ImportedLabels({ids[key] for key in labels}) for at, labels in labelled.items()})
    project.labels.replace_unmatched([table.path.name for table in survey.tables if table.used], survey.unmatched)
    return len(labelled)
