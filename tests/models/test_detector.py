import numpy as np

from ccd.base.progress import Progress
from ccd.models.catalogue import make_recipe
from ccd.models.detector import load_detector
from ccd.services.features import context_of
from ccd.services.training.fitting import train
from ccd.storage.runs import DETECTOR_FOLDER


def test_heads_that_keep_features_recognise_their_training_images(project, tmp_path):
    images, runs = np.arange(len(project.images)), []
    for head, width in (("ridge", 40), ("knn", 60)):
        vectors = np.random.default_rng(width).standard_normal((len(images), width))
        np.savez(tmp_path / "f.npz", ids=project.images.ids, features=vectors)
        changes = {"features": "imported", "file": str(tmp_path / "f.npz"), "head": head}
        runs.append(train(project, make_recipe(changes=changes), Progress()).run)
    runs.append(train(project, make_recipe("ensemble", {"weighting": "equal"}), Progress()).run)
    for run in runs:
        detector = load_detector(project.runs.folder / run / DETECTOR_FOLDER, Progress())
        features = detector.read(context_of(project, Progress(), 0)).features
        assert (detector.remembers(features, images) == project.images.in_split("train")).all()
