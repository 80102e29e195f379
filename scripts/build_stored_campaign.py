"""Writes tests/stored/format-N: a small simulated campaign with every kind of fact in it.

Run it once for each new format. The folder of a released format is never rebuilt.
"""

import csv
import shutil
from pathlib import Path

from alloyloop import Campaign
from alloyloop.store.migrations import STEPS

FOLDER = Path(__file__).parents[1] / "tests" / "stored" / f"format-{len(STEPS)}"
SPEC = """# The values in this campaign are made up.
name = "stored-campaign"
batch_size = 4
max_batches = 1
approval = true

[space]
elements = ["Al", "Co", "Ni"]
pool = "pool.csv"

[[objectives]]
name = "hardness"
goal = "maximize"
unit = "GPa"

[[process]]
name = "route"
levels = ["cast", "forged"]

[feasibility]
phases = ["FCC"]
prior = "none"
"""


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "inbox").mkdir(parents=True)
    pool = [f"{al},{co},{100 - al - co}\n" for al in range(0, 40, 10) for co in range(10, 70, 10)]
    (FOLDER / "pool.csv").write_text("Al,Co,Ni\n" + "".join(pool))
    (FOLDER / "campaign.toml").write_text(SPEC)
    campaign = Campaign.open(FOLDER, "operator")
    campaign.step()
    campaign.approve(reject=["SC-001-04"], reason="too much cobalt")
    campaign.step()
    campaign.approve()
    campaign.step()
    lines = ["id,Al,Co,Ni,route,hardness,phase,furnace", "melt 1,5,5,90,cast,2.0 ± 0.1,FCC,B"]
    for row in csv.DictReader((FOLDER / "outbox/batch-001.csv").read_text().splitlines()):
        cells = [row[key] for key in ("sample_id", "Al", "Co", "Ni", "route")]
        phase = "FCC" if float(row["Al"]) < 25 else "FCC+B2"
        lines.append(",".join([*cells, str(2 + float(row["Al"]) / 10), phase, "A"]))
    (FOLDER / "inbox/results.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    (FOLDER / "inbox/bad.csv").write_text("id,hardness\nmelt 1,soft\n")
    campaign.step()
    (FOLDER / "inbox/bad.csv").unlink()
    campaign.correct("melt 1", {"hardness": 2.2}, reason="indenter recalibrated")
    for text in (SPEC + "oops", SPEC.replace("max_batches = 1\napproval = true\n", "")):
        (FOLDER / "campaign.toml").write_text(text)
        campaign.step()
    campaign.remake("SC-002-01", reason="spilt")
    campaign.step()
    (FOLDER / "export.csv").write_text(campaign.export())
    (FOLDER / "head.txt").write_text(campaign.verify()["head"] + "\n")
    (FOLDER / ".campaign.lock").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
