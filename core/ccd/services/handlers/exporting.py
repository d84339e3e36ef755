"""Writing a project's scores, labels and features to files."""

from ccd.base.progress import Progress
from ccd.services.exporting import exports
from ccd.services.handlers.dispatch import handler
from ccd.services.requests.exporting import Export, Exported, ExportFeatures, Predict, Predicted
from ccd.storage.project import Project


@handler
def export(request: Export, project: Project, progress: Progress) -> Exported:
    return exports.export(request, project, progress)


@handler
def predict(request: Predict, progress: Progress) -> Predicted:
    from ccd.services.exporting import predicting  # the models are slow to import

    return predicting.predict(request, progress)


@handler
def export_features(request: ExportFeatures, project: Project, progress: Progress) -> tuple[int, int]:
    from ccd.services.features import features_of, write_features  # the models are slow to import

    return write_features(project, features_of(project, request.source, progress), request.target, request.identify)
