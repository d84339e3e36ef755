"""What counts as a label, and which labels may judge a run."""

import numpy as np
import pytest

from ccd.analysis.agreement import agreements
from ccd.domain.concepts import Concept
from ccd.domain.labels import ImportedLabels, State
from ccd.domain.review import Decision, Edit
from tests.support import add_run, make_project, sheet_of

IMAGES, LABELS = [f"{at}.png" for at in range(5)], {"labels.csv": "id,labels\n0,a;b\n1,c\n"}


@pytest.fixture
def small(tmp_path):
    with make_project(tmp_path, IMAGES, LABELS) as project:
        yield project


def table(truth):
    """A string for each image: 1, 0, ? for unsure and a dot for unknown."""
    present, known = truth.dense(np.arange(len(truth.complete)))
    cells = np.select([present, known, truth.doubted.toarray()], ["1", "0", "?"], ".")
    return ["".join(row) for row in cells]


def import_rows(project, rows):
    project.import_labels(rows)
    project.reload()


def test_a_table_of_columns_speaks_only_of_its_columns(small):
    small.add_concepts([Concept("d")])
    rows = {0: ImportedLabels({3}, scope={1, 3}), 2: ImportedLabels(set(), scope={3})}
    import_rows(small, rows | {3: ImportedLabels({0}, {1}, {0, 1, 2})})
    assert table(small.truth()) == ["1001", "001.", "...0", "1?0.", "...."]
    assert small.truth().complete.tolist() == [True, True, False, True, False]
    assert small.truth().is_open(3).tolist() == [False, True, False, True, True]
    import_rows(small, {2: ImportedLabels({0}, scope={0}), 3: ImportedLabels({1})})
    assert table(small.truth())[2:4] == ["1..0", "010."]


def test_confirming_fills_what_a_table_left_unknown_and_keeps_what_it_called_unsure(small):
    import_rows(small, {2: ImportedLabels(set(), {0}, {0, 1})})
    small.decisions.record(sheet_of(small, 2, "me", add_run(small, 0.9)).confirm(), "me")
    assert (table(small.truth())[2], table(small.independent_truth())[2]) == ("?01", "?0?")


@pytest.mark.parametrize("rows_on_screen", [(), (0, 1, 2)])
def test_a_blind_confirmation_disputes_the_labels_that_it_could_not_see(small, rows_on_screen):
    def blind():
        return sheet_of(small, 0, "me", blind=True, usual=rows_on_screen)

    small.decisions.record(blind().decide(0, State.PRESENT), "me", blind=True)
    small.decisions.record(blind().confirm(), "me", blind=True)
    assert (table(small.truth())[0], small.decisions.disputed(), blind().annotations.disputes) == ("1?0", [0], {})
    assert small.decisions.annotations(0, "me").disputes == {1: "label file present, me absent"}
    small.decisions.record(sheet_of(small, 0, "me").decide(1, State.ABSENT), "me")
    assert (table(small.truth())[0], small.decisions.disputed()) == ("100", [])


def test_labels_accepted_from_suggestions_do_not_judge_but_corrections_do(small):
    run = add_run(small, [0.9, 0.1, 0.1])
    small.decisions.record(sheet_of(small, 1, "me", run).decide(0, State.PRESENT), "me")
    for image, shown in ((0, run), (2, run), (3, None), (4, run)):
        small.decisions.record(sheet_of(small, image, "me", shown).confirm(), "me")
    import_rows(small, {4: ImportedLabels(set())})
    assert table(small.truth()) == ["110", "101", "100", "000", "100"]
    independent = small.independent_truth()
    assert independent.complete.tolist() == [True, True, False, True, True]
    assert [table(independent)[at] for at in (0, 1, 3, 4)] == ["110", "101", "000", "000"]


def test_about_a_tenth_of_an_unlabelled_project_is_reserved(tmp_path):
    with make_project(tmp_path, [f"{at}.png" for at in range(200)]) as project:
        assert 10 <= project.reserved.sum() <= 32


def test_kappa_leaves_out_what_a_reader_was_never_offered(tmp_path):
    with make_project(tmp_path, IMAGES) as project:
        project.add_concepts([Concept("shared"), Concept("never shown")])

        def confirm(reader, image, *present):
            decisions = tuple(Decision(concept, State.PRESENT) for concept in present)
            project.decisions.record(Edit(image, decisions, True), reader, blind=True)

        for image in range(3):
            confirm("first", image, *[0] * (image == 0))
        project.add_concepts([Concept("late")])
        for image, present in enumerate([(0, 1, 2), (2,), (), (2,), ()]):
            confirm("second", image, *present)
        confirm("first", 3, 2)
        confirm("first", 4)
        assert {each.concept: (each.images, each.kappa) for each in agreements(project)} == {0: (5, 1), 2: (2, 1)}


def test_a_later_list_leaves_alone_what_only_a_column_has_found(small):
    small.add_concepts([Concept("d")])
    import_rows(small, {0: ImportedLabels({3}, scope={3}), 2: ImportedLabels(set(), scope={3})})
    import_rows(small, {at: ImportedLabels({2}) for at in range(4)})
    assert table(small.truth()) == ["0011", "001.", "0010", "001.", "...."]
    assert small.decisions.annotations(1).leaves_open(3) and not small.decisions.annotations(2).leaves_open(3)
    import_rows(small, {0: ImportedLabels(set()), 1: ImportedLabels({3})})
    assert table(small.truth())[:2] == ["0000", "0001"]


def test_a_list_and_a_column_give_the_same_labels_together_as_one_after_the_other(ccd, small, tmp_path):
    column = "id,d\n0,1\n2,0\n"
    (tmp_path / "d.csv").write_text(column)
    ccd("import-labels", small.folder, tmp_path / "d.csv")
    small.reload()
    with make_project(tmp_path / "other", IMAGES, LABELS | {"more_labels.csv": column}) as other:
        assert table(other.truth()) == table(small.truth()) == ["1101", "001.", "...0", "....", "...."]


@pytest.mark.parametrize(("imported", "judges"), [({0, 1, 2}, False), ({0}, True)])
def test_accepted_suggestions_do_not_come_back_as_labels_that_judge(small, imported, judges):
    run = add_run(small, 0.9)
    for image in (2, 3):
        small.decisions.record(sheet_of(small, image, "me", run).confirm(), "me")
    for _ in range(2):
        import_rows(small, dict.fromkeys((2, 3), ImportedLabels(imported)))
        assert small.independent_truth().complete.tolist() == [True, True, judges, judges, False]


def test_a_decision_on_a_merged_concept_from_another_copy_spares_the_kept_ones_label(small):
    small.merge_concepts(2, 0)
    small.decisions.record(Edit(0, (Decision(2, State.ABSENT),)), "other reader")
    assert small.truth().present[0, 0]
