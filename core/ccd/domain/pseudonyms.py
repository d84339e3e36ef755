"""Ids for images, patients and studies that say nothing without the project's secret."""

import hashlib
import hmac

ALIAS_LENGTH = 20


def hashed_key(text: str) -> str:
    """A patient's or study's id as it is passed around in memory. It is salted before it is stored."""
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def salted_key(secret: bytes, hashed: str | None) -> str | None:
    """A bare hash of a record number could be reversed by trying all numbers.

    Its first byte stays, so that every project holds out the same patients. One number in 256 shares that byte.
    """
    return hashed and hashed[:2] + hmac.digest(secret, hashed.encode(), "sha256").hex()[:18]


def image_alias(secret: bytes, path: str, digest: str | None, attempt: int = 0) -> str:
    """Equal in two copies of a project only if both added the same content at the same path."""
    message = f"{path}\0{digest}\0{attempt}".encode()
    return "img-" + hmac.digest(secret, message, "sha256").hex()[: ALIAS_LENGTH - 4]
