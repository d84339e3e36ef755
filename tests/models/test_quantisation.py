import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ccd.base.progress import Notice, Progress
from ccd.models import quantisation
from ccd.models.device import start_keras
from ccd.models.extractors import pretrained
from ccd.models.int8 import runtime
from ccd.models.quantisation import CACHE_VARIABLE, agreement, quantised
from ccd.storage.project import Project

KEY = {"kind": "test"}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "user cache"))


def transformer():
    """Two inputs and two outputs, with any number of tokens."""
    start_keras()
    import keras

    keras.utils.set_random_seed(0)
    patches, positions = keras.Input((None, 12), dtype="uint8"), keras.Input((None, 32))
    x = keras.layers.Dense(32)(keras.ops.cast(patches, "float32") / 128 - 1) + positions
    normal = keras.layers.LayerNormalization(gamma_initializer="he_normal", beta_initializer="he_normal")(x)
    x = x + keras.layers.MultiHeadAttention(2, 16, bias_initializer="random_normal")(normal, normal)
    x = keras.layers.Dense(32, activation="gelu")(x)
    return keras.Model([patches, positions], [x, keras.ops.mean(x, axis=1)])


def batch(images, tokens):
    random = np.random.default_rng(tokens)
    return [random.integers(0, 256, (images, tokens, 12), np.uint8), random.random((images, tokens, 32), np.float32)]


def samples():
    return [batch(4, tokens) for tokens in range(5, 13)]


def never():
    pytest.fail("it must not be converted again")


def test_a_conversion_takes_any_shape_is_reused_and_is_replaced_if_damaged(monkeypatch):
    inputs = batch(3, 20)
    expected, outputs = (
        transformer().predict_on_batch(inputs),
        quantised(KEY, transformer, samples, Progress())(*inputs),
    )
    for ours, theirs in zip(outputs, expected, strict=True):
        assert 0 < np.abs(ours - theirs).mean() < 0.05 * theirs.std()
    assert (quantised(KEY, never, never, Progress())(*inputs)[0] == outputs[0]).all()
    (graph,) = quantisation.conversions_folder().glob("*/model.xml")
    for operation in ("MVN", "Gelu", "FakeQuantize"):
        assert f'type="{operation}"' in graph.read_text()
    assert 'type="Einsum"' not in graph.read_text()

    with monkeypatch.context() as patch:
        patch.setattr(runtime, "cpu_has_int8", lambda: False)
        assert agreement(quantised(KEY, never, never, Progress())(*inputs)[0], outputs[0], 0) > 0.999
    weights = graph.with_suffix(".bin")
    weights.write_bytes(bytes(weights.stat().st_size))
    assert (quantised(KEY, transformer, samples, Progress())(*inputs)[0] == outputs[0]).all()


def test_a_conversion_that_strays_is_refused_once_and_for_all(monkeypatch):
    monkeypatch.setattr(quantisation, "LEAST_AGREEMENT", 1)
    events = []
    assert quantised(KEY, transformer, samples, Progress(events.append)) is None
    assert "does not suit 8-bit arithmetic (its cosine" in events[-1].text
    assert quantised(KEY, never, never, Progress()) is None
    assert not list(quantisation.conversions_folder().glob("*/model.xml"))


def test_with_no_tensorflow_or_no_cache_folder_there_is_no_conversion(monkeypatch, tmp_path):
    monkeypatch.setattr(quantisation, "start_keras", lambda: replace(start_keras(), backend="jax"))
    assert quantised(KEY, never, never, Progress()) is None
    (tmp_path / "file").touch()
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "file"))
    events = []
    assert quantised(KEY, never, never, Progress(events.append)) is None
    assert isinstance(events[-1], Notice)


@pytest.mark.parametrize(("vnni", "gpu"), [(False, False), (True, True)])
def test_floats_are_preferred_with_a_gpu_or_without_8_bit_products(monkeypatch, vnni, gpu):
    monkeypatch.setattr(quantisation, "cpu_has_int8", lambda: vnni)
    monkeypatch.setattr(quantisation, "has_gpu", lambda: gpu)
    assert not quantisation.prefers_int8()


def test_an_8_bit_run_stays_so_elsewhere_and_needs_no_keras(
    ccd, project, phantoms, tiny_weights, tmp_path, monkeypatch
):
    monkeypatch.setattr(pretrained, "_FEWEST_BYTES_FOR_INT8", 0)
    monkeypatch.setattr(pretrained, "prefers_int8", lambda: True)
    trained = ccd("train", project.folder, "--set", f"backbone={tiny_weights}", "--set", "size=56")
    assert (trained["details"]["arithmetic"], trained["f1"] > 0.7) == (["int8"], True)
    ccd("save-run", project.folder, tmp_path / "run.ccdrun", "--allow-image-features")
    ccd("new", tmp_path / "other", phantoms / "test")
    script = (
        "import sys; from ccd.cli.main import main; from ccd.models import quantisation as q\n"
        "q.has_gpu = lambda: True\n"
        "assert not main(sys.argv[1:]) and not {'keras', 'tensorflow'} & sys.modules.keys()"
    )
    command = [sys.executable, "-c", script, "apply", tmp_path / "other", tmp_path / "run.ccdrun"]
    subprocess.run(command, check=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    with Project(tmp_path / "other") as other:
        assert other.runs.load().scores.values == pytest.approx(project.runs.load().scores.values[:16], abs=1e-4)

    monkeypatch.setattr(pretrained, "quantised", lambda *arguments: None)
    fallen_back = ccd("train", project.folder, "--set", f"backbone={tiny_weights}", "--set", "size=42")
    assert "float" in fallen_back["details"]["arithmetic"][0]


@pytest.mark.parametrize(("first_import", "is_reached"), [("ccd.models.int8", False), ("os", True)])
def test_the_telemetry_package_is_never_reached(tmp_path, first_import, is_reached):
    """A mock stands in for it and notes its own import. The second case shows that the mock would notice."""
    mock = tmp_path / "site" / "openvino_telemetry"
    mock.mkdir(parents=True)
    (mock / "__init__.py").write_text(f"open({str(tmp_path / 'reached')!r}, 'w').close()\nraise ImportError")
    script = f"import sys; sys.path.insert(0, {str(mock.parent)!r}); import {first_import}, openvino, nncf"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert (tmp_path / "reached").exists() == is_reached
