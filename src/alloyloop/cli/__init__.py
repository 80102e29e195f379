"""The command line: arguments in, tables or JSON out. Commands import what they need when run."""

import atexit
import gc
import os
import sys
from importlib import import_module

from alloyloop import Refusal
from alloyloop.cli.app import app
from alloyloop.cli.terminal import complain

# Each module registers its commands; this is their order in --help.
_MODULES = (
    "running",
    "data",
    "xrd",
    "insights",
    "qualify",
    "decisions",
    "audit",
    "studies",
    "calphad",
    "phases",
    "knowledge",
)
for _name in _MODULES:
    import_module(f"{__name__}.{_name}")


def main() -> None:
    """Runs the command line. A refusal or a file error is printed, and gives exit status 1."""
    # Read by BLAS when it loads. Its threads only slow down matrices of this size.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage; collecting it was a third of `status`.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="alloyloop")
    except Refusal as refusal:
        complain(str(refusal))
        sys.exit(1)
    except OSError as error:
        complain(
            f"{error.filename or 'A file'}: {error.strerror or error}. Nothing recorded is lost."
        )
        sys.exit(1)
