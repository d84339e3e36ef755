import pytest
from PySide6.QtCore import QSettings

from ccd_gui.dialogs import files
from ccd_gui.shell import opening
from ccd_gui.shell.main_window import MainWindow
from ccd_gui.tasks import failures
from ccd_gui.widgets.theme import apply_theme
from tests.gui.user import User
from tests.support import add_run, make_project


@pytest.fixture(scope="session")
def themed(qapp):
    qapp.setOrganizationName("CCD tests")
    apply_theme(qapp)


@pytest.fixture
def start(themed, qtbot, tmp_path, monkeypatch):
    """Starts a window, with settings and folders that are not the real user's."""
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    for module in (opening, files, failures):
        for name in {"user_documents_path", "user_data_path", "user_log_path"} & set(vars(module)):
            monkeypatch.setattr(module, name, lambda *arguments, **options: tmp_path)
    windows = []

    def start_window(folder=None):
        windows.append(MainWindow())
        user = User(windows[-1], qtbot)
        if folder:
            user.open(folder)
        return user

    yield start_window
    for window in windows:
        window.session.jobs.cancel_all()
        window.close()
        window.deleteLater()


@pytest.fixture
def reader(start, tmp_path):
    """At the first of four unlabelled images, for each of which cyst and mass are suggested and scar is a near miss."""
    images = [f"test/{number}.png" for number in range(4)] + ["train/a.png"]
    with make_project(tmp_path, images, {"train.csv": "id,labels\na,cyst;mass;scar;<b>stone</b>\n"}) as project:
        add_run(project, [0.0, 0.9, 0.7, 0.3])
    return start(project.folder)
