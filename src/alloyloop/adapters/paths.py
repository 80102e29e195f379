"""Paths as other programs need them, on Windows too."""

import os
from pathlib import Path


def spec_path(path: str | Path, folder: str | Path) -> str:
    """The path as a campaign.toml in `folder` gives it: relative if possible, with `/`."""
    try:
        named = os.path.relpath(path, folder)
    except ValueError:  # It is on another drive.
        named = os.path.abspath(path)  # noqa: PTH100
    return named.replace(os.sep, "/")
