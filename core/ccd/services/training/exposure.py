"""Which pictures a run has seen in training, so that it is never judged by them, in this project or another."""

from pathlib import Path

import numpy as np

from ccd.analysis.judging import trained_images
from ccd.domain.runs import Run
from ccd.imaging.fingerprint import FINGERPRINT_BYTES, found_among
from ccd.storage.project import Project

# The fingerprints of training pictures that need not be in this project, for a run that came from another.
SEEN_ELSEWHERE = "seen.npy"


def seen_elsewhere(folder: Path) -> np.ndarray:
    path = folder / SEEN_ELSEWHERE
    return np.load(path) if path.exists() else np.empty((0, FINGERPRINT_BYTES), np.uint8)


def seen_pictures(project: Project, run: Run) -> np.ndarray:
    """Returns the fingerprints of the run's training pictures, sorted, so that their order says nothing."""
    own = project.fingerprints()[trained_images(project, run)]
    return np.unique(np.concatenate([own, seen_elsewhere(project.runs.folder / run.record.run)]), axis=0)


def recognise(project: Project, images: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Those of the images whose picture is among the `seen` fingerprints."""
    return images[found_among(project.fingerprints()[images], seen)]
