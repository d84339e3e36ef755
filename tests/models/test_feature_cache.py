"""What may enter the cache of features, and under which key."""

import os

import numpy as np
import pytest

from ccd.base.progress import Notice, Progress
from ccd.imaging.loading import UnreadableImage, file_digest
from ccd.models import device
from ccd.models.catalogue import make_recipe
from ccd.models.context import ModelContext
from ccd.models.detector import fit_extractors
from tests.support import write_files

NAMES = ["Doe^Jane.png", "Roe^Rick.png"]


@pytest.fixture
def notices():
    return []


@pytest.fixture
def context(tmp_path, notices):
    source = write_files(tmp_path / "source", NAMES)
    progress = Progress(lambda event: isinstance(event, Notice) and notices.append(event.text))
    made = ModelContext(source, NAMES, [file_digest(source / name) for name in NAMES], tmp_path / "cache", progress, 0)
    made.images.labels = ["img-0", "img-1"]
    return made


def total(path):
    return np.float32([sum(path.read_bytes())])


def fetch(context, read):
    return context.cache.fetch({"kind": "test"}, lambda images: context.images.decode("Reading", images, read, 2))


@pytest.mark.parametrize("put_back_at_once", [False, True])
def test_a_file_that_is_swapped_while_it_is_read_leaves_no_row(context, notices, put_back_at_once):
    path = context.images.source / NAMES[0]
    content, stat = path.read_bytes(), path.stat()

    def put_back():
        path.write_bytes(content)
        while path.stat().st_ctime_ns == stat.st_ctime_ns:  # a file system's clock may tick slowly
            path.write_bytes(content)
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    def swapping(file):
        if file == path:
            path.write_bytes(bytes(len(content)))
        value = total(file)
        if file == path and put_back_at_once:
            put_back()
        return value

    assert fetch(context, swapping).images.tolist() == [1]
    assert notices == ["Left out img-0: the file changed while the work was running."]
    put_back()
    assert fetch(context, total).take(np.array([0])) == sum(content)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_features_that_are_not_finite_are_neither_used_nor_kept(context, notices, value):
    assert fetch(context, lambda file: np.float32([value if file.name == NAMES[1] else 1])).images.tolist() == [0]
    assert notices == ["Left out 1 image with features that are not finite numbers: img-1."]
    assert fetch(context, lambda file: np.float32([2])).take(np.arange(2)).tolist() == [[1], [2]]


def test_no_notice_names_a_file(context, notices, tmp_path):
    def refuse(file):
        raise UnreadableImage(f"cannot decode {file}")

    (context.images.source / NAMES[1]).unlink()
    fetch(context, refuse)
    np.savez(tmp_path / "f.npz", ids=NAMES[:1], features=np.ones((1, 2)))
    fit_extractors(make_recipe(changes={"features": "imported", "file": str(tmp_path / "f.npz")}), None, context)
    assert len(notices) == 3
    assert all("img-" in text and "oe^" not in text for text in notices)


def test_each_arithmetic_has_a_cache_of_its_own_and_a_fitted_extractor_keeps_to_its_own(
    context, tiny_weights, monkeypatch
):
    recipe, extractors = make_recipe(changes={"backbone": str(tiny_weights), "size": 28}), []
    monkeypatch.setattr(device, "has_gpu", lambda: False)
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    for has_bfloat16 in (True, False):
        monkeypatch.setattr(device, "_cpu_has_bfloat16", lambda value=has_bfloat16: value)
        extractors += fit_extractors(recipe, None, context)
    vectors = [extractor.embed(context).take(np.arange(2)) for extractor in extractors]
    assert [extractor.arithmetic for extractor in extractors] == ["bfloat16", "float32"]
    assert 0 < np.abs(vectors[0] - vectors[1]).max() < 0.3
