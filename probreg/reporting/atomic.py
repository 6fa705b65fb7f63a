"""Write a file so that a failure leaves the old one whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from probreg.errors import DataError

PathLike = str | os.PathLike[str]


def check_destination(path: PathLike) -> Path:
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise DataError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch file to write, which takes the place of `path` only if all goes well."""
    target = check_destination(path)
    scratch = target.with_name(f".probreg-{uuid.uuid4().hex}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
