"""The one place that writes files.

An output replaces an earlier output of its own kind, and nothing else. Each writer checks that
before its work starts, and readers see the old content or the new, never a part.
"""

from ctxdet._utils.outputs.folder import (
    LEDGER,
    Content,
    FolderOutput,
    add_files,
    checksum,
    earlier_outputs,
    is_marked,
)
from ctxdet._utils.outputs.guard import Inputs
from ctxdet._utils.outputs.single import FileKind, FileOutput
from ctxdet._utils.outputs.staging import is_stream

__all__ = [
    "LEDGER",
    "Content",
    "FileKind",
    "FileOutput",
    "FolderOutput",
    "Inputs",
    "add_files",
    "checksum",
    "earlier_outputs",
    "is_marked",
    "is_stream",
]
