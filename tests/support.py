"""Small data sets and stand-ins for the tests."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from ccd.base.progress import Progress
from ccd.domain.labels import Truth, cell_matrix
from ccd.domain.metrics import Counts
from ccd.domain.review import Sheet
from ccd.domain.runs import RunRecord
from ccd.domain.thresholds import Thresholds, level_of
from ccd.services.importing.create import create_project
from ccd.storage.project import Project
from ccd.storage.run_files import write_scores

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared/data is absent")


def write_files(folder, images=(), tables=None):
    """Each image is different noise. A table is text or bytes."""
    for number, name in enumerate(images):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(number).integers(0, 255, (24, 32), np.uint8)).save(folder / name)
    for name, content in (tables or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def make_project(tmp_path, images, tables=None):
    create_project(tmp_path / "project", write_files(tmp_path / "source", images, tables), None, Progress())
    return Project(tmp_path / "project")


def add_run(project, values, threshold=0.5):
    """A run with given scores for every image and concept."""
    with project.runs.stage("given") as (run, folder):
        shape = len(project.images), len(project.concepts)
        write_scores(folder, np.arange(shape[0]), np.arange(shape[1]), [np.broadcast_to(values, shape)])
    project.runs.register(
        RunRecord(run, "given", {}, "2027-01-01T00:00:00+00:00", 0, "CPU", None, 0, True, {}, []),
        Thresholds(level_of(threshold)),
    )
    return project.runs.load()


def add_noisy_run(project):
    present = project.truth().present.toarray()
    return add_run(project, np.clip(np.random.default_rng(0).normal(0.2 + 0.4 * present, 0.2), 0, 1))


def sheet_of(project, image, reader, run=None, blind=False, usual=()):
    return Sheet(image, project.decisions.annotations(image, reader, blind), run, usual)


def truth_of(present, unsure=None, absent=None, complete=None):
    def sparse(cells):
        return cell_matrix(np.argwhere(np.zeros_like(present) if cells is None else cells), present.shape)

    complete = np.ones(len(present), bool) if complete is None else complete
    return Truth(sparse(present), sparse(absent), sparse(unsure), complete)


def best_constant_f1(project):
    truth = project.truth()
    commonest = np.argsort(-truth.present[project.images.in_split("train")].sum(axis=0))
    valid = truth.present[project.images.in_split("valid") & truth.complete]
    sizes = valid.sum(axis=1)
    counts = range(1, min(20, len(commonest) + 1))
    return max(Counts(valid[:, commonest[:count]].sum(axis=1), count, sizes).f1().mean() for count in counts)


def write_random_vgg19(path):
    """As torchvision names its weights. The dense layers are mostly zeros, which saves drawing 120 million numbers."""
    random, weights, position, channels = np.random.default_rng(0), {}, 0, 3
    for repeats, width in ((2, 64), (2, 128), (4, 256), (4, 512), (4, 512)):
        for _ in range(repeats):
            kernel = random.standard_normal((width, channels, 3, 3), np.float32) * (2 / 9 / channels) ** 0.5
            weights |= {
                f"features.{position}.weight": kernel,
                f"features.{position}.bias": random.normal(0, 0.01, width),
            }
            position, channels = position + 2, width
        position += 1
    for name, inputs in (("classifier.0", 25088), ("classifier.3", 4096)):
        kernel = np.zeros((4096, inputs), np.float16)
        kernel[np.arange(4096)[:, None], random.integers(0, inputs, (4096, 16))] = random.normal(0, 0.3, (4096, 16))
        weights |= {f"{name}.weight": kernel, f"{name}.bias": random.normal(0, 0.01, 4096)}
    save_file({name: values.astype(np.float16) for name, values in weights.items()}, path)
    return path


def write_tiny_dinov2(folder, seed=0):
    """Random weights in the files that Hugging Face serves, so that the real loading code runs with no network."""
    width, patch, grid = 48, 14, 4
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        "embeddings.position_embeddings": (1, grid * grid + 1, width),
        "embeddings.patch_embeddings.projection.weight": (width, 3, patch, patch),
        "embeddings.patch_embeddings.projection.bias": (width,),
    }
    norms = ["layernorm"]
    for block in ("encoder.layer.0", "encoder.layer.1"):
        norms += [f"{block}.norm1", f"{block}.norm2"]
        shapes |= {f"{block}.layer_scale{number}.lambda1": (width,) for number in (1, 2)}
        attention = ["attention.query", "attention.key", "attention.value", "output.dense"]
        for dense in [*(f"attention.{name}" for name in attention), "mlp.fc1", "mlp.fc2"]:
            shapes |= {f"{block}.{dense}.weight": (width, width), f"{block}.{dense}.bias": (width,)}
    random = np.random.default_rng(seed)
    weights = {name: 0.1 * random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    for norm in norms:
        weights |= {f"{norm}.weight": np.ones(width, np.float32), f"{norm}.bias": np.zeros(width, np.float32)}
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    config = {"model_type": "dinov2", "image_size": patch * grid, "patch_size": patch, "hidden_size": width}
    config |= {"mlp_ratio": 1, "num_hidden_layers": 2, "num_attention_heads": 2, "layerscale_value": 1.0}
    config |= {"use_swiglu_ffn": False, "hidden_dropout_prob": 0.0, "drop_path_rate": 0.0}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
