"""`calphad` as an operator uses it, on an invented database whose answers can be derived."""

import math
import signal
import subprocess
import sys

import pytest
from lab_bench import COMMAND, HARDNESS, cli, rows_of, wait_for
from scipy.optimize import brentq

from alloyloop import Refusal
from alloyloop.adapters.calphad.equilibrium import EquilibriumSolver

R = 8.3145
MELTS = {"CU": 1358, "NI": 1728, "AG": 1235}
FUSION_ENTROPY, CU_AG = 10, 25_000
"""Cu-Ni is ideal. Cu-Ag is a regular solution in FCC. Ta is only listed."""
TDB = "\n".join(
    [
        *(f"ELEMENT {name} FCC_A1 60 0 0 !" for name in (*MELTS, "TA")),
        "ELEMENT VA VACUUM 0 0 0 !\nTYPE_DEFINITION % SEQ * !",
        "PHASE LIQUID % 1 1 !\nCONSTITUENT LIQUID : AG,CU,NI : !",
        "PHASE FCC_A1 % 2 1 1 !\nCONSTITUENT FCC_A1 : AG,CU,NI : VA : !",
        *(f"PARAMETER G(FCC_A1,{name}:VA;0) 1 0; 9000 N !" for name in MELTS),
        *(
            f"PARAMETER G(LIQUID,{name};0) 1 {FUSION_ENTROPY}*({melts}-T); 9000 N !"
            for name, melts in MELTS.items()
        ),
        f"PARAMETER G(FCC_A1,AG,CU:VA;0) 1 {CU_AG}; 9000 N !\n",
    ]
)
CU_NI = 'elements = ["Cu", "Ni"]\nstep = 25'
GAP = 'elements = ["Cu", "Ag"]\nstep = 25'
TERNARY = 'elements = ["Cu", "Ni", "Ag"]\nstep = 10\nmin_elements = 3'


@pytest.fixture
def tdb(tmp_path):
    (path := tmp_path / "invented.tdb").write_text(TDB)
    return path


@pytest.fixture
def screen(make, tdb):
    """screen(space) makes a campaign, whose `.run()` gives the summary and the pool's rows."""

    def campaign(space=CU_NI, tail="", **options):
        bench = make(space=space, tail=tail, objectives=HARDNESS, **options)
        bench.pool = bench.folder / "pool.csv"

        def run(temperature="1000K", output=bench.pool, **options):
            options = {"workers": 1, "melting": False} | options
            summary = bench.campaign.calphad(tdb, temperature, output, **options)
            return summary, rows_of(output.read_text())

        bench.run = run
        return bench

    return campaign


def test_solidus_and_liquidus_are_those_of_an_ideal_lens(screen):
    def ratio(name, kelvin):
        """Of an element's share of the solid to its share of the liquid."""
        return math.exp(FUSION_ENTROPY * (MELTS[name] - kelvin) / (R * kelvin))

    def onset(nickel, power):
        def total(kelvin):
            return (
                nickel * ratio("NI", kelvin) ** power + (1 - nickel) * ratio("CU", kelvin) ** power
            )

        return brentq(lambda kelvin: total(kelvin) - 1, 1000, 2000)

    _, rows = screen().run(melting=True)
    assert [row["phases"] for row in rows] == ["FCC"] * 3
    for row in rows:
        nickel = float(row["Ni"]) / 100
        assert float(row["solidus_K"]) == pytest.approx(onset(nickel, -1), abs=0.8)
        assert float(row["liquidus_K"]) == pytest.approx(onset(nickel, 1), abs=0.8)


def test_a_phase_that_the_database_rejects_by_default_is_left_out(screen, tdb):
    stable = "PHASE CUNI_TRIAL % 2 1 1 !\nCONSTITUENT CUNI_TRIAL : CU : NI : !\n"
    stable += "PARAMETER G(CUNI_TRIAL,CU:NI;0) 1 -90000; 9000 N !\n"
    bench, said = screen(), []
    tdb.write_text(TDB + stable)
    assert all("CUNI_TRIAL" in row["phases"] for row in bench.run()[1][::2])
    tdb.write_text(f"{TDB}DEFAULT_COMMAND REJECT_PHASE CUNI_TRIAL !\n{stable}")
    assert [row["phases"] for row in bench.run(say=said.append)[1]] == ["FCC"] * 3
    assert "rejects them by default: CUNI_TRIAL" in said[0]


def test_a_miscibility_gap_is_two_phases_and_only_its_larger_side_is_wanted(screen):
    _, rows = screen(GAP, '[feasibility]\nphases = ["FCC"]').run("526.85 °C")
    edge = brentq(lambda x: R * 800 * math.log(x / (1 - x)) + CU_AG * (1 - 2 * x), 1e-6, 0.3)
    assert (rows[0]["phases"], rows[0]["fraction_FCC"]) == ("FCC+FCC", "1")
    assert float(rows[0]["fraction_wanted"]) == pytest.approx(
        (0.75 - edge) / (1 - 2 * edge), abs=1e-4
    )
    assert rows[0]["fraction_liquid"] == "0" and "solidus_K" not in rows[0]


@pytest.mark.parametrize(
    ("space", "tail"),
    [
        ('unit = "wt%"\nbalance = "Cu"\nbounds = { Ni = [10, 30], Ag = [0, 0.01] }', ""),
        ("bounds = { Ni = [10, 30], Ag = [0, 10] }", '[columns]\nunit = "wt%"'),
        ("bounds = { Ni = [10, 30], Ag = [0, 10] }", '[columns]\nunit = "atomic fraction"'),
    ],
)
def test_the_pool_reads_back_as_the_same_space(screen, space, tail):
    step = "step = { Ni = 10, Ag = 0.005 }" if "balance" in space else "step = 10"
    ageing = '[[process]]\nname = "ageing"\nlevels = [600, 700]\n'
    space = (
        f'elements = ["Cu", "Ni", "Ag"]\n{step}\n{space}\nconstraints = ["ageing >= 20*Ni + 50"]'
    )
    bench = screen(space, ageing + tail)

    def candidates():
        return sorted(bench.campaign.export(table="nimo-candidates").splitlines())

    before = candidates()
    summary, rows = bench.run()
    assert summary["alloys"] == len(rows) and "ageing" not in rows[0]
    bench.edit(step, 'pool = "pool.csv"')
    assert candidates() == before and len(before) > 8


def test_a_pool_keeps_its_treatments_and_the_columns_in_use(screen):
    space = 'elements = ["Cu", "Ni"]\npool = "ours.csv"\nconstraints = [\'"price" <= 5\']'
    bench = screen(space, '[[process]]\nname = "ageing"\nlevels = [600, 700]')
    bench.put(
        "ours.csv", "formula,ageing,price\nCuNi,600,1\nCuNi,700,2\nCu75Ni25,700,3\nCu25Ni75,700,9\n"
    )
    summary, rows = bench.run()
    assert summary["alloys"] == 2
    assert [(row["Cu"], row["ageing"], row["price"], row["phases"]) for row in rows] == [
        ("50", "600", "1", "FCC"),
        ("50", "700", "2", "FCC"),
        ("75", "700", "3", "FCC"),
    ]
    with pytest.raises(Refusal, match="belongs to the campaign"):
        bench.run(output=bench.folder / "ours.csv", overwrite=True)


def test_a_large_space_is_refused_with_the_time_and_can_be_cut_down(screen):
    bench = screen(TERNARY.replace("10", "0.5"))
    with pytest.raises(Refusal, match=r"19,701 alloys, .* \d+ minutes on 1 core.*--size 2000"):
        bench.run()
    _, rows = bench.run(size=6)
    assert len(rows) == 6
    assert all(max(float(row[name]) for row in rows) > 55 for name in ("Cu", "Ni", "Ag"))


def test_a_failed_point_is_blank_and_counted_and_tried_again(screen, monkeypatch):
    bench, solve = screen(tail='[feasibility]\nphases = ["BCC"]'), EquilibriumSolver._solve
    with monkeypatch.context() as patch:
        patch.setattr(
            EquilibriumSolver, "_solve", lambda s, a, *r: None if a["Ni"] == 50 else solve(s, a, *r)
        )
        summary, rows = bench.run(melting=True)
    assert (summary["failed"], summary["failed_melting"], summary["phases"]) == (1, 1, {"FCC": 2})
    assert {name for name, cell in rows[1].items() if cell} == {"Cu", "Ni", "equilibrium_K"}
    assert all(rows[0].values()) and rows[0]["fraction_wanted"] == "0"
    summary, rows = bench.run(melting=True)
    assert (summary["reused"], summary["failed"]) == (2, 0) and all(rows[1].values())


def test_only_points_of_the_same_alloy_database_and_temperature_are_reused(screen, tdb):
    bench = screen()

    def run(*args, **options):
        summary, _ = bench.run(*args, **options)
        return summary["reused"], summary["phases"]

    assert [run(), run()] == [(0, {"FCC": 3}), (3, {"FCC": 3})]
    assert run("1900K") == (0, {"liquid": 3})
    assert run("1900K", suspend="liquid") == (0, {"FCC": 3})
    bench.edit("step = 25", "step = 10")
    assert run() == (1, {"FCC": 9})
    tdb.write_text(TDB.replace("1728", "500").replace("1358", "500"))
    assert run() == (0, {"liquid": 9})


def test_a_killed_run_resumes_to_the_same_pool(screen, tdb):
    bench = screen(TERNARY.replace("10", "2.5"))
    words = ["calphad", bench.folder, "--database", tdb, "--temperature", "900K"]
    process = subprocess.Popen([*COMMAND, *words, "--output", bench.pool, "--workers", "2"])

    def journals():
        return [path for path in bench.folder.glob(".*/*.jsonl") if path.stat().st_size]

    wait_for(lambda: len(journals()) == 2 or process.poll() is not None)
    process.kill()
    assert process.wait() == -signal.SIGKILL and not bench.pool.exists()
    for path in journals():
        path.write_text(path.read_text() + '\n{"Ag5.0 Cu5.0 Ni90.0": [["FC')
    summary, resumed = bench.run("900K")
    assert 0 < summary["reused"] < summary["alloys"] == 741
    assert resumed == bench.run("900K", bench.folder / "afresh.csv")[1]


def test_threaded_dask_workers_give_the_same_pool(screen, monkeypatch):
    """Without the Prefect flow between, which the backtest's test covers."""
    from distributed import Client

    def on_cluster(address, work, jobs, keep):
        options = {"processes": False, "dashboard_address": None, "host": "tcp://127.0.0.1"}
        with Client(n_workers=1, threads_per_worker=3, **options) as client:
            sent.extend(jobs)
            keep(enumerate(client.gather(client.map(work, jobs, pure=False))))

    monkeypatch.setattr("alloyloop.flows.orchestration.cluster.on_cluster", on_cluster)
    bench, sent = screen('elements = ["Cu", "Ni", "Ag"]\nstep = 25'), []
    _, rows = bench.run(scheduler="the stand-in")
    assert len(sent) == 4 and rows == bench.run(output=bench.folder / "here.csv")[1]


def test_a_file_that_is_not_ours_is_replaced_only_on_request(screen):
    bench = screen()
    bench.run()
    bench.pool.write_text(edited := bench.pool.read_text() + "10,90\n")
    for path in (bench.pool, bench.put("theirs.csv", edited)):
        with pytest.raises(Refusal, match="--overwrite"):
            bench.run(output=path)
        assert path.read_text() == edited
        assert len(bench.run(output=path, overwrite=True)[1]) == 3


def test_what_the_database_does_not_know_is_named_before_the_work(screen):
    bench, heard = screen('elements = ["Cu", "Ni", "Ag", "Ta", "Re"]\nstep = 25'), []
    with pytest.raises(Refusal, match=r"lacks Re, and it lists Ta with no Gibbs.*Re = \[0, 0\]"):
        bench.run()
    bench.edit("step = 25", "step = 25\nbounds = { Re = [0, 0], Ta = [0, 0] }")
    summary, _ = bench.run(say=heard.append, progress=lambda *counts: heard.append(counts))
    assert summary["unassessed"] == ["Ag-Ni", "Cu-Ni"] and "Ag-Ni, Cu-Ni" in heard[0]
    assert (heard[2], heard[-1]) == ((0, 12), (12, 12))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperature": "1173"}, "1173K or 1173C"),
        ({"temperature": 1173}, "needs its unit"),
        ({"temperature": "1650F"}, "not a temperature"),
        ({"temperature": "-300C"}, "200 to 6000 K"),
        ({"suspend": "FCC"}, "FCC_A1"),
        ({"suspend": ["FCC_A1", "LIQUID"]}, "no phase is left"),
        ({"size": 0}, "--size"),
    ],
)
def test_bad_options_are_refused(screen, options, message):
    bench = screen()
    with pytest.raises(Refusal, match=message):
        bench.run(**options)
    assert not bench.pool.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "no phase"), (TDB + "ADD_COMPOSITION_SET FCC_A1 :CU:VA: !", "TDB file, line 18")],
    ids=["empty", "MatCalc"],
)
def test_an_unreadable_database_is_refused(screen, tdb, content, message):
    tdb.write_text(content)
    with pytest.raises(Refusal, match=message):
        screen().run()


def test_without_the_extra_the_message_names_it(screen, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycalphad", None)
    with pytest.raises(Refusal, match=r"pip install .*\[calphad\]"):
        screen().run()


def test_a_refusal_on_the_command_line_stands_alone(screen, tdb):
    bench = screen()
    done = cli(
        "calphad", bench.folder, "--database", tdb, "--temperature", 900, "--output", "p.csv"
    )
    assert (done.returncode, done.stderr) == (1, "The temperature needs its unit: 900K or 900C.\n")
