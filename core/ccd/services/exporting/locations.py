"""Where a run finds one concept in each image."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ccd.base.errors import UserError
from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.domain.concepts import find_concept
from ccd.domain.opinions import merged
from ccd.domain.runs import Run
from ccd.formats.tables import as_text_cell
from ccd.imaging.loading import load_scan
from ccd.imaging.scan import UnreadableImage
from ccd.services.exporting.rows import Rows
from ccd.services.exporting.writing import export_file
from ccd.services.features import run_features
from ccd.services.review.evidence import PatchEvidence, with_evidence
from ccd.storage.project import Project

HEADINGS = ("ID", "Concept", "position", "x", "y", "score")


def write_locations(project: Project, run: Run, typed: str | None, target: Path, rows: Rows, progress: Progress) -> int:
    """Returns the number of rows: one for each scored image. `x` and `y` are empty where the run does not locate."""
    if typed is None:
        raise UserError("Locations are of one concept. Name it with --concept.")
    concept, (images, ids) = merged(find_concept(project.concepts, typed), project.decisions.merges()), rows
    if concept not in run.scores.concepts or concept in run.retired:
        raise UserError(
            f"Run {run.record.run} does not model {project.concepts[concept].title}. Label more, and train."
        )
    source = with_evidence(project, run).evidence
    if isinstance(source, PatchEvidence) and not source.is_complete:
        run_features(project, run.record.run, progress)
        source = with_evidence(project, run).evidence
    scores, code = run.scores.of_concept(concept, len(project.images), least=0), project.concepts[concept].code
    paths = {image: project.image_path(image) for image in images.tolist()}

    def row(image: int, name: str, path: Path) -> Sequence[str]:
        position, place = "0", ["", ""]
        try:
            scan = load_scan(path) if source or project.images.is_dicom[image] else None
        except UnreadableImage:
            scan = None
        if scan:
            position = str(scan.frame)
        if scan and source and (evidence := source.of(image, concept)):
            place = [f"{share * side:.1f}" for share, side in zip(evidence.peak, scan.size, strict=True)]
        return as_text_cell(name), as_text_cell(code), position, *place, f"{scores[image]:.6g}"

    scored = [(at, name, paths[at]) for at, name in zip(images.tolist(), ids, strict=True) if not np.isnan(scores[at])]
    progress.begin("Locating", len(scored))
    with export_file(target, "locations.csv") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADINGS)
        for cells in map_ahead(lambda each: row(*each), scored):
            writer.writerow(cells)
            progress.advance()
    return len(scored)
