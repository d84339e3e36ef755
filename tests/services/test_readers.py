import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from scipy.stats import hypergeom
from sklearn.metrics import cohen_kappa_score

from ccd.analysis.agreement import agreements
from ccd.base.progress import Progress
from ccd.domain.concepts import Concept, ConceptSearch
from ccd.domain.labels import State
from ccd.domain.review import BulkEdit, Decision, Edit, Sheet
from ccd.domain.thresholds import ThresholdEdit, Thresholds
from ccd.models.catalogue import recipe_for_features
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.updating import import_labels
from ccd.services.review.bulk import most_errors_left
from ccd.services.review.history import History
from ccd.services.review.merging import merge_decisions, write_decisions
from ccd.services.training.fitting import train
from ccd.storage.project import Project
from tests.support import add_run, make_project

LABELS = {"labels.csv": "id,labels\n0,a;b\n1,c\n2,a\n3,a\n"}
IMAGES = [f"{at}.png" for at in range(5)]
SIDES, SOME_IMAGES, SOME_CONCEPTS = st.integers(0, 1), st.sampled_from([0, 1, 4]), st.integers(0, 1)
STATES = st.sampled_from([State.PRESENT, State.ABSENT, State.UNSURE])


def said(image, concept, state):
    return Edit(image, (Decision(concept, state),))


class TwoCopies(RuleBasedStateMachine):
    """The model: each copy knows a set of edits. Of each reader's last word on a cell, those stand that nobody saw."""

    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        make_project(self.scratch, IMAGES, LABELS).close()
        shutil.copytree(self.scratch / "project", self.scratch / "copy")
        np.savez(self.scratch / "f.npz", ids=IMAGES, features=np.eye(5))
        self.projects = [Project(self.scratch / name) for name in ("project", "copy")]
        self.histories = list(map(History, self.projects))
        self.edits, self.known = [], [{}, {}]
        self.done, self.undone = [[], []], [[], []]
        self.imported = [{0: {0, 1}, 1: {2}} for _ in range(2)]

    def teardown(self):
        for project in self.projects:
            project.close()
        shutil.rmtree(self.scratch)

    def live(self, side, image):
        return [at for at, undos in sorted(self.known[side].items()) if undos % 2 == 0 and self.edits[at][1] == image]

    @rule(
        side=SIDES,
        image=SOME_IMAGES,
        concept=SOME_CONCEPTS,
        state=STATES,
        how=st.sampled_from(["open", "blind", "bulk"]),
    )
    def decide(self, side, image, concept, state, how):
        saw = self.projects[side].decisions.annotations(image, f"reader {side}").saw if how == "open" else {}
        edit = Edit(image, (Decision(concept, state),), saw=saw)
        self.histories[side].apply(BulkEdit((edit,)) if how == "bulk" else edit, f"reader {side}", blind=how == "blind")
        seen = max((at for at in self.live(side, image) if self.edits[at][0] != side), default=-1)
        self.known[side][len(self.edits)] = 0
        self.done[side].append(len(self.edits))
        self.undone[side].clear()
        self.edits.append((side, image, concept, state, seen if how == "open" else -1))

    @rule(side=SIDES, back=st.booleans())
    def undo_or_redo(self, side, back):
        source, target = (self.done[side], self.undone[side])[:: 1 if back else -1]
        if source:
            self.histories[side].undo() if back else self.histories[side].redo()
            target.append(source.pop())
            if target[-1] is not None:
                self.known[side][target[-1]] += 1

    @rule(side=SIDES)
    def merge(self, side):
        if self.known[1 - side]:
            write_decisions(self.projects[1 - side], self.scratch / "d.json")
            merge_decisions(self.projects[side], self.scratch / "d.json")
            assert merge_decisions(self.projects[side], self.scratch / "d.json").edits == 0
            for at, undos in self.known[1 - side].items():
                self.known[side][at] = max(undos, self.known[side].get(at, 0))

    @rule(side=SIDES, image=SOME_IMAGES, concepts=st.sets(SOME_CONCEPTS, min_size=1))
    def import_labels(self, side, image, concepts):
        (self.scratch / "new.csv").write_text(f"id,labels\n{image},{';'.join('ab'[at] for at in concepts)}\n")
        import_labels(self.projects[side], LabelChoice([self.scratch / "new.csv"]), Progress())
        self.imported[side][image] = concepts

    @rule(side=SIDES)
    def retrain(self, side):
        train(self.projects[side], recipe_for_features(self.scratch / "f.npz", {}), Progress())

    @precondition(lambda self: self.projects[0].runs.current)
    @rule(level=st.integers(1, 1000))
    def move_a_threshold(self, level):
        run = self.projects[0].runs.load()
        self.histories[0].apply(ThresholdEdit(run.record.run, run.thresholds, Thresholds(level)), "reader 0")
        self.done[0].append(None)
        self.undone[0].clear()

    @rule(side=SIDES)
    def reopen(self, side):
        self.projects[side].close()
        self.projects[side] = Project(self.projects[side].folder)
        self.histories[side], self.done[side], self.undone[side] = History(self.projects[side]), [], []

    @invariant()
    def agrees_with_the_model(self):
        for side, project in enumerate(self.projects):
            truth = project.truth()
            assert project.database.execute("SELECT COUNT(*) FROM edits").fetchone() == (len(self.known[side]),)
            for image in (0, 1, 4):
                decided = {}
                for concept in (0, 1):
                    last = {
                        self.edits[at][0]: at for at in self.live(side, image) if self.edits[at][2] == concept
                    }.values()
                    if states := {self.edits[at][3] for at in last if all(at > self.edits[other][4] for other in last)}:
                        decided[concept] = states.pop() if len(states) == 1 else State.UNSURE
                assert project.decisions.annotations(image).decided == decided
                present = self.imported[side].get(image, set()) - decided.keys()
                present |= {concept for concept, state in decided.items() if state is State.PRESENT}
                assert set(truth.present[[image]].indices) == present


TestTwoCopies = TwoCopies.TestCase
TestTwoCopies.settings = settings(max_examples=25, stateful_step_count=25)


def confirm(project, image, reader, present=(), blind=False):
    """As the window does."""

    def sheet():
        return Sheet(image, project.decisions.annotations(image, reader, blind))

    for concept in present:
        if edit := sheet().decide(concept, State.PRESENT):
            project.decisions.record(edit, reader, blind)
    if edit := sheet().confirm():
        project.decisions.record(edit, reader, blind)


def test_kappa_equals_scikit_learns_and_settling_does_not_raise_it(tmp_path):
    votes = np.random.default_rng(0).random((2, 40, 2)) < 0.4
    with make_project(tmp_path, [f"{at}.png" for at in range(40)]) as project:
        project.add_concepts([Concept("a"), Concept("b")])
        for reader, image in np.ndindex(2, 40):
            confirm(project, image, f"reader {reader}", np.flatnonzero(votes[reader, image]).tolist(), blind=True)
        expected = [cohen_kappa_score(votes[0, :, at], votes[1, :, at]) for at in range(2)]
        disputed = project.decisions.disputed()
        assert disputed == np.flatnonzero((votes[0] != votes[1]).any(axis=1)).tolist()
        assert (project.truth().unsure.toarray() == (votes[0] != votes[1])).all()
        for image in disputed:
            confirm(project, image, "reader 0", project.decisions.annotations(image).disputes)
        assert project.decisions.disputed() == []
        assert (project.truth().present.toarray() == votes.any(axis=0)).all()
        assert [each.kappa for each in sorted(agreements(project), key=lambda each: each.concept)] == pytest.approx(
            expected
        )


def test_a_blind_reader_sees_only_their_own_and_an_open_one_keeps_what_they_confirm(tmp_path):
    with make_project(tmp_path, IMAGES, LABELS) as project:
        confirm(project, 0, "first", [2])
        blind = project.decisions.annotations(0, "second", blind=True)
        assert (blind.imported, blind.decided, blind.confirmed, project.statuses("second").any()) == (
            None,
            {},
            False,
            False,
        )
        confirm(project, 0, "second")
        assert (project.truth().present[[0]].sum(), project.decisions.disputed()) == (3, [])


def test_merging_concepts_loses_no_finding_and_old_codes_still_arrive(ccd, tmp_path):
    with make_project(tmp_path, IMAGES, LABELS) as project:
        add_run(project, 0.9)
        other = shutil.copytree(project.folder, tmp_path / "copy")
        project.decisions.record(said(4, 2, State.PRESENT), "first")
        project.decisions.record(said(4, 1, State.ABSENT), "first")
        with Project(other) as copy:
            copy.decisions.record(said(3, 2, State.PRESENT), "second")
            copy.decisions.record(said(3, copy.add_concepts([Concept("new")])[0].item(), State.PRESENT), "second")
        project.vocabulary.edit(2, Concept("see", "Sea"))
        project.merge_concepts(2, 1)
        ccd("merge", project.folder, other)
        present = project.truth().present.toarray()
        assert (np.flatnonzero(present[:, 1]).tolist(), present[:, 2].any(), present[3, 3]) == (
            [0, 1, 3, 4],
            False,
            True,
        )
        assert ConceptSearch(project.concepts, [0] * 4).find("sea") == [1]
        assert project.runs.load().thresholds.rule(2).off
        project.decisions.record(said(4, 1, State.ABSENT), "first")
        assert project.decisions.annotations(4).decided == {1: State.ABSENT}


def test_a_decision_replaces_only_what_was_on_screen(tmp_path):
    with make_project(tmp_path, IMAGES, LABELS) as project:
        log = project.decisions
        with Project(shutil.copytree(project.folder, tmp_path / "copy")) as copy:
            copy.decisions.record(said(4, 0, State.PRESENT), "away")
        log.record(said(4, 0, State.ABSENT), "near")
        sheet = Sheet(4, log.annotations(4, "me"))
        log.record(said(4, 1, State.PRESENT), "near")
        log.record(sheet.confirm(), "me")
        merge_decisions(project, tmp_path / "copy")
        assert log.annotations(4).disputes == {0: "away present, me absent", 1: "near present, me absent"}


@pytest.mark.parametrize(("old", "kept"), [(0, 2), (2, 0)])
def test_rejecting_one_concept_does_not_reject_the_label_that_it_is_merged_with(tmp_path, old, kept):
    with make_project(tmp_path, IMAGES, LABELS) as project:
        for image, concept in ((2, 2), (3, 0)):  # both are labelled with concept 0
            project.decisions.record(said(image, concept, State.ABSENT), "first")
        project.merge_concepts(old, kept)
        for _ in range(2):
            assert project.truth().present[:, [kept]].nonzero()[0].tolist() == [0, 1, 2]
            assert project.decisions.annotations(2).imported == {kept}
            import_labels(project, LabelChoice(), Progress())
        project.decisions.record(said(2, kept, State.ABSENT), "first")
        assert project.truth().present[:, [kept]].nonzero()[0].tolist() == [0, 1]


def test_umls_gives_names_and_synonyms_and_keeps_the_house_name(ccd, tmp_path):
    rows = [
        ("C0000001", "FRE", "P", "Poumon"),
        ("C0000001", "ENG", "S", "Pulmo"),
        ("C0000001", "ENG", "P", "Lung"),
        ("C0000002", "ENG", "P", "Cor"),
        ("C0000003", "ENG", "P", "Liver"),
        ("C0000004", "ENG", "P", "Spleen"),
    ]
    lines = [
        f"{code}|{language}|{status}|L1|PF|S1|Y|A1||||SRC|PT|1|{name}|0|N||\r\n"
        for code, language, status, name in rows
    ]
    (tmp_path / "MRCONSO.RRF").write_text("".join(lines), newline="")
    tables = {"labels.csv": "ID,CUIs\n0,C0000001;C0000002;C9000001\n", "names.csv": "CUI,Name\nC0000002,Heart\n"}
    make_project(tmp_path, IMAGES, tables).close()
    concepts = ccd("concepts", tmp_path / "project", "--umls", tmp_path / "MRCONSO.RRF", "--add", "liver")["concepts"]
    assert [(each["name"], each["synonyms"], each["is_umls"]) for each in concepts] == [
        ("Lung", ["Pulmo", "Poumon"], True),
        ("Heart", ["Cor"], True),
        ("", [], False),
        ("Liver", [], True),
    ]


@pytest.mark.parametrize(("errors", "sample", "population"), [(0, 60, 2000), (3, 60, 500), (0, 60, 61), (60, 60, 90)])
def test_the_bound_on_errors_is_the_exact_one(errors, sample, population):
    wrong = errors + most_errors_left(errors, sample, population)
    assert hypergeom.cdf(errors, population, wrong, sample) > 0.05
    assert wrong - errors == population - sample or hypergeom.cdf(errors, population, wrong + 1, sample) <= 0.05
