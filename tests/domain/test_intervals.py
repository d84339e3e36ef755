import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array
from scipy.stats import binomtest, norm

from ccd.domain.confusion import Confusion, PatientCounts
from ccd.domain.intervals import Ratio, auc_intervals
from ccd.domain.metrics import Counts, best_constant_f1, ranking_quality
from tests.support import truth_of

DRAWS = 300


def coverage(estimates, true):
    return np.mean([each.low <= true <= each.high for each in estimates])


@given(arrays(bool, st.integers(1, 40)), st.integers(1, 4))
def test_copies_of_a_patients_image_add_no_evidence(right, copies):
    patients = np.repeat(np.arange(len(right)), copies)
    exact = binomtest(int(right.sum()), len(right)).proportion_ci()
    assert Ratio.of(patients, right[patients]).estimate().interval == pytest.approx(tuple(exact), abs=1e-6)


@pytest.mark.parametrize("count", [2, 10, 200])
@pytest.mark.parametrize("true", [0.5, 0.95])
def test_intervals_cover_the_truth_with_unequal_patients(count, true):
    random, means, differences = np.random.default_rng(0), [], []
    for _ in range(DRAWS):
        patients = np.repeat(np.arange(count), random.geometric(0.3, count))
        chances = random.beta(true, 1 - true, count)[patients]
        first, second = (Ratio.of(patients, random.binomial(2, share * chances) / 2) for share in (1, 0.9))
        means.append(first.estimate())
        differences.append(first.minus(second))
    assert coverage(means, true) >= 0.94
    assert coverage(differences, 0.1 * true) >= 0.94
    if count == 200:
        spread = np.std([each.value for each in means])
        assert np.mean([each.high - each.low for each in means]) < 1.4 * 2 * 1.96 * spread


def test_intervals_of_macro_f1_and_auc_cover_the_truth():
    random, prevalence, macro, is_covered = np.random.default_rng(0), np.array([0.05, 0.1, 0.4]), [], []
    for _ in range(DRAWS):
        present = random.random((200, 3)) < prevalence
        values = random.normal(1.5 * present)
        macro.append(PatientCounts.of(csr_array(values > 1), truth_of(present), np.arange(200)).macro_f1().estimate())
        low, high = auc_intervals(
            ranking_quality(values, present, present | True)[0], *(s.sum(0) for s in (present, ~present))
        ).T
        is_covered.append((low <= norm.cdf(1.5 / 2**0.5)) & (norm.cdf(1.5 / 2**0.5) <= high))
    hits, false_alarms = prevalence * norm.sf(-0.5), (1 - prevalence) * norm.sf(1)
    assert coverage(macro, np.mean(2 * hits / (hits + false_alarms + prevalence))) >= 0.94
    assert np.mean(is_covered) >= 0.94


@given(arrays(np.int8, st.tuples(st.integers(1, 12), st.integers(1, 3)), elements=st.integers(0, 5)), st.integers(1, 4))
def test_the_sparse_and_the_dense_tables_agree(cells, slices):
    suggested, present, unsure = cells % 2 == 1, cells // 2 == 1, cells // 2 == 2
    patients = np.arange(len(cells)) // slices
    counts = PatientCounts.of(csr_array(suggested), truth_of(present, unsure), patients)
    for at, table in enumerate(counts.confusions(np.arange(cells.shape[1]))):
        assert table == Confusion.of_concept(suggested[:, at], present[:, at], unsure[:, at], patients)
        assert [table.true_negatives, table.false_positives, table.false_negatives, table.true_positives] == [
            (cells[:, at] == kind).sum() for kind in range(4)
        ]


@given(arrays(bool, st.tuples(st.integers(1, 8), st.integers(1, 4))))
def test_no_constant_answer_beats_the_baseline(present):
    answers = np.array(list(itertools.product([0, 1], repeat=present.shape[1])))
    best = max(Counts(present @ answer, answer.sum(), present.sum(axis=1)).f1().mean() for answer in answers)
    assert best_constant_f1(truth_of(present)) == pytest.approx(best)
