from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

from ccd.analysis.exploring.spaces import Source
from ccd.base.progress import Epoch, Notice, Progress
from ccd.domain.threshold_evaluator import f1_curve
from ccd.models import runtime
from ccd.models.catalogue import make_recipe
from ccd.models.networks import autoencoders, classifiers, encoders, fitting
from ccd.models.pixels import WHOLE_VIEW, jittered_views, square_crops
from ccd.models.registry import EXTRACTORS
from ccd.models.weights import weights_in
from ccd.services.features import features_of, run_features
from ccd.services.training.fitting import train
from tests.support import make_project, write_random_vgg19

SMALL = {"size": 32, "epochs": 3, "precision": "float32"}


def encoder_of(settings, backbone=None):
    return EXTRACTORS[settings.kind].fitted_type(settings, backbone).seeded_encoder(0, pretrained=True)


def published(name):
    return encoder_of(make_recipe(name, paper=True).features[0]).model


def layers_of(model, kind):
    return [layer for layer in model.layers if type(layer).__name__ == kind]


@pytest.mark.parametrize(("name", "side", "depth"), [("cnn-a-256", 256, 4), ("cnn-b-128", 128, 5), ("cnn-b-64", 64, 5)])
def test_the_plain_cnns_have_the_published_layers(name, side, depth):
    model = published(name)
    kernels = [(5, 5, 3, 64), (3, 3, 64, 128), (3, 3, 128, 256), (3, 3, 256, 512), (3, 3, 512, 512)]
    assert [tuple(layer.kernel.shape) for layer in layers_of(model, "Conv2D")] == kernels[:depth]
    assert [layer.output.shape[1] for layer in layers_of(model, "Conv2D")] == [side >> n + 1 for n in range(depth)]
    assert model.output_shape == (None, 512)


def test_the_residual_networks_have_the_published_blocks():
    model = published("resnet19")
    shapes = [(64, 64, 64), (32, 32, 128), (16, 16, 256), (8, 8, 256), (4, 4, 512)]
    assert [layer.output.shape[1:] for layer in layers_of(model, "Add")] == shapes
    assert len(layers_of(model, "Conv2D")) == len(layers_of(model, "BatchNormalization")) == 15
    coder = published("ae")
    assert (coder.input_shape[1:], len(layers_of(coder, "Add")), coder.output_shape[1]) == ((64, 64, 3), 4, 512)
    assert autoencoders.build_decoder(64).output_shape == (None, 64, 64, 3)
    assert [layer.units for layer in layers_of(autoencoders.build_discriminator(), "Dense")] == [1024, 1024, 1024, 1]


@pytest.mark.parametrize("views", [square_crops, jittered_views])
def test_no_view_is_a_mirror_image(views):
    ramp = np.zeros((64, 36, 36, 3), np.uint8)
    ramp[..., 0], ramp[..., 1] = 60 + 3 * np.arange(36), 60 + 3 * np.arange(36)[:, None]
    chosen = views(np.linspace(0.5, 2, 64), np.random.default_rng(0))
    seen = np.asarray(fitting.keras.ops.convert_to_numpy(encoders.View(32)([ramp, chosen])))
    assert (np.diff(seen[..., 0], axis=2) > 0).mean() > 0.95
    assert (np.diff(seen[..., 0], axis=2) > -1e-3).all()
    assert (np.diff(seen[..., 1], axis=1) > -1e-3).all()
    assert not np.allclose(chosen, WHOLE_VIEW)


def test_reconstruction_improves_and_only_the_adversarial_code_nears_its_prior(project):
    prior = np.sort(autoencoders.sample_prior(176, np.random.default_rng(0)), axis=None)
    gaps = {}
    for name in ("ae", "aae"):
        changes = {"size": 16, "epochs": 8, "batch_size": 16, "rate": 1e-4, "head": "ridge"}
        record = train(project, make_recipe(name, changes), Progress())
        assert record.epochs[-1]["loss"] < 0.7 * record.epochs[0]["loss"]
        code = run_features(project, None, Progress()).take(np.arange(176))
        gaps[name] = np.abs(np.sort(code, axis=None) - prior).mean()
    assert gaps["aae"] < 0.6 * gaps["ae"]


def scores_after(project, send=lambda event: None, progress=None, **changes):
    train(project, make_recipe("cnn-b-64", SMALL | changes), progress or Progress(send))
    return np.array(project.runs.load().scores.values)


def test_a_seed_repeats_a_run_even_across_a_crash(project, tmp_path):
    def crash(event):
        if isinstance(event, Epoch) and event.number == 2:
            raise KeyboardInterrupt

    whole = scores_after(project)
    project.cache_folder.rename(tmp_path / "old cache")
    with pytest.raises(KeyboardInterrupt):
        scores_after(project, crash)
    events = []
    assert (scores_after(project, events.append) == whole).all()
    assert Notice("Resuming the network as it was after epoch 2.") in events
    assert (scores_after(project, seed=1) != whole).any()


def test_stopping_keeps_the_best_epoch(project):
    progress = Progress(lambda event: getattr(event, "number", 0) == 4 and progress.stop_requested.set())
    scores_after(project, progress=progress, epochs=50)
    record = project.runs.load().record
    assert len(record.epochs) == 4
    curve = f1_curve(project.runs.load().scores, project.truth(), np.flatnonzero(project.images.in_split("valid")))
    assert curve.max() == pytest.approx(max(epoch["f1"] for epoch in record.epochs), abs=1e-3)


def test_lack_of_memory_halves_the_batch_and_says_so(project, monkeypatch):
    def cramped(model, inputs, targets):
        if len(targets) > 8:
            raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate")
        return fitting.train_step(model, inputs, targets)

    monkeypatch.setattr(classifiers, "train_step", cramped)
    events = []
    scores_after(project, events.append, epochs=1)
    assert Notice("Memory ran out with batches of 16, so the work goes on with 8.") in events


@pytest.mark.parametrize("head", ["ridge", "knn"])
def test_heads_give_the_same_scores_through_the_devices_products(project, monkeypatch, head):
    recipe = make_recipe("cedd", {"head": head} | ({"landmarks": 64} if head == "ridge" else {}))
    plain = train(project, recipe, Progress())
    gpu = replace(runtime.start_keras(), is_gpu=True, description="GPU (stand-in)")
    monkeypatch.setattr(runtime, "start_keras", lambda: gpu)
    monkeypatch.setattr(runtime, "has_gpu", lambda: True)
    monkeypatch.setattr(runtime, "_PRODUCTS_WORTH_A_GPU", 0)
    assert train(project, recipe, Progress()).device == gpu.description
    assert project.runs.load().scores.values == pytest.approx(project.runs.load(plain.run).scores.values, abs=0.02)


def test_vgg19_computes_what_its_weights_file_means(tmp_path):
    file = write_random_vgg19(tmp_path / "vgg19.safetensors")
    with make_project(tmp_path, ["a.png"]) as project:
        recipe = make_recipe("vgg19", {"backbone": str(file), "precision": "float32"})
        ours = features_of(project, Source.of_recipe(recipe.model_dump()), Progress()).take(np.arange(1))[0]
        with Image.open(project.image_path(0)) as image:
            x = np.asarray(image.resize((224, 224), Image.Resampling.BILINEAR).convert("RGB"), np.float32) / 255
    x = ((x - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225])).transpose(2, 0, 1)
    weights = {name: values.astype(np.float32) for name, values in load_file(file).items()}
    file.unlink()
    for at in range(37):
        if at in (4, 9, 18, 27, 36):
            x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2).max(axis=(2, 4))
        elif f"features.{at}.weight" in weights:
            windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))
            x = np.tensordot(weights[f"features.{at}.weight"], windows, ((1, 2, 3), (0, 3, 4)))
            x = np.maximum(x + weights[f"features.{at}.bias"][:, None, None], 0)
    for name in ("classifier.0", "classifier.3"):
        x = np.maximum(weights[f"{name}.weight"] @ x.ravel() + weights[f"{name}.bias"], 0)
    assert x.std() > 0.1
    assert ours == pytest.approx(x, rel=2e-3, abs=2e-3)


def test_only_the_last_share_is_fine_tuned_and_by_flags_that_pytorch_takes(tiny_weights):
    settings = make_recipe("finetune", {"size": 56, "trained_share": 0.3}).features[0]
    flags = [weight.trainable for weight in encoder_of(settings, weights_in(tiny_weights)).model.weights]
    assert {type(flag) for flag in flags} == {bool}
    assert (flags == sorted(flags), flags[0], flags[-1]) == (True, False, True)
