"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def filling(path: PathLike) -> Iterator[Path]:
    """Yields a scratch folder, whose files move into the folder `path` if the block succeeds.

    Files of other names that are already there stay.
    """
    target = Path(path).resolve()
    scratch = (target if target.is_dir() else target.parent) / f".{uuid.uuid4().hex}.part"
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if not target.exists():
            scratch.rename(target)
            return
        for file in [file for file in scratch.rglob("*") if file.is_file()]:
            destination = target / file.relative_to(scratch)
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def safe_name(text: str) -> str:
    """`text` as one file name, with percent escapes for what a path would read as structure."""
    return re.sub(r'[\x00-\x1f%/\\:*?"<>|]|^\.', lambda found: f"%{ord(found[0]):02X}", text)


def safe_path(text: str) -> Path:
    """An image id as a relative path. Its slashes make folders, but it cannot climb out."""
    return Path(*(safe_name(part) or "%2F" for part in text.split("/")))
