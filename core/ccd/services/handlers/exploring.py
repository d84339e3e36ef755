"""Maps and the audit."""

from ccd.analysis.audit import duplicates
from ccd.analysis.audit.groups import Duplicates
from ccd.analysis.exploring import spaces
from ccd.base.progress import Progress
from ccd.services.features import context_of
from ccd.services.handlers.dispatch import handler
from ccd.services.mapping import export, projections
from ccd.services.requests.exploring import ExportMap, FindDuplicates, PlaceImages
from ccd.storage.project import Project


@handler
def place_images(request: PlaceImages, project: Project, progress: Progress) -> None:
    if request.afresh:
        spaces.compact_cache(project, request.source).clear()
        spaces.umap_cache(project, request.source, request.umap).clear()
    match request.kind:
        case "umap":
            projections.umap_places(project, request.source, request.umap, progress)
        case "kernel":
            projections.kernel_vectors(project, request.source, progress)
        case "compact":
            projections.compact_vectors(project, request.source, progress)


@handler
def export_map(request: ExportMap, project: Project, progress: Progress) -> int:
    return export.export_map(
        project,
        request.source,
        request.umap,
        request.map_style,
        request.target,
        progress,
        request.identify,
        request.among,
    )


@handler
def find_duplicates(request: FindDuplicates, project: Project, progress: Progress) -> list[Duplicates]:
    return duplicates.find_duplicates(context_of(project, progress, 0))
