"""Giving a file the permissions of another."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def give_permissions(path: Path, model: os.stat_result) -> None:
    """Gives a file the mode, group and owner that `model` has, as far as this user may."""
    mode = model.st_mode & 0o777
    if sys.platform != "win32" and path.stat().st_uid != model.st_uid:
        with suppress(OSError):
            os.chown(path, model.st_uid, -1)
    if sys.platform != "win32" and path.stat().st_gid != model.st_gid:
        try:
            os.chown(path, -1, model.st_gid)
        except OSError:
            # Another group gets no more than everybody does.
            mode = mode & ~0o070 | (mode & 0o007) << 3
    # Some file systems keep no permissions.
    with suppress(OSError):
        path.chmod(mode)
