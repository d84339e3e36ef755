"""Writing a project's scores, labels and features to files."""

from ccd.base.progress import Progress
from ccd.formats.challenge import read_ids
from ccd.services.exporting import exports
from ccd.services.handlers.dispatch import handler
from ccd.services.requests.exporting import Export, Exported, ExportFeatures
from ccd.storage.project import Project


@handler
def export(request: Export, project: Project, progress: Progress) -> Exported:
    ids = read_ids(request.ids) if request.ids else None
    return exports.export(
        project, request.target, request.format, progress, request.split, request.run, ids, request.identify
    )


@handler
def export_features(request: ExportFeatures, project: Project, progress: Progress) -> tuple[int, int]:
    from ccd.services.features import features_of, write_features  # the models are slow to import

    return write_features(project, features_of(project, request.source, progress), request.target, request.identify)
