"""Where a detector finds a concept: how far its score falls as each part of the image is covered.

That measures the detector itself, whatever is inside it, so it is faithful for any that can score new images.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.special import logit

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.imaging.loading import UnreadableImage, file_digest, load_image
from ccd.models.context import ModelContext
from ccd.models.detector import load_detector
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER

# A cover is two cells wide and high, so that each inner cell lies under four of them.
CELLS = 9
_LARGEST_SIDE = 512


def heat_maps(
    project: Project, run_id: str, image: int, concepts: list[int], progress: Progress
) -> dict[int, np.ndarray]:
    """For those of the concepts that the run models, CELLS × CELLS falls in log-odds."""
    folder = project.runs.folder / project.runs.load(run_id).record.run / DETECTOR_FOLDER
    detector = load_detector(folder, progress) if folder.is_dir() else None
    if detector is None or not detector.reads_pixels:
        raise UserError("This run rests on imported numbers, so it cannot be shown other pictures. Use another run.")
    try:
        picture = load_image(project.image_path(image), _LARGEST_SIDE)
    except UnreadableImage as error:
        raise UserError(f"The image cannot be read: {error}.") from error
    picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    pixels, corners = np.asarray(picture), list(np.ndindex(CELLS - 1, CELLS - 1))
    rows, columns = (np.linspace(0, side, CELLS + 1).astype(int) for side in pixels.shape[:2])

    project.cache_folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=project.cache_folder, ignore_cleanup_errors=True) as name:
        scratch, names = Path(name), [f"{at}.bmp" for at in range(len(corners) + 1)]
        picture.save(scratch / names[-1])
        for file, (y, x) in zip(names, corners, strict=False):
            covered = pixels.copy()
            # What surrounds the part makes the least conspicuous cover.
            around = pixels[
                rows[max(y - 1, 0)] : rows[min(y + 3, CELLS)], columns[max(x - 1, 0)] : columns[min(x + 3, CELLS)]
            ]
            if around.size:
                covered[rows[y] : rows[y + 2], columns[x] : columns[x + 2]] = np.median(around, axis=(0, 1))
            Image.fromarray(covered).save(scratch / file)
        context = ModelContext(scratch, names, [file_digest(scratch / file) for file in names], scratch, progress, 0)
        log_odds = logit(np.clip(detector.read(context).score(np.arange(len(names))), 1e-6, 1 - 1e-6))

    falls, covers = np.zeros((CELLS, CELLS, log_odds.shape[1])), np.zeros((CELLS, CELLS, 1))
    for (y, x), values in zip(corners, log_odds, strict=False):
        falls[y : y + 2, x : x + 2] += log_odds[-1] - values
        covers[y : y + 2, x : x + 2] += 1
    places = {concept: at for at, concept in enumerate(project.add_concepts(detector.concepts).tolist())}
    return {concept: falls[..., places[concept]] / covers[..., 0] for concept in concepts if concept in places}
