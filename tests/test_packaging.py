import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_lists_every_package():
    """Setuptools cannot find them by itself, because `resources/` ships under another name."""
    found = {"ccd_resources"}
    for base, top in ((ROOT / "core", "ccd"), (ROOT, "ccd_gui")):
        found |= {".".join(file.parent.relative_to(base).parts) for file in (base / top).rglob("__init__.py")}
    assert set(tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]) == found
