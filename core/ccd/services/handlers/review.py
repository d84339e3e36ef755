"""Evidence, concepts and other readers' decisions."""

from ccd.base.progress import Progress
from ccd.services import concepts
from ccd.services.handlers.dispatch import handler
from ccd.services.importing.checking import verify_files
from ccd.services.requests.base import Array
from ccd.services.requests.review import (
    EncodePatches,
    HeatMaps,
    ImportedMarks,
    ImportMarks,
    LoadedConcepts,
    LoadUmls,
    MergeConcepts,
    Merged,
    MergeDecisions,
)
from ccd.services.review import marks, merging
from ccd.storage.backups import backed_up
from ccd.storage.project import Project


@handler
def merge_decisions(request: MergeDecisions, project: Project, progress: Progress) -> Merged:
    verify_files(project, progress)
    return merging.merge_decisions(project, request.file)


@handler
def import_marks(request: ImportMarks, project: Project, progress: Progress) -> ImportedMarks:
    return marks.import_marks(project, request.file, progress, request.reader)


@handler
def load_umls(request: LoadUmls, project: Project, progress: Progress) -> LoadedConcepts:
    return concepts.load_umls(project, request.file, request.wanted, progress)


@handler
def merge_concepts(request: MergeConcepts, project: Project, progress: Progress) -> None:
    with backed_up(project.folder):
        project.merge_concepts(request.concept, request.target)


@handler
def heat_maps(request: HeatMaps, project: Project, progress: Progress) -> dict[int, Array]:
    from ccd.services.review import occlusion  # the models are slow to import

    return occlusion.heat_maps(project, request.run, request.image, request.concepts, progress)


@handler
def encode_patches(request: EncodePatches, project: Project, progress: Progress) -> None:
    from ccd.services.features import run_features  # the models are slow to import

    run_features(project, request.run, progress)
