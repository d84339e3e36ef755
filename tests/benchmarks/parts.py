"""Single parts: CEDD, the encoder, the logistic head against scikit-learn's, and one refit of learning from review.

python -m tests.benchmarks.parts cedd|encoder|logistic|learning

The last two use ROCOv2's labels under generated features: a noisy random projection of those labels.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.sparse import csr_array
from scipy.special import expit

from ccd.base.progress import Progress
from ccd.domain.aim import Aim
from ccd.domain.scores import Scores
from ccd.domain.threshold_evaluator import f1_curve
from ccd.imaging.loading import file_digest
from ccd.models.catalogue import make_recipe
from ccd.models.context import ModelContext
from ccd.models.detector import fit_extractors
from ccd.models.features import Features
from ccd.models.heads.dense import fit_dense
from ccd.models.quantisation import agreement
from ccd.models.run_logger import RunLogger
from ccd.models.runtime import Runtime
from ccd.models.training_data import Dataset, TrainingData
from ccd.services.review.live import learn
from ccd.storage.cache import CachedRows
from tests.benchmarks.generated import features_from, rocov2_truth
from tests.support import SHARED


def cedd():
    from ccd.models.cedd import quantised_cedd

    paths = sorted((SHARED / "vqamed" / "valid").iterdir())[:200]
    images = [np.array(Image.open(path).convert("RGB").resize((256, 256))) for path in paths]
    noise = list(np.random.default_rng(0).integers(0, 256, (200, 256, 256, 3), np.uint8))
    quantised_cedd(noise[0])
    for name, batch in (("radiology", images), ("colour noise", noise)):
        started = time.perf_counter()
        for image in batch:
            quantised_cedd(image)
        print(f"{name}: {1000 * (time.perf_counter() - started) / len(batch):.3f} ms an image")


def encoder():
    """DINOv2-small in each arithmetic: its speed on real images, and how near it is to float32."""
    for source in (SHARED / "vqamed" / "valid", SHARED / "fracatlas" / "images" / "valid"):
        names = sorted(path.name for path in source.iterdir())[:500]
        digests, exact = [file_digest(source / name) for name in names], None
        for precision in ("float32", "half", "int8"):
            with tempfile.TemporaryDirectory() as scratch:
                context = ModelContext(source, names, digests, Path(scratch), Progress(), 0)
                (extractor,) = fit_extractors(make_recipe(changes={"precision": precision}), None, context)
                vectors = extractor.embed(context).take(np.arange(len(names))).astype(np.float32)
            exact = vectors if exact is None else exact
            rate = len(names) / context.logger.details["network_seconds"]
            cosine, centred = (agreement(vectors, exact, centre) for centre in (0, exact.mean(axis=0)))
            print(f"{source.relative_to(SHARED)}, {extractor.arithmetic}: {rate:.0f} images/s,", end=" ")
            print(f"cosine {cosine:.4f}, centred {centred:.4f}", flush=True)


def logistic():
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import StandardScaler

    truth, splits, _ = rocov2_truth()
    training, validation, test = (np.flatnonzero(splits == split) for split in ("train", "valid", "test"))
    concepts = np.sort(np.argsort(-truth.present[training].sum(axis=0))[:1100])
    vectors = features_from(truth.present, 512)

    def report(name, score):
        seconds = time.perf_counter() - started
        f1 = f1_curve(Scores(score(vectors[test]).astype(np.float32), test, concepts), truth, test).max()
        print(f"{name}: {seconds:.1f} s, F1 {f1:.4f} on the test split", flush=True)
        return seconds

    started = time.perf_counter()
    parts = (Dataset(rows, truth.of(rows).of_concepts(concepts), rows) for rows in (training, validation))
    settings = make_recipe("cedd").head
    settings = settings.model_copy(update={"epochs": settings.planned_epochs(len(training))})
    with tempfile.TemporaryDirectory() as scratch:
        runtime = Runtime(RunLogger(Progress()), 0, Path(scratch))
        features = Features([CachedRows(vectors, np.arange(len(vectors)))])
        head = fit_dense(settings, features, TrainingData(*parts, training, concepts, truth), runtime)
    ours = report("CCD, with the start of TensorFlow", head.score)

    started = time.perf_counter()
    scaler = StandardScaler().fit(vectors[training])
    peer = OneVsRestClassifier(LogisticRegression(C=0.02), n_jobs=-1)
    peer.fit(scaler.transform(vectors[training]), truth.present[training][:, concepts].toarray())
    theirs = report("scikit-learn, on all cores", lambda x: expit(peer.decision_function(scaler.transform(x))))
    print(f"{theirs / ours:.1f}× as fast")


def learning():
    truth = rocov2_truth()[0]
    for count in (3000, 70_000):
        width = min(max(54_000_000 // count, 192), 1536)  # as many landmarks as the product takes
        part = truth.of(np.arange(count))
        vectors = CachedRows(features_from(part.present, width) / np.float32(width**0.5), np.arange(count))
        for labelled in (500, count):
            known = replace(part, complete=np.arange(count) < labelled)
            known = replace(known, present=csr_array(part.present.multiply(known.complete[:, None])))
            started = time.perf_counter()
            learn(vectors, known, np.ones(count, bool), np.arange(count), np.array([], int), Aim.CHALLENGE)
            print(f"{count:,} images, {labelled:,} labelled: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    {"cedd": cedd, "encoder": encoder, "logistic": logistic, "learning": learning}[sys.argv[1]]()
