"""Keras models in 8-bit arithmetic on a CPU: converted once, checked against the original, and cached for the user."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from platformdirs import user_cache_path

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.base.files import staged_folder
from ccd.base.progress import Progress
from ccd.models.device import cpu_has_int8, has_gpu, is_out_of_memory, start_keras
from ccd.models.stored import fingerprint, read_arrays

if TYPE_CHECKING:
    from ccd.models.int8.runtime import QuantisedModel

Samples = Callable[[], Iterable[Sequence[np.ndarray]]]

CACHE_VARIABLE = "CCD_CACHE"
LEAST_AGREEMENT = 0.9
# Raise this whenever the conversion changes.
_VERSION = 2
_HELD_OUT_EVERY = 4
_MODEL, _PROBE = "model.xml", "probe.npz"


class _Unsuitable(Exception):
    """Trying again with the same model, libraries and processor would fail again."""


def prefers_int8() -> bool:
    """Whether this machine has 8-bit dot products and no GPU. Keras is started only if there is a GPU driver."""
    return cpu_has_int8() and not has_gpu()


def conversions_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("ccd", appauthor=False)) / "int8"


def quantised(
    key: Mapping[str, Any], build: Callable[[], Any], samples: Samples, progress: Progress
) -> "QuantisedModel | None":
    """Returns the 8-bit form of a Keras model, or None if the caller must run the original.

    `key` holds all that shapes the model. `build` returns it in float32, with one or more inputs and outputs, whose
    axes may be dynamic. `samples` returns at least four batches, each a list with one array per input; every fourth is
    held out for the check. Both are called only if there is no conversion yet, and only then is Keras imported.
    """
    from filelock import FileLock  # imports asyncio, which the window can do without

    name = fingerprint([_VERSION, key])
    folder = conversions_folder() / name
    refusal = folder.with_name(f"{name}-unsuitable-{version('openvino')}-{version('nncf')}-{cpu_has_int8():d}.txt")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if model := _load(folder):
                return model
            if refusal.exists() or start_keras().backend != "tensorflow":
                return None
            shutil.rmtree(folder, ignore_errors=True)
            progress.begin("Converting the encoder to 8 bits, which is needed only once")
            try:
                with staged_folder(folder) as staging:
                    return _convert(build(), list(samples()), staging)
            except _Unsuitable as error:
                refusal.write_text(str(error), "utf-8")
                progress.notice(f"The encoder does not suit 8-bit arithmetic ({error}).")
    except OSError as error:
        progress.notice(
            f"The 8-bit encoder cannot be kept in {folder.parent} ({error.strerror}). Set {CACHE_VARIABLE} to a folder."
        )
    return None


def agreement(outputs: np.ndarray, expected: np.ndarray, centre: np.ndarray) -> float:
    """Returns the mean cosine between vectors (the last axis), or NaN if one is not finite.

    `centre` is taken off first, because what all images share would hide errors in what tells them apart.
    """
    with np.errstate(all="ignore"):
        ours, theirs = outputs - centre, expected - centre
        lengths = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
        return float(np.mean((ours * theirs).sum(axis=-1) / lengths))


def _convert(original: Any, batches: list[Sequence[np.ndarray]], folder: Path) -> "QuantisedModel":
    """Also stores a held-out batch with its outputs, by which each later use is checked."""
    held_out = batches[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    calibration = [batch for at, batch in enumerate(batches, 1) if at % _HELD_OUT_EVERY]
    from ccd.models.int8.conversion import convert
    from ccd.models.int8.runtime import QuantisedModel

    try:
        expected = convert(original, calibration, held_out, folder / _MODEL)
        model = QuantisedModel(folder / _MODEL)
        found = [model.outputs(*batch) for batch in held_out]
    except (OSError, UserError):
        raise
    except Exception as error:  # TensorFlow, OpenVINO and NNCF each have their own
        if is_out_of_memory(error):
            raise
        raise _Unsuitable(" ".join(str(error).split())[:160]) from error

    probe: dict[str, Any] = {f"input.{at}": array for at, array in enumerate(held_out[0])}
    for at, first in enumerate(expected[0]):
        ours, theirs = (
            np.concatenate([batch[at].reshape(-1, first.shape[-1]) for batch in side]) for side in (found, expected)
        )
        centre = theirs.mean(axis=0)
        if not (cosine := agreement(ours, theirs, centre)) >= LEAST_AGREEMENT:
            raise _Unsuitable(f"its cosine to the original is {cosine:.2f}")
        probe |= {f"output.{at}": found[0][at], f"centre.{at}": centre}
    np.savez(folder / _PROBE, **probe)
    return model


def _load(folder: Path) -> "QuantisedModel | None":
    """Returns None unless the conversion is there, is whole, and gives on this processor what it gave when checked."""
    if not folder.is_dir():
        return None
    from ccd.models.int8.runtime import QuantisedModel

    try:
        model, probe = QuantisedModel(folder / _MODEL), read_arrays(folder / _PROBE)
        outputs = model.outputs(*(array for name, array in probe.items() if name.startswith("input.")))
        cosines = [agreement(each, probe[f"output.{at}"], probe[f"centre.{at}"]) for at, each in enumerate(outputs)]
    except (*DAMAGED_ZIP, FileNotFoundError, RuntimeError, ValueError, LookupError):
        return None
    return model if all(cosine >= LEAST_AGREEMENT for cosine in cosines) else None
