import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QSettings, Qt, QTimer
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog

from ccd.domain.concepts import Concept
from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.imaging.scan import CT_PRESETS
from ccd.services.requests.review import MergeConcepts, MergeDecisions
from ccd.storage.project import Project
from ccd_gui.dialogs.concepts import ConceptsDialog
from ccd_gui.dialogs.keys import KeysDialog
from ccd_gui.dialogs.readers import AgreementDialog
from tests.dicom_files import write_ct
from tests.support import add_run, make_project

LEFT, MIDDLE, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton, Qt.MouseButton.RightButton


def drag(widget, button, way):
    start = widget.rect().center()
    QTest.mousePress(widget, button, pos=start)
    QTest.mouseMove(widget, start + QPoint(*way))
    QTest.mouseRelease(widget, button, pos=start + QPoint(*way))


def test_the_viewer_keeps_a_radiologists_habits(start, tmp_path):
    source = tmp_path / "source"
    write_ct(source / "0", 0)
    write_ct(source / "1", 1, frames=5)
    for name, series in (("2", "1.2"), ("3", "1.2"), ("4", "1.3")):
        write_ct(source / name, int(name), Modality="MR", SeriesInstanceUID=series)
    make_project(tmp_path, []).close()
    user = start(tmp_path / "project")
    viewer = user.review.viewer
    user.press("F3", "I", "Right")
    assert (viewer.shown_window, viewer.is_inverted, viewer.scan.frame) == (CT_PRESETS["Lung"], True, 2)
    centre = QPointF(viewer.rect().center())
    turn = QWheelEvent(
        centre,
        centre,
        QPoint(),
        QPoint(0, -120),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(viewer, turn)
    user.wait(lambda: viewer.scan.frame == 3)
    QTest.mouseMove(viewer, (viewer.image_rect().topLeft() + QPointF(3, 3)).toPoint())
    assert viewer.read_out() == f"0, 0:  {int(viewer.scan.stored[0, 0]) - 1024} HU"

    user.press("Right", "F3")
    assert (viewer.chosen_window, viewer.is_inverted) == (None, False)
    before = viewer.grab().toImage()
    drag(viewer, LEFT, (200, 0))
    assert viewer.shown_window.high - viewer.shown_window.low == pytest.approx(2 * 399)
    assert viewer.grab().toImage() != before
    drag(viewer, RIGHT, (0, -200))
    drag(viewer, MIDDLE, (40, 0))
    assert (viewer.zoom, viewer.centre.x() < 0.5) == (2, True)
    user.press("Right")
    assert viewer.chosen_window is not None
    user.press("Right")
    assert viewer.chosen_window is None


def test_a_key_can_be_changed_but_not_doubled(reader, start):
    reader.press("F1")
    dialog = reader.dialog(KeysDialog)
    dialog.search.setText("mark unsure")
    dialog.table.selectRow(0)
    dialog.editor.setKeySequence(QKeySequence("X"))
    assert "Mark absent" in dialog.problem.text()
    dialog.editor.setKeySequence(QKeySequence("Q"))
    dialog.accept()
    reader.window.close()
    again = start(reader.session.project.folder)
    again.press("U", "Down", "Q")
    assert [state for _, state, _ in again.rows[:2]] == ["undecided", "unsure"]
    assert "Q unsure" in again.panel.hints.text()


def test_no_two_default_keys_clash(reader):
    reader.window.tabs.build_all()
    bindings = reader.window.commands.bindings
    clashes = [
        (a.name, b.name)
        for a in bindings
        for b in bindings
        if a is not b and a.can_clash_with(b) and set(a.command.keys) & set(b.command.keys)
    ]
    assert clashes == []
    assert len({each.setting for each in bindings}) == len(bindings)


@pytest.fixture
def tiles(start, tmp_path):
    images = [f"test/{number}.png" for number in range(100)] + ["train/a.png"]
    with make_project(tmp_path, images, {"train.csv": "id,labels\na,mass\n"}) as project:
        add_run(project, np.linspace(0.999, 0.9, 101)[:, None])
    user = start(project.folder)
    user.press("C")
    user.wait(lambda: user.review.by_concept.can_accept)
    return user


def test_a_page_of_tiles_is_one_step_on_one_concept(tiles):
    page, project = tiles.review.by_concept.tiles.page, tiles.session.project
    tiles.press("Right", "Space", "Right", "U", "Return")
    states = [project.decisions.annotations(image).decided for image in range(len(page) + 1)]
    assert states == [
        {0: State.PRESENT},
        {0: State.ABSENT},
        {0: State.UNSURE},
        *[{0: State.PRESENT}] * (len(page) - 3),
        {},
    ]
    assert not project.truth().complete[:100].any()
    assert {row[3] for row in project.decisions.provenance()} == {"bulk"}
    tiles.press("Ctrl+Z")
    tiles.settle()
    assert (tiles.session.editor.statuses.any(), tiles.review.by_concept.tiles.page) == (False, page)


def test_the_rest_is_accepted_only_after_a_sample_and_with_its_bound(tiles):
    page = tiles.review.by_concept
    QTimer.singleShot(0, lambda: tiles.dialog(QInputDialog).accept())
    tiles.click(page.rest_button)
    tiles.return_to_window()
    tiles.press("Space")
    while len(page.tiles.images) > len(page.tiles.page):
        tiles.wait(lambda: page.can_accept)
        tiles.press("Return")
    tiles.wait(lambda: page.can_accept)
    tiles.will_answer("Accept 40 images")
    tiles.press("Return")
    assert "1 of the 60 checked" in tiles.question and "at most 4 of the other 40" in tiles.question
    sources = [row[3] for row in tiles.session.project.decisions.provenance()]
    assert (sources.count("bulk"), sources.count("unseen")) == (60, 40)


def test_suggestions_grow_from_typed_concepts_and_never_move_the_screen(
    start, ccd, phantoms, tiny_weights, project, tmp_path
):
    ccd("new", tmp_path / "plain", phantoms / "train")
    user = start(tmp_path / "plain")
    QSettings().setValue("weights_folder", str(tiny_weights))
    user.press("Ctrl+K")
    dialog = user.dialog(ConceptsDialog)
    user.wait(dialog.isActiveWindow)
    dialog.search.setText("Chest; Head; Echo")
    QTest.keyClick(dialog.search, Qt.Key.Key_Return)
    dialog.definition.setPlainText("Any ultrasound")
    dialog.accept()
    user.return_to_window()
    assert user.session.project.concepts[2].definition == "Any ultrasound"
    order = user.review.filters.order
    order.activated.emit(order.findText("Sort: most informative"))
    user.wait(lambda: user.session.jobs.running)
    user.settle()
    kinds = project.truth().present.toarray()[project.images.in_split("train"), :3].argmax(axis=1)
    ticks = []
    for _ in range(16):
        image, rows = user.session.selection.current, user.rows
        user.settle()
        assert (user.session.selection.current, user.rows) == (image, rows)
        wrong = [
            at
            for at, (name, _, ticked) in enumerate(rows)
            if ticked != (name == ["Chest", "Head", "Echo"][kinds[image]])
        ]
        ticks.append(len(wrong))
        user.press(*(str(at + 1) for at in wrong), "Return")
    assert ticks[:4] == [1] * 4
    assert 0 in ticks
    user.settle()
    assert (user.session.live_run.scores.values.argmax(axis=1) == kinds).mean() > 0.9


def test_blind_reading_merging_and_settling(reader, start, tmp_path):
    folder = reader.session.project.folder
    with Project(shutil.copytree(folder, tmp_path / "copy")) as copy:
        copy.decisions.record(Edit(0, (Decision(2, State.PRESENT),), True), "other")
    reader.session.change_project("Merging", MergeDecisions(tmp_path / "copy"), str)
    reader.choose("Blind reading")
    reader.settle()
    reader.window.close()
    user = start(folder)
    assert not any(ticked or state != "undecided" for _, state, ticked in user.rows)
    assert not (
        user.session.editor.statuses.any()
        or user.window.tabs.isTabEnabled(3)
        or any(v.score for v in user.panel.rows.views)
    )
    user.press("Return")
    assert user.session.project.decisions.history(0)[-1][5:8] == (True, None, False)
    user.choose("Blind reading")
    user.choose("Agreement between readers…")
    user.settle()
    user.click(user.dialog(AgreementDialog).settle_button)
    user.return_to_window()
    assert (user.session.selection.images.tolist(), user.rows[0]) == ([0], ("mass", "unsure", False))
    user.press("Return")
    assert user.session.project.decisions.disputed() == [0]
    user.press("1")
    assert (user.session.project.decisions.disputed(), user.session.editor.disputed) == ([], set())


def test_blind_reading_follows_the_reader(reader):
    first = reader.session.reader.name
    reader.choose("Blind reading")
    for name, is_blind in (("another", False), (first, True)):
        reader.session.reader.rename(name)
        assert (reader.session.reader.is_blind, any(view.score for view in reader.panel.rows.views)) == (
            is_blind,
            not is_blind,
        )


def test_a_rejection_outlasts_merging_its_concept(reader):
    reader.press("1", "2")
    reader.session.change_project("Merging", MergeConcepts(1, 2), str)
    reader.wait(lambda: "cyst" not in [name for name, *_ in reader.rows])
    reader.press("Return")
    assert reader.session.project.truth().present[[0]].sum() == 0


def test_a_concept_added_in_another_window_shows_at_once(reader):
    with Project(reader.session.project.folder) as other:
        other.add_concepts([Concept("new")])
        other.decisions.record(Edit(1, (Decision(4, State.PRESENT),)), "other")
    reader.press("Right")
    assert reader.rows[-1] == ("new", "present", True)


def test_a_page_of_tiles_keeps_what_was_decided_meanwhile(tiles):
    with Project(tiles.session.project.folder) as other:
        other.decisions.record(Edit(1, (Decision(0, State.ABSENT),)), tiles.session.reader.name)
        tiles.press("Return")
        assert [other.decisions.annotations(image).decided[0] for image in range(3)] == ["present", "absent", "present"]


def test_neither_searching_nor_adding_a_known_name_makes_a_concept(reader):
    reader.session.project.vocabulary.edit(1, Concept("cyst", "Simple cyst"))
    reader.session.project.reload_concepts()
    reader.press("Ctrl+K")
    dialog = reader.dialog(ConceptsDialog)
    for typed in ("simp", "simple CYST; mass"):
        dialog.search.setText(typed)
        QTest.keyClick(dialog.search, Qt.Key.Key_Return)
    assert len(reader.session.project.concepts) == 4
