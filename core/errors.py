"""Failures that a user can act on."""

import sqlite3


class UserError(Exception):
    """Its message is one line that names the cause and the remedy."""


def explain(error: BaseException) -> str | None:
    """One line for a failure that lies with the input or the machine; None for a fault of ours."""
    match error:
        case UserError():
            return str(error)
        case MemoryError():
            return "The computer ran out of memory. Close other programs and try again; finished work is kept."
        case OSError(filename=filename, strerror=reason) if reason:
            return f"{filename}: {reason}." if filename else f"{reason}."
        case sqlite3.DatabaseError() if type(error) in (sqlite3.DatabaseError, sqlite3.OperationalError):
            return f"The project could not be read or written ({error}). Check that its drive is there and has room."
    return None
