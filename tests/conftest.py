import json
import os

import pytest
from hypothesis import settings

from ccd.base.progress import Progress
from ccd.cli import main as cli
from ccd.domain.splits import Split
from ccd.imaging.phantoms import write_phantoms
from ccd.services.importing.create import create_project
from ccd.storage.project import Project
from tests.spots import write_spots
from tests.support import write_tiny_dinov2

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def user_folders(monkeypatch, tmp_path_factory):
    """No test reads or writes the user's own cache, or log of exports."""
    monkeypatch.setenv("CCD_DATA_DIR", str(tmp_path_factory.mktemp("user")))
    monkeypatch.setenv("CCD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """Shared by all tests: copy it before changing it."""
    folder = tmp_path_factory.mktemp("data") / "phantoms"
    write_phantoms(folder, {Split.TRAIN: 120, Split.VALID: 40, Split.TEST: 16}, Progress())
    return folder


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    return write_tiny_dinov2(tmp_path_factory.mktemp("weights"))


@pytest.fixture
def project(phantoms, tmp_path):
    create_project(tmp_path / "project", phantoms, None, Progress())
    with Project(tmp_path / "project") as opened:
        yield opened


@pytest.fixture
def ccd(capsys):
    """Runs a command and returns its JSON. With `fails`, returns the one line that it must end with."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = cli.main([*map(str, arguments), "--json"])
        output, errors = capsys.readouterr()
        assert bool(status) == fails, errors
        if fails:
            assert errors.splitlines()[-1].startswith("ccd: ")
            return errors.splitlines()[-1]
        return json.loads(output)

    return run


@pytest.fixture(scope="session")
def spots_project(tmp_path_factory, tiny_weights):
    """(folder, the spots' corners), with a run of the findings detector. Copy the folder before changing it."""
    folder = tmp_path_factory.mktemp("spots")
    corners, project = write_spots(folder / "images"), folder / "project"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CCD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
        for command in (
            ["new", project, folder / "images"],
            ["import-marks", project, folder / "boxes.csv"],
            ["train", project, "--detector", "findings", "--set", f"backbone={tiny_weights}"],
        ):
            assert not cli.main(list(map(str, command)))
    return project, corners
