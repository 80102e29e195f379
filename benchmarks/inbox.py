"""What the inbox costs: many small files, and an idle step beside refused ones."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SPEC = """name = "inbox"
[space]
elements = ["Al", "Co", "Ni"]
[[objectives]]
name = "hardness"
goal = "maximize"
"""


def step(folder: Path) -> float:
    """CPU seconds of the whole process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "alloyloop", "step", folder], capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def campaign(folder: Path, files: int, value: str) -> Path:
    """Its first batch is out, and each file tells of an alloy of its own."""
    folder.mkdir()
    (folder / "campaign.toml").write_text(SPEC)
    step(folder)
    for n in range(files):
        row = f"melt {n},{1 + n / 100},7,{92 - n / 100:.2f},{value}"
        (folder / f"inbox/{n}.csv").write_text(f"id,Al,Co,Ni,hardness\n{row}")
    return folder


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        idle = {}
        for files in (0, 500):
            step(folder := campaign(Path(scratch, f"refused-{files}"), files, "soft"))
            time.sleep(2)
            idle[files] = min(step(folder) for _ in range(7))
            print(f"idle step beside {files} refused files: {idle[files]:.2f} CPU s")
        for files in (100, 1000, 4000):
            seconds = step(campaign(Path(scratch, f"good-{files}"), files, "4.5"))
            each = 1000 * (seconds - idle[0]) / files
            print(
                f"{files} new files: {seconds:.2f} CPU s, {each:.1f} ms a file above an idle step"
            )


if __name__ == "__main__":
    main()
