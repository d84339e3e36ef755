"""From a project to the file of its map."""

from pathlib import Path

import numpy as np

from ccd.analysis.exploring.map_data import MapData, MapStyle
from ccd.analysis.exploring.map_files import write_coordinates, write_map_figure
from ccd.analysis.exploring.spaces import Source, UmapSettings, coordinates
from ccd.base.progress import Progress
from ccd.formats.figures import check_figure_name
from ccd.services.mapping.projections import compact_vectors, umap_places
from ccd.storage.project import Project


def export_map(
    project: Project,
    source: Source,
    umap: UmapSettings | None,
    map_style: MapStyle,
    target: Path,
    progress: Progress,
    identify: bool,
    among: np.ndarray | None = None,
) -> int:
    """With no settings for UMAP, the principal components. Returns how many images it shows, of the mask `among`."""
    check_figure_name(target)
    points = coordinates(
        umap_places(project, source, umap, progress) if umap else compact_vectors(project, source, progress)
    )
    progress.begin("Writing the map")
    data = MapData.of(project, project.runs.load(source.run) if source.run else None)
    shown = data.shown(points, map_style) & (True if among is None else among)
    if target.suffix.lower() == ".csv":
        write_coordinates(target, project.exported_ids(identify), points, shown)
    else:
        title = f"{'UMAP' if umap else 'PCA'} of {f'run {source.run}' if source.run else 'the features'}"
        write_map_figure(target, title, points, shown, data, map_style)
    return int(shown.sum())
