"""Time and memory of whole commands, each as a process of its own."""

import os
import resource
import subprocess
import sys
import time


def measure(*words: object) -> tuple[float, float]:
    """Wall seconds and peak MiB of `alloyloop WORDS`."""
    start = time.perf_counter()
    usage = _run(words)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure_cpu(*words: object) -> tuple[float, float]:
    """CPU seconds, user and system, and peak MiB of `alloyloop WORDS`."""
    usage = _run(words)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def _run(words: tuple[object, ...]) -> resource.struct_rusage:
    command = [sys.executable, "-m", "alloyloop", *map(str, words)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"alloyloop {words[0]} failed: {messages}")
    return usage


def row(*cells: object) -> None:
    """One row of a Markdown table."""
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
