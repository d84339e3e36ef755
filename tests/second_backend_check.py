"""Run with KERAS_BACKEND set, where TensorFlow is not installed: a small network and a frozen encoder must learn."""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

from core.importing.create import create_project
from core.jobs.progress import Progress
from core.learning.catalogue import make_recipe
from core.learning.training import train
from core.phantoms import write_phantoms
from core.project.store import Project
from core.splits import Split
from tests.support import best_constant_f1, write_tiny_dinov2

assert find_spec("tensorflow") is None
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    write_phantoms(folder / "images", {Split.TRAIN: 120, Split.VALID: 40}, Progress())
    create_project(folder / "project", folder / "images", None, Progress())
    with Project(folder / "project") as project:
        for recipe in (
            make_recipe("cnn-b-64", {"size": 32, "epochs": 6, "batch_size": 8}),
            make_recipe("default", {"backbone": str(write_tiny_dinov2(folder / "weights")), "size": 56}),
        ):
            record = train(project, recipe, Progress())
            print(f"{record.run} on {record.details['backend']}: F1 {record.f1:.3f}")
            assert record.details["backend"] == os.environ["KERAS_BACKEND"]
            assert record.f1 > best_constant_f1(project) + 0.1
