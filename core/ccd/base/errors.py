"""Failures that a user can act on."""

import sqlite3
import traceback
import zipfile
import zlib

# What reading a damaged zip raises. RuntimeError is for a version, a method or encryption that it claims to have.
DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


class UserError(Exception):
    """Its message is one line that names the cause and the remedy."""


class DamagedProject(UserError):
    def __str__(self) -> str:
        return "The project's database is damaged. Restore a backup, in the window or with: ccd restore PROJECT"


def is_damage(error: BaseException) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return isinstance(error, DamagedProject) or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def explain(error: BaseException) -> str | None:
    """One line for a failure that lies with the input or the machine; None for a fault of ours."""
    match error:
        case UserError():
            return str(error)
        case MemoryError():
            return "The computer ran out of memory. Close other programs and try again; finished work is kept."
        case OSError(filename=filename, strerror=reason) if reason:
            return f"{filename}: {reason}." if filename else f"{reason}."
        case sqlite3.DatabaseError() if is_damage(error):
            return str(DamagedProject())
        case sqlite3.DatabaseError() if type(error) in (sqlite3.DatabaseError, sqlite3.OperationalError):
            return f"The project could not be read or written ({error}). Is its drive there, writable and not full?"
    return None


def where_it_failed(error: BaseException) -> str:
    """For the log: the kind of error and the lines of code. Its message is left out, since it may name a patient."""
    cause = f"\ncaused by {where_it_failed(error.__cause__)}" if error.__cause__ else ""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}{cause}"
