import json
import subprocess
import sys

from PySide6.QtCore import QSettings

from ccd.domain.review import Status
from ccd_gui.dialogs.export import ExportDialog
from ccd_gui.dialogs.new_project import NewProjectDialog
from ccd_gui.widgets.job_strip import JobRow
from tests.support import make_project, write_files


def test_open_train_review_undo_restart_and_export(start, ccd, phantoms, tiny_weights, tmp_path):
    user = start()
    QSettings().setValue("weights_folder", str(tiny_weights))
    QSettings().setValue("reader", "first reader")
    user.window.opening.open(phantoms)
    dialog = user.dialog(NewProjectDialog)
    user.wait(dialog.create_button.isEnabled)
    assert "176 images: 120 train (120 labelled), 40 valid (40 labelled), 16 test" in dialog.summary.text()
    user.click(dialog.create_button)
    user.wait(lambda: user.panel.can_decide)
    user.return_to_window()
    project = user.session.project.folder

    user.click(user.window.train_button)
    user.wait(lambda: user.session.run or "⚠" in user.message)
    user.settle()
    assert "on 40 validation images; the best constant answer" in user.message
    assert user.window.status.device.text().startswith("Device: ")
    ccd("export", project, tmp_path / "before.csv")

    rejected, _, ticked = user.rows[0]
    assert ticked
    user.press("1", "Return", "Return", "Return", "Ctrl+Z")
    assert user.session.selection.current == 2
    user.window.close()

    user = start(phantoms)
    assert (user.session.project.folder, user.session.selection.current) == (project, 2)
    assert user.session.editor.statuses[:3].tolist() == [Status.CONFIRMED, Status.CONFIRMED, Status.UNSEEN]
    user.press("Home")
    assert user.rows[0] == (rejected, "absent", False)

    user.choose("Export submission…")
    user.will_save_as(tmp_path / "after.csv")
    user.click(user.dialog(ExportDialog).export_button)
    user.wait_for_jobs()
    assert "Wrote 16 images" in user.message
    assert ccd("check", tmp_path / "after.csv")["valid"]
    assert (tmp_path / "after.csv").read_bytes() == (tmp_path / "before.csv").read_bytes()

    user.will_save_as(tmp_path / "reviewed.jsonl")
    user.choose("Export reviewed labels as JSON Lines…")
    user.wait_for_jobs()
    reviewed = [json.loads(line) for line in (tmp_path / "reviewed.jsonl").read_text().splitlines()]
    assert [image["confirmed_by"] for image in reviewed] == ["first reader"] * 2


def test_the_demo_trains_and_lands_in_review(start, tiny_weights):
    user = start()
    QSettings().setValue("weights_folder", str(tiny_weights))
    user.choose("Open the demo")
    user.wait(lambda: (user.session.run and user.session.training.is_idle) or "⚠" in user.message)
    user.settle()
    project = user.session.project
    assert [record.detector for record in project.runs.records()] == ["default", "findings"]
    assert project.decisions.marks() and not project.images.has_label_row[user.session.selection.current]
    assert user.review.isVisible() and user.window.hints.isVisible()
    assert any(ticked for _, _, ticked in user.rows)


def test_an_empty_folder_is_explained(start, tmp_path):
    user = start()
    user.window.opening.open(write_files(tmp_path / "empty", tables={"notes.txt": "hello"}))
    user.wait_for_jobs()
    dialog = user.dialog(NewProjectDialog)
    assert "There are no images" in dialog.problem.text()
    assert not dialog.create_button.isEnabled()


def test_a_killed_worker_gives_a_message_and_a_cancelled_one_none(start, ccd, phantoms, tiny_weights, tmp_path):
    ccd("new", tmp_path / "project", phantoms)
    user = start(tmp_path / "project")
    QSettings().setValue("weights_folder", str(tiny_weights))

    def start_training():
        user.press("Ctrl+T")
        (job,) = user.session.jobs.running
        with user.qtbot.waitSignal(job.stepped, timeout=60_000):
            pass
        return job

    start_training()
    user.click(user.dialog(JobRow).cancel)
    user.wait_for_jobs()
    assert user.message == ""

    start_training().process.kill()
    user.wait_for_jobs()
    assert "Your decisions are safe" in user.message
    user.press("Return")
    assert user.session.editor.statuses[0] == Status.CONFIRMED
    assert user.window.train_button.isEnabled()
    assert user.session.project.runs.records() == []


def test_a_stray_core_module_does_not_shadow_the_engine(start, tmp_path, monkeypatch):
    make_project(tmp_path, ["a.png"]).close()
    monkeypatch.chdir(write_files(tmp_path / "elsewhere", tables={"ccd.py": "raise SystemExit(3)"}))
    user = start(tmp_path / "project")
    user.press("Ctrl+T")
    user.wait_for_jobs()
    assert "Training needs fully labelled images" in user.message


def test_the_window_imports_no_learning_framework():
    code = (
        "import sys, ccd_gui.shell.app; print({'tensorflow', 'keras', 'numba', 'umap', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
