import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn import metrics as reference

from ccd.analysis.tuning.curves import ConceptCurves
from ccd.analysis.tuning.methods import Method, Requirement, meet_requirement, quick_thresholds, tune
from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.domain.aim import Aim
from ccd.domain.evaluation_set import EvaluationSet, concept_rankings
from ccd.domain.metrics import Counts
from ccd.domain.runs import Run, RunRecord
from ccd.domain.scores import Scores
from ccd.domain.threshold_evaluator import Change, ThresholdEvaluator
from ccd.domain.thresholds import LEVELS, NEVER, Rule, Thresholds, carry_over, levels_reached
from tests.domain.test_metrics import cases
from tests.support import truth_of

SOME_LEVELS = st.sampled_from([1, 5, 100, 300, 301, 302, 700, 1000])
RULES = st.builds(Rule, st.none() | SOME_LEVELS, off=st.booleans())
MOVES = st.lists(st.tuples(st.integers(0, 5), RULES) | SOME_LEVELS, min_size=1, max_size=5)


def overall_f1(present, predicted):
    return reference.f1_score(present, predicted, average="samples", zero_division=1)


def test_each_level_begins_exactly_at_its_threshold():
    thresholds = (np.arange(1, NEVER) / LEVELS).astype(np.float32)
    assert (levels_reached(thresholds) == np.arange(1, NEVER)).all()
    assert (levels_reached(np.nextafter(thresholds, np.float32(0))) == np.arange(LEVELS)).all()


@given(cases(), MOVES, st.data())
def test_the_evaluator_equals_scikit_learn_after_any_moves(case, moves, data):
    scores, values, present = case
    unsure = data.draw(arrays(bool, present.shape)) & ~present
    evaluator = ThresholdEvaluator(EvaluationSet.of(scores, truth_of(present, unsure), scores.images), Thresholds(300))
    concept = int(scores.concepts[0])

    def predicted(thresholds):
        return (values >= thresholds.cutoffs(np.arange(values.shape[1]))) & ~unsure

    for move in moves:
        old, before = evaluator.thresholds, evaluator.counts
        new = old.moved(None, move) if isinstance(move, int) else old.with_rules(dict([move]))
        evaluator.move_to(new)
        assert evaluator.f1 == pytest.approx(overall_f1(present, predicted(new)))
        change, difference = Change.between(before, evaluator.counts), predicted(new).astype(int) - predicted(old)
        assert (change.false_alarms, change.misses) == (difference[~present].sum(), -difference[present].sum())
        assert sorted(change.flipped) == np.flatnonzero(difference.any(axis=1)).tolist()
    level = data.draw(SOME_LEVELS)
    assert evaluator.overall_curve(concept)[level] == pytest.approx(
        overall_f1(present, predicted(new.moved(concept, level)))
    )
    at_level = evaluator.counts_by_global_level(np.array([level])).f1().mean()
    assert at_level == pytest.approx(overall_f1(present, predicted(new.moved(None, level))))
    without = overall_f1(present, predicted(new.with_rules({concept: Rule(off=True)})))
    assert evaluator.effect(concept) == pytest.approx(evaluator.f1 - without, abs=1e-9)


@given(cases(), SOME_LEVELS, st.sampled_from(["as drawn", "none", "all"]), st.data())
def test_a_concepts_curves_equal_scikit_learns(case, level, positives, data):
    scores, values, present = case
    concept = int(scores.concepts[0])
    if positives != "as drawn":
        present[:, concept] = positives == "all"
    unsure = data.draw(arrays(bool, present.shape)) & ~present
    unsure[0] = False
    evaluation_set = EvaluationSet.of(scores, truth_of(present, unsure), scores.images)
    curves, (auc, average_precision) = (
        ConceptCurves.of(evaluation_set, concept),
        concept_rankings(scores, truth_of(present, unsure), scores.images)[:, 0],
    )
    true, known = present[~unsure[:, concept], concept], values[~unsure[:, concept], concept].astype(np.float32)
    predicted = known >= np.float32(level / LEVELS)
    expected = reference.precision_recall_fscore_support(true, predicted, labels=[True], zero_division=np.nan)
    ours = curves.precision[level], curves.recall[level], curves.f1[level]
    assert ours == pytest.approx(np.ravel(expected[:3]), nan_ok=True)
    expected_precision = reference.average_precision_score(true, known) if true.any() else np.nan
    assert average_precision == pytest.approx(expected_precision, nan_ok=True)
    if true.any() and not true.all():
        assert auc == pytest.approx(reference.roc_auc_score(true, known))
        assert np.trapezoid(curves.recall[::-1], curves.false_alarm_rate[::-1]) == pytest.approx(auc)
        assert curves.f1_interval()[0][level] - 1e-9 <= curves.f1[level] <= curves.f1_interval()[1][level] + 1e-9
    else:
        assert np.isnan(auc)


def simulated(shift, seed=0, count=3000):
    """Calibrated scores, shifted for each concept in log-odds: the images to tune on, and as many unseen."""
    random = np.random.default_rng(seed)
    chance = expit(random.normal(np.linspace(-1, -8, 40), 2.5, (2 * count, 40)))
    truth = truth_of(random.random(chance.shape) < chance)
    values = expit(logit(chance) + shift * random.standard_normal(40)).astype(np.float32)
    scores = Scores(values, np.arange(2 * count), np.arange(40))
    return [EvaluationSet.of(scores, truth, images) for images in np.split(scores.images, 2)]


def tuned(evaluation_set, method, current=None):
    fixed = (current or Thresholds(500)).only_fixed()
    return tune(evaluation_set, fixed, np.arange(len(evaluation_set.images)), method, Progress())


def held_out_f1(evaluation_set, thresholds):
    (fit,) = thresholds.fits
    choices = fit.choices(evaluation_set.images, np.arange(evaluation_set.images.max() + 1))
    each = [ThresholdEvaluator(evaluation_set, thresholds.held_out([choice])).counts.f1() for choice in range(6)]
    return np.choose(choices, each).mean()


def test_per_concept_tuning_wins_back_a_shift_and_harms_nothing_without_one():
    def unseen_f1(shift, method):
        seen, unseen = simulated(shift)
        thresholds = tuned(seen, method)
        f1 = ThresholdEvaluator(unseen, thresholds).f1
        assert held_out_f1(seen, thresholds) == pytest.approx(f1, abs=0.02)
        return f1

    best, harmed = unseen_f1(0, Method.GLOBAL), unseen_f1(1.5, Method.GLOBAL)
    assert harmed < best - 0.03
    assert unseen_f1(1.5, Method.PER_CONCEPT) - harmed >= 0.8 * (best - harmed)
    assert unseen_f1(0, Method.PER_CONCEPT) > best - 0.002


def test_the_held_out_estimate_does_not_flatter():
    sets = [simulated(1.5, seed, 150)[0] for seed in range(5)]
    pairs = [(seen, tuned(seen, Method.PER_CONCEPT)) for seen in sets]
    assert np.mean([ThresholdEvaluator(*pair).f1 - held_out_f1(*pair) for pair in pairs]) > 0.005


@pytest.mark.parametrize("method", Method)
def test_tuning_leaves_locked_and_switched_off_concepts_alone(method):
    fixed = {0: Rule(990, locked=True), 1: Rule(off=True)}
    seen = simulated(1.5)[0]
    thresholds = tuned(seen, method, Thresholds(500, fixed | {2: Rule(1)}))
    assert {concept: thresholds.rule(concept) for concept in fixed} == fixed
    assert thresholds.level(2) > 1


@pytest.mark.parametrize(("measure", "further"), [("sensitivity", 1), ("precision", -1)])
def test_a_requirement_is_met_by_its_confidence_bound_and_no_more(measure, further):
    seen, groups = simulated(0)[0], np.arange(3000)
    rule = meet_requirement(seen, Thresholds(500), groups, Requirement(3, measure, 0.8)).rule(3)
    curves = ConceptCurves.of(seen, 3)

    def bound(level):
        trials = curves.hits[0] if measure == "sensitivity" else curves.hits[level] + curves.false_alarms[level]
        return binomtest(curves.hits[level], trials, alternative="greater").proportion_ci().low

    assert rule.locked
    assert bound(rule.level) >= 0.8 > bound(rule.level + further)
    with pytest.raises(UserError, match="Ask for less"):
        meet_requirement(seen, Thresholds(500), groups, Requirement(39, measure, 0.99))


def test_only_what_still_means_the_same_is_carried_to_a_new_run():
    earlier = Thresholds(400, {0: Rule(100), 1: Rule(200, tuned=True), 2: Rule(off=True)}, overall_is_users=True)
    assert carry_over(earlier, True) == Thresholds(400, {0: Rule(100), 2: Rule(off=True)}, True)
    assert carry_over(earlier, False) == Thresholds(500, {2: Rule(off=True)})


def test_an_evaluator_may_start_with_rules():
    seen, thresholds = simulated(0, count=100)[0], Thresholds(300, {0: Rule(700), 1: Rule(off=True)})
    moved = ThresholdEvaluator(seen, Thresholds(500))
    moved.move_to(thresholds)
    assert np.array_equal(ThresholdEvaluator(seen, thresholds).counts, moved.counts)


@given(cases(), MOVES, st.integers(1, 3), st.data())
def test_the_evaluator_counts_what_the_run_suggests_also_where_lists_are_trimmed(case, moves, most, data):
    scores, _, present = case
    truth = truth_of(present, data.draw(arrays(bool, present.shape)) & ~present)
    frequencies = data.draw(arrays(np.int8, len(scores.concepts), elements=st.integers(1, 3)))
    record = RunRecord("1-a", "a", {"trim_to": most}, "", 0, "", None, 0, True, {}, [])
    run = Run(record, scores, Thresholds(5), frequencies)
    evaluator = ThresholdEvaluator(EvaluationSet.of(scores, truth, scores.images), run.thresholds, run)
    for move in moves:
        old = evaluator.thresholds
        evaluator.move_to(old.moved(None, move) if isinstance(move, int) else old.with_rules(dict([move])))
        suggested = replace(run, thresholds=evaluator.thresholds).suggestions(scores.images, present.shape[1])
        assert np.array_equal(evaluator.counts, Counts.of_matrix(suggested, truth))
        for concept in scores.concepts.tolist():
            assert np.array_equal(
                evaluator.suggested(concept), (suggested.astype(bool) > truth.unsure).toarray()[:, concept]
            )


def own_f1(evaluation_set, levels):
    return np.nanmean(
        [ConceptCurves.of(evaluation_set, concept).f1[level] for concept, level in enumerate(levels[:25])]
    )


def test_operating_points_beat_both_one_threshold_and_each_concepts_raw_best():
    ours, raw, single = [], [], []
    for seed in range(6):
        seen, unseen = simulated(1.5, seed, 300)
        for figures, aim in ((ours, Aim.FINDINGS), (single, Aim.CHALLENGE)):
            figures.append(own_f1(unseen, list(map(quick_thresholds(seen, aim).level, range(40)))))
        best = [1 + np.nan_to_num(ConceptCurves.of(seen, concept).f1[1:NEVER]).argmax() for concept in range(40)]
        raw.append(own_f1(unseen, best))
    assert np.mean(ours) > max(np.mean(raw), np.mean(single) + 0.03)


@given(cases())
def test_no_operating_point_floods_the_output(case):
    scores, _, present = case
    cells = EvaluationSet.of(scores, truth_of(present), scores.images)
    thresholds = quick_thresholds(cells, Aim.FINDINGS)
    for concept in cells.rows:
        curves, level = ConceptCurves.of(cells, concept), thresholds.level(concept)
        assert level == LEVELS or curves.hits[level] + curves.false_alarms[level] <= 5 * curves.hits[0] + 1


def test_the_record_of_tuning_survives_storage_and_new_ids_and_ends_with_a_move():
    seen = simulated(1.5, count=300)[0]
    thresholds = tuned(seen, Method.OPERATING_POINTS)
    stored = Thresholds.from_stored(json.loads(json.dumps(thresholds.to_stored())))
    assert (stored, stored.fits, stored.challenge_level) == (thresholds, thresholds.fits, thresholds.challenge_level)
    moved = thresholds.renumbered({concept: concept + 1 for concept in range(40)}, np.arange(300)[::-1])
    choices = [each.fits[0].choices(np.arange(300), np.arange(300)) for each in (thresholds, moved)]
    assert np.array_equal(choices[0], choices[1][::-1])
    assert [moved.held_out([2]).level(at + 1) for at in range(40)] == list(
        map(thresholds.held_out([2]).level, range(40))
    )
    assert {thresholds.moved(0, 7).held_out([fold]).level(0) for fold in range(6)} == {7}


@pytest.mark.parametrize("seed", range(5))
def test_a_concept_that_is_told_apart_perfectly_is_never_missed(seed):
    present = np.arange(200)[:, None] < 40
    values = expit(np.where(present, 6, -12) + np.random.default_rng(seed).normal(size=present.shape))
    scores = Scores(values.astype(np.float32), np.arange(200), np.arange(1))
    level = quick_thresholds(EvaluationSet.of(scores, truth_of(present), scores.images), Aim.FINDINGS).level(0)
    assert 400 < level < 600
