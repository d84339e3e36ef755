"""The `ccd` command. Each public function of a module in `_AREAS` is a command, and its docstring is the help."""

import ast
import io
import sys
from importlib import import_module
from importlib.resources import files
from typing import Annotated

import typer

from ccd.base.errors import explain

_AREAS = ("projects", "detectors", "runs", "thresholds", "exploring", "readers", "exporting", "submissions")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # slow to import

        print(f"ccd {version('ccd')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Concept detection in medical images. Not a medical device."""


def _application(wanted: str) -> typer.Typer:
    """Imports only the wanted command's module. The others are listed from their source, which is far quicker."""
    app = typer.Typer(callback=_options, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    for area in _AREAS:
        for node in ast.parse((files("ccd.cli") / f"{area}.py").read_bytes()).body:
            if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                name = node.name.rstrip("_").replace("_", "-")
                command = getattr(import_module(f"ccd.cli.{area}"), node.name) if name == wanted else lambda: None
                app.command(name, help=ast.get_docstring(node))(command)
    return app


def main(arguments: list[str] | None = None) -> int:
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot carry every name
    try:
        wanted = next((argument for argument in arguments if not argument.startswith("-")), "")
        return _application(wanted)(arguments, prog_name="ccd", standalone_mode=False) or 0
    except typer.TyperException as error:
        print(f"ccd: {error.format_message()} See ccd --help.", file=sys.stderr)
        return 2
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"ccd: {' '.join(message.splitlines())}", file=sys.stderr)
        return 1
