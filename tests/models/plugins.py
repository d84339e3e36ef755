"""Fixtures that install plug-ins for one test."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ccd.models import registry


@pytest.fixture(scope="session")
def example_site(tmp_path_factory):
    """A folder into which pip has installed the manual's example, offline."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(Path(__file__).with_name("example_plugin"), folder / "source")
    options = "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--target"
    subprocess.run([sys.executable, "-m", "pip", "install", *options, folder / "site", source], check=True)
    return folder / "site"


@pytest.fixture
def use_plugins(monkeypatch):
    """Makes the packages in a folder visible to this process and its children. With None, it takes them away."""
    registry.plugin_problems()
    own = dict(registry.EXTRACTORS.registered), dict(registry.HEADS.registered)
    path, variable, added = list(sys.path), os.environ.get("PYTHONPATH"), []

    def use(site):
        for module in (file.stem for folder in added for file in folder.glob("*.py")):
            sys.modules.pop(module, None)
        added[:] = [site] if site else []
        monkeypatch.setattr(sys, "path", [*map(str, added), *path])
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [*map(str, added), variable])))
        registry.EXTRACTORS.registered, registry.HEADS.registered = map(dict, own)
        registry.plugin_problems.cache_clear()

    yield use
    use(None)
