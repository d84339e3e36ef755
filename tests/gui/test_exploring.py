import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from tests.support import add_run


@pytest.fixture
def user(start, ccd, project):
    for head in ("knn", "ridge"):
        ccd("train", project.folder, "--detector", "cedd", "--set", f"head={head}")
    return start(project.folder)


def lasso_left_half(canvas):
    middle, bottom = canvas.width() // 2, canvas.height()
    QTest.mousePress(canvas, Qt.MouseButton.RightButton, pos=QPoint(1, 1))
    for corner in ((middle, 1), (middle, bottom - 1), (1, bottom - 1)):
        QTest.mouseMove(canvas, QPoint(*corner))
    QTest.mouseRelease(canvas, Qt.MouseButton.RightButton)


def test_a_lasso_takes_only_what_is_visible_into_review(user, tmp_path):
    user.session.selection.change_query(split="train")
    space = user.window.tabs.workspace("Map")
    space.controls.method.setCurrentText("PCA")
    user.go_to("Map")
    user.click(space.beside_button)
    user.settle()
    first, second = space.panes
    assert (first.run.currentText(), second.run.currentText()) == ("2-cedd-ridge", "1-cedd-knn")
    lasso_left_half(first.canvas)
    x, training = first.points[:, 0], user.session.project.images.in_split("train")
    middle = (x[training].min() + x[training].max()) / 2
    assert (space.chosen == (training & (x < middle)))[np.abs(x - middle) > 0.01].all()
    assert set(second.canvas.dots.images[-space.chosen.sum() :]) == set(np.flatnonzero(space.chosen))
    assert space.enrichments[0].inside > space.enrichments[0].outside

    user.will_save_as(tmp_path / "map.csv")
    user.choose("Export the figure or coordinates…")
    user.settle()
    assert len((tmp_path / "map.csv").read_text().splitlines()) == 121
    chosen = np.flatnonzero(space.chosen).tolist()
    user.click(space.review_button)
    assert (user.review.isVisible(), user.session.selection.images.tolist()) == (True, chosen)


def test_similar_cases_are_labelled_and_alike_and_a_heat_map_comes_on_request(user):
    user.press("S")
    user.settle()
    found, truth = user.review.similar.strip.images, user.session.project.truth()
    assert truth.complete[found].all()
    assert user.review.similar.summary.text().startswith(f"{len(found)} of the {len(found)} most similar")
    user.press("H")
    user.settle()
    assert user.rows[0][0] in user.review.viewer.overlay.note
    user.press("Right")
    assert user.review.viewer.overlay is None


def test_a_list_of_faults_opens_in_review(start, project):
    present = project.truth().present.toarray()
    scores = np.where(present, 0.95, 0.01)
    scores[30, present[30].argmin()], scores[40, present[40].argmax()] = 0.999, 0.0001
    add_run(project, scores)
    user = start(project.folder)
    space = user.go_to("Data")
    assert "120 fully labelled images" in space.statistics.summary.text()
    assert space.sections.item(2).text() == "Duplicates (0)"
    space.sections.setCurrentRow(3)
    page = space.pages["label_errors"]
    user.click(page.review_button)
    assert user.session.selection.images.tolist() == [entry.images[0] for entry in page.faults.entries]
    doubts = {entry.images[0]: entry.cells[1] for entry in page.faults.entries}
    assert doubts == {30: "may be missing", 40: "may be wrong"}
