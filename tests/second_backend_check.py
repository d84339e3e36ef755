"""Run with KERAS_BACKEND set, where TensorFlow is not installed: a small network and a frozen encoder must learn.

The encoder is asked for in 8 bits, which cannot be made without TensorFlow, so it must fall back to floats.
"""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

from ccd.base.progress import Progress
from ccd.domain.splits import Split
from ccd.imaging.phantoms import write_phantoms
from ccd.models.catalogue import make_recipe
from ccd.models.quantisation import CACHE_VARIABLE
from ccd.services.importing.create import create_project
from ccd.services.training.fitting import train
from ccd.storage.project import Project
from tests.support import best_constant_f1, write_tiny_dinov2

assert find_spec("tensorflow") is None
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    os.environ[CACHE_VARIABLE] = str(folder / "cache")
    write_phantoms(folder / "images", {Split.TRAIN: 120, Split.VALID: 40}, Progress())
    create_project(folder / "project", folder / "images", None, Progress())
    with Project(folder / "project") as project:
        for recipe in (
            make_recipe("cnn-b-64", {"size": 32, "epochs": 6, "batch_size": 8}),
            make_recipe(
                "default", {"backbone": str(write_tiny_dinov2(folder / "weights")), "size": 56, "precision": "int8"}
            ),
        ):
            record = train(project, recipe, Progress())
            print(f"{record.run} on {record.details['backend']}: F1 {record.f1:.3f}")
            assert record.details["backend"] == os.environ["KERAS_BACKEND"]
            assert record.f1 > best_constant_f1(project) + 0.1
            assert "float" in record.details["arithmetic"][0]
