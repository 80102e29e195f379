"""The manual's campaign screened by CALPHAD, run as it is printed."""

import shutil
import subprocess
import sys

from lab_bench import follow, rows_of

from alloyloop import Campaign

WITHOUT_PYCALPHAD = (
    "import sys; sys.modules['pycalphad'] = None; from alloyloop.cli import main; main()"
)


def test_the_first_batch_is_gamma_with_gamma_prime(tmp_path, data):
    shutil.copy(data / "thermo/mc_ni_v2.034.pycalphad.tdb", tmp_path / "ni.tdb")
    # With one core, no worker parses the database again.
    one_core = "import os; os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])"
    main = "from alloyloop.cli import main; main()"
    follow("how-to/calphad.md", tmp_path, [sys.executable, "-c", f"{one_core}; {main}"])
    folder = tmp_path / "screened"

    def alloy(row):
        return tuple(float(row[f"{name}_wt%"]) for name in ("Cr", "Al", "Ti"))

    pool = {alloy(row): row for row in rows_of((folder / "pool.csv").read_text())}
    assert len(pool) == 40 and all(all(row.values()) for row in pool.values())
    assert sum(row["phases"] != "FCC+L12" for row in pool.values()) > 10
    samples = rows_of(Campaign.open(folder).export())
    assert len(samples) == 4
    for sample in samples:
        row = pool[alloy(sample)]
        assert row["phases"] == "FCC+L12" and 0.2 <= float(row["fraction_L12"]) <= 0.7
        assert float(sample["solidus"]) == float(row["solidus_K"])

    (tmp_path / "ni.tdb").unlink()
    results = [f"{row['sample_id']},{700 + 50 * n},γ/γ'" for n, row in enumerate(samples)]
    (tmp_path / "r.csv").write_text("\n".join(["sample_id,yield_strength,phase", *results]))
    campaign = Campaign.open(folder)
    campaign.import_file(tmp_path / "r.csv")
    assert not campaign.step().refused and campaign.status()["batches"] == 2
    command = [sys.executable, "-c", WITHOUT_PYCALPHAD, "verify", folder, "--strict"]
    subprocess.run(command, check=True, capture_output=True)
