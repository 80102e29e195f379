"""What a proposal depends on, besides the record."""

import hashlib
import platform
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

_PACKAGES = (
    "alloyloop",
    "numpy",
    "scipy",
    "scikit-learn",
    "moocore",
    "python-calamine",
    "charset-normalizer",
)
"""The packages whose versions are recorded. The last two read the stored pool."""


def fingerprint(package: Path) -> str:
    """A hash of the shipped knowledge, and of every module but the command line's.

    File names and line endings do not count, nor do the copies that editors leave behind.
    """
    digests = []
    for path in package.rglob("*.py"):
        names = path.relative_to(package).with_suffix("").parts
        if names[0] != "cli" and all(name.isidentifier() for name in names):
            digests.append(hashlib.sha256(b"\n".join(path.read_bytes().splitlines())).digest())
    for path in package.glob("knowledge/**/[a-z0-9]*.*"):
        if path.suffix in (".toml", ".npz"):
            digests.append(hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]


# Taken on import: a server goes on running the old code after an upgrade has replaced the files.
CODE = fingerprint(Path(str(import_module("alloyloop").__file__)).parent)


def versions() -> dict[str, str]:
    """The versions of the code, libraries and machine that decide a calculation's last digits."""
    return {**_versions()}


@cache
def _versions() -> dict[str, str]:
    """The versions of the code, libraries and machine, looked up once for each process."""
    import scipy.linalg  # noqa: F401  (loads its BLAS, so that it is listed)
    from threadpoolctl import threadpool_info

    installed = {}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            installed[name] = version(name)
    kernels = sorted(
        {str(pool.get("architecture")) for pool in threadpool_info() if pool["user_api"] == "blas"}
    )
    return installed | {
        "code": CODE,
        "python": platform.python_version(),
        "processor": " ".join([platform.machine(), *kernels]),
        "simd": _simd_extensions(),
        # The C library computes exp, log and the like for SciPy and Python.
        "system": " ".join([platform.system(), *platform.libc_ver()]).strip(),
    }


def _simd_extensions() -> str:
    """The instruction sets that NumPy uses in this process, after NPY_DISABLE_CPU_FEATURES."""
    import numpy as np

    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return " ".join([*extensions.get("baseline", []), *extensions.get("found", [])]) or "none"
