"""Write a file so that a failure leaves the old one whole."""

import os
import shutil
import uuid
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


def write_whole(path: PathLike, *pieces: bytes) -> None:
    """Write a scratch file, which takes the place of `path` only if all goes well."""
    target = check_destination(path)
    scratch = target.with_name(f".probreg-{uuid.uuid4().hex}")
    try:
        with scratch.open("wb") as file:
            if target.exists():
                shutil.copymode(target, scratch)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}; nothing was written", str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)
