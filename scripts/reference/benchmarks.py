"""The benchmark reference: each script's docstring, and the output that was last recorded."""

import ast
import re
import runpy

from reference.source import ROOT

FOLDER = ROOT / "benchmarks"
INTRODUCTION = """# Benchmark results

Each section has the method of one script in `benchmarks/`, its command and its output.
[How well it works](../explanation/benchmarks.md) sums them up. `benchmarks/README.md` says how to
run them, and credits the data.

The machine has two virtual cores of an AMD EPYC, and Python 3.11. Two benchmarks ran at a time, so
times err on the high side.

Unless a section says otherwise, a campaign has six batches, the seed batch included. Its score is
the share of the pool's hypervolume that it has reached. The hypervolume is measured from the pool's
worst values, which every optimiser is told. **Regret** is 1 minus the score, averaged over batches
2 to 6. **Covered** is the share of each next batch's results that fall in the 90% intervals.
"""


def pages() -> dict[str, str]:
    parts = [INTRODUCTION]
    for heading, scripts in runpy.run_path(str(FOLDER / "record.py"))["RUNS"].items():
        parts.append(f"## {heading}")
        for name in scripts:
            output = (FOLDER / "results" / f"{name}.md").read_text("utf-8")
            parts += [f"### {name}", _method(name), *_blocks(output)]
    parts += ["## The peers", _method("peers")]
    return {"reference/benchmarks.md": "\n\n".join(part.strip() for part in parts)}


def _method(name: str) -> str:
    return ast.get_docstring(ast.parse((FOLDER / f"{name}.py").read_text("utf-8"))) or ""


def _blocks(output: str) -> list[str]:
    """The tables of a script's output, and each other line as a paragraph."""
    return re.findall(r"(?:^\|.*\n?)+|^.+", output, re.MULTILINE)
