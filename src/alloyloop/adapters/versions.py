"""What a proposal's last digits depend on."""

import platform
from importlib.metadata import version


def versions() -> dict[str, str]:
    import scipy.linalg  # noqa: F401  (loads its BLAS, so that it is listed)
    from threadpoolctl import threadpool_info

    found = {name: version(name) for name in ("alloyloop", "numpy", "scipy", "moocore")}
    kernels = sorted(
        {str(pool.get("architecture")) for pool in threadpool_info() if pool["user_api"] == "blas"}
    )
    return found | {
        "python": platform.python_version(),
        "processor": " ".join([platform.machine(), *kernels]),
    }
