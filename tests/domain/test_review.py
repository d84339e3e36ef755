import copy
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccd.analysis.browsing import Order, Progression, Query, select_images, suggestions_of
from ccd.domain.concepts import Concept, ConceptSearch
from ccd.domain.labels import State
from ccd.domain.review import Annotations, Decision, Edit, Sheet, Status
from ccd.domain.runs import Run, RunRecord
from ccd.domain.scores import Scores
from ccd.domain.thresholds import Thresholds
from ccd.services.review.bulk import ConceptReview
from ccd.services.review.history import History
from ccd.storage.project import Project
from tests.support import add_run, make_project

SCORES = {0: 0.2, 1: 0.9, 2: 0.001, 3: 0.6}
RUN = Run(
    RunRecord("run", "", {}, "", 0, "", None, 0, False, {}, []),
    Scores(np.array([list(SCORES.values())]), np.array([0]), np.arange(4)),
    Thresholds(500),
)
LABELS = {"labels.csv": "id,labels\n0,a;b\n1,c\n"}


def ticked(sheet):
    return [concept for concept in sheet.rows if sheet.is_ticked(concept)]


def test_suggestions_come_first_then_those_below_threshold_and_enter_takes_what_is_ticked():
    sheet = Sheet(0, Annotations(), RUN)
    assert (sheet.rows, ticked(sheet)) == ([1, 3, 0], [1, 3])
    sheet.update(Annotations(None, {3: State.UNSURE, 7: State.PRESENT}))
    assert sheet.rows == [1, 3, 0, 7]
    expected = (Decision(1, State.PRESENT, 0.9, True), Decision(0, State.ABSENT, 0.2, False))
    assert sheet.confirm() == Edit(0, expected, True, "run")


def test_a_model_ticks_nothing_over_an_imported_row_or_a_confirmation():
    assert ticked(Sheet(0, Annotations(imported={2}), RUN)) == [2]
    assert ticked(Sheet(0, Annotations(confirmed=True), RUN)) == []


def test_taking_back_a_decision_reopens_a_confirmed_image():
    sheet = Sheet(0, Annotations(None, {1: State.PRESENT}, confirmed=True), RUN)
    assert sheet.decide(1, State.UNDECIDED).confirmed is False
    assert sheet.decide(1, State.ABSENT).confirmed is None


steps = st.one_of(
    st.tuples(st.integers(0, 2), st.integers(0, 2), st.sampled_from(list(State))),
    st.tuples(st.integers(0, 2), st.none(), st.booleans()),
    st.sampled_from(["undo", "redo"]),
)


@given(st.lists(steps, max_size=14))
def test_edits_undo_and_redo_agree_with_a_simple_model_after_reopening(actions):
    imported = {0: {0, 1}, 1: {2}}
    past, future = [{image: {} for image in range(3)}], []
    with tempfile.TemporaryDirectory() as folder:
        with make_project(Path(folder), ["0.png", "1.png", "2.png"], LABELS) as project:
            history = History(project)
            for action in actions:
                assert (history.can_undo, history.can_redo) == (len(past) > 1, bool(future))
                if action == "undo" and history.can_undo:
                    history.undo()
                    future.append(past.pop())
                elif action == "redo" and history.can_redo:
                    history.redo()
                    past.append(future.pop())
                elif isinstance(action, tuple):
                    image, concept, value = action
                    edit = Edit(image, (), value) if concept is None else Edit(image, (Decision(concept, value),))
                    history.apply(edit, "reader")
                    past, future = [*past, copy.deepcopy(past[-1])], []
                    past[-1][image][concept] = value
        with Project(Path(folder) / "project") as project:
            truth = project.truth()
            for image, said in past[-1].items():
                confirmed = said.pop(None, False)
                decided = {concept: state for concept, state in said.items() if state is not State.UNDECIDED}
                untouched = imported.get(image, set()) - set(decided)
                passed_over = dict.fromkeys(untouched if confirmed else (), State.UNSURE)
                found = project.decisions.annotations(image)
                assert (found.imported, found.confirmed) == (imported.get(image), confirmed)
                assert (found.decided, found.disputes.keys()) == (decided | passed_over, passed_over.keys())
                standing = set() if confirmed else untouched
                present = standing | {concept for concept, state in decided.items() if state is State.PRESENT}
                assert set(truth.present[[image]].indices) == present
                assert truth.complete[image] == (confirmed or image in imported)


def test_checked_and_empty_differs_from_never_seen(tmp_path):
    with make_project(tmp_path, ["0.png", "1.png"]) as project:
        project.decisions.record(Edit(0, (), True), "reader")
        assert project.statuses().tolist() == [Status.CONFIRMED, Status.UNSEEN]
        assert project.truth().complete.tolist() == [True, False]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (Query(concept=0), [0, 1]),
        (Query(concept=0, confidence=(0.3, 0.5)), [2]),
        (Query(concept=2, disagreeing=True), [1]),
        (Query(disagreeing=True), [1]),
        (Query(status=Progression.UNSURE), [2]),
        (Query(status=Progression.UNSEEN), [0, 1]),
        (Query(split="test"), [2]),
        (Query(order=Order.MOST_CONFIDENT), [0, 2, 1]),
        (Query(order=Order.LEAST_CONFIDENT), [1, 2, 0]),
        (Query(order=Order.DISAGREEMENT), [1, 0, 2]),
        (Query(order=Order.CONCEPT), [1, 0, 2]),
    ],
)
def test_filters_and_orders(tmp_path, query, expected):
    with make_project(tmp_path, ["0.png", "1.png", "test/2.png"], LABELS) as project:
        run = add_run(project, [[0.8, 0.9, 0.1], [0.6, 0.1, 0.2], [0.4, 0.1, 0.7]])
        project.decisions.record(Edit(2, (Decision(1, State.UNSURE),)), "reader")
        assert (
            select_images(project, run, lambda: suggestions_of(run, project), query, project.statuses())[1].tolist()
            == expected
        )


def test_type_ahead_prefers_exact_then_word_starts_then_common():
    names = ["Infarct", "CT angiogram", "Chest CT", "CT", "Œdème pulmonaire"]
    search = ConceptSearch([Concept(f"C{at}", name) for at, name in enumerate(names)], [99, 1, 5, 0, 0])
    assert search.find("ct") == [3, 2, 1, 0]
    assert search.find("pulm deme") == search.find("c4") == [4]


def test_the_sheet_and_the_tiles_honour_a_trimmed_list(tmp_path):
    with make_project(tmp_path, ["0.png", "1.png", "test/2.png"], LABELS) as project:
        run = add_run(project, [0.9, 0.8, 0.7])
        run = replace(run, record=replace(run.record, recipe={"trim_to": 1}), frequencies=np.array([0.1, 0.5, 0.2]))
        assert ticked(Sheet(2, Annotations(), run)) == [1]
        states = [ConceptReview(project, run, concept, np.ones(3, bool)).waiting()[1] for concept in range(3)]
        assert states == [State.ABSENT, State.PRESENT, State.ABSENT]
