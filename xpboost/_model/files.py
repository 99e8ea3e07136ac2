"""Documents as JSON files, with a checksum and an atomic write."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from .document import Document, FormatError, check_version

_FORMAT = "xpboost"


def write(path: str | os.PathLike[str], document: Document) -> None:
    """Write a file with one line for each feature and round. An old file is replaced whole."""
    document = {"format": _FORMAT, **document}
    entries = []
    for key, value in (document | {"sha256": checksum(document)}).items():
        if key in ("features", "rounds") and value:
            entries.append(f' "{key}": [\n' + ",\n".join(f"  {_json(v)}" for v in value) + "\n ]")
        else:
            entries.append(f' "{key}": {_json(value)}')
    # A lone surrogate becomes \udXXX, which JSON reads back.
    content = ("{\n" + ",\n".join(entries) + "\n}\n").encode("utf-8", "backslashreplace")

    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # a pipe or a device, which has a reader to keep
        else:
            _replace(target.resolve(), content)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def _replace(target: Path, content: bytes) -> None:
    """Put a whole new file in the place of `target`, or else leave it as it is."""
    # A rename asks only for the folder's permission. The mode is read too, as root passes `access`.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "The file is read-only")
    partial = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> Document:
    """The document in a file, if it is whole and unchanged."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is cut off, or is not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise FormatError("it is not an xpboost model")
    check_version(document)
    if document.pop("sha256", None) != checksum(document):
        raise FormatError("it was edited or damaged after it was saved (the checksum differs)")
    return document


def checksum(document: Document) -> str:
    """A digest of the values, which layout and line endings do not change."""
    text = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
