import json
import re

import numpy as np
import pytest
from lab_bench import HARDNESS, cli, csv_of
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics
from sklearn.decomposition import PCA

from alloyloop import Refusal
from alloyloop.domain.alloys.composition import formula, normalised
from alloyloop.domain.alloys.descriptors import describe_formulas
from alloyloop.domain.models.phase.wbic import Wbic, _chain
from alloyloop.domain.numerics import scores as scoring
from alloyloop.domain.numerics.projection import principal_components
from alloyloop.flows.studies.phases import (
    ExampleFiles,
    Recipe,
    fit_phase_model,
    predict_phases,
    read_examples,
)

QUICK = Recipe(most=2)


def simulated_table(count=160):
    """Single phase where the size mismatch is small."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(count):
        elements = rng.choice(
            ["Al", "Co", "Cr", "Fe", "Ni", "Ti", "Nb", "Zr", "Mo"], 4, replace=False
        )
        alloy = formula(
            normalised(dict(zip(elements, rng.integers(1, 9, 4).tolist(), strict=True)))
        )
        mismatch = describe_formulas([alloy])[0, 2]
        single = rng.random() < expit(2 * (7 - mismatch))
        rows.append(
            {
                "Formula": alloy,
                "Phase": "bcc" if single else "BCC+Laves",
                "HV": 40 * mismatch + rng.normal(0, 3),
            }
        )
    return rows


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "alloys.csv"
    path.write_text(csv_of(simulated_table()))
    return path


def test_a_fitted_model_is_json_and_explains_its_answers(table, tmp_path):
    first = simulated_table()[0]["Formula"]
    table.write_text(table.read_text() + f"{first},FCC+B2,\n{first},fcc,\nCoNi,,\n")
    model = tmp_path / "m.json"
    done = cli("phase", "fit", table, "--output", model, "--max-descriptors", 2, "--json")
    report = json.loads(done.stdout)
    assert report["inclusion"]["size_mismatch"] > 0.9 and report["held_out"]["auc"] > 0.85
    assert (report["duplicates"], report["unlabelled"], len(report["conflicts"])) == (2, 1, 1)
    assert json.loads(model.read_text())["anchors"] == ["CoCrFeMnNi", "HfNbTaTiZr"]
    done = cli(
        "phase", "predict", "AlNbTiMo", "NiZrFeAl", "CoXx", "AuPt", "--model", model, "--json"
    )
    close, apart, unknown, novel = json.loads(done.stdout)
    assert close["probability"] > 0.8 > 0.2 > apart["probability"]
    assert apart["contributions"]["size_mismatch"] < 0
    assert expit(sum(apart["contributions"].values())) == pytest.approx(apart["probability"])
    assert (
        done.returncode == 1 and {*unknown} == {"formula", "error"} and "Au" in novel["outside"][0]
    )


def test_the_regression_form(table, tmp_path):
    report = fit_phase_model(ExampleFiles([table], target="hv"), tmp_path / "m.json", QUICK)
    (answer,) = predict_phases(["AlCoCrFeNi"], model=tmp_path / "m.json")
    assert report["held_out"]["r2"] > 0.98 and 2 < answer["deviation"] < 6
    ends = norm.interval(0.9, answer["value"], answer["deviation"])
    assert (answer["low"], answer["high"]) == pytest.approx(ends, abs=0.01)
    assert answer["value"] == pytest.approx(40 * 5.78, abs=5)
    assert sum(answer["contributions"].values()) == pytest.approx(answer["value"])


def test_two_lattices_for_one_alloy_are_a_conflict(table):
    labels = ["fcc", "fcc", "bcc", "bcc", "bcc"] + ["B2"] * 4
    rows = "".join(f"FeNi,{label}\n" for label in labels)
    table.write_text(f"formula,phase\n{rows}CoFe,bcc\nCoFe,fcc\nAlNi,B2\nAlNi,IM\nAlCo,B2\n")
    examples, report = read_examples(ExampleFiles([table]))
    assert [one["formula"] for one in report["conflicts"]] == ["Fe50Ni50", "Co50Fe50"]
    assert examples.outputs.tolist() == [1, 1, 0, 0] and examples.lattices[0] == "BCC"


def test_an_unclear_table_names_the_option_that_settles_it(table):
    table.write_text("Targ_Al,Targ_Ni,Al,Ni\n50,50,40,60\n")
    advice = cli("phase", "predict", "--file", table).stderr
    assert '--layout elements="' in advice and "[columns]" not in advice
    layout = ("--layout", "elements=Targ_{element}", "--layout", "unit=wt%")
    (answer,) = json.loads(cli("phase", "predict", "--file", table, *layout, "--json").stdout)
    assert answer["composition"]["Al"] == pytest.approx(68.5, abs=0.1)


def test_the_advice_on_a_row_can_be_pasted(table):
    table.write_text("Al at%,Co at%,Ni at%\nn/a,20,bal\n20,30,bal\n")
    assert '--layout blank="n/a"' in cli("phase", "predict", "--file", table).stderr
    assert cli("phase", "predict", "--file", table, "--layout", "blank=n/a").returncode == 0


def test_anchors_are_added_only_while_evidence_grows(table, tmp_path):
    report = fit_phase_model(
        ExampleFiles([table]), tmp_path / "m.json", Recipe(most=1), choose_anchors=True
    )
    energies = report["free_energy_by_anchors"]
    assert len(report["anchors"]) == len(energies) <= 2 and energies == sorted(
        energies, reverse=True
    )


def test_wbic_agrees_with_laplace_and_compiles_once(table, tmp_path):
    sampler = Wbic("mixed", None, warmup=300, draws=500)
    compiled = _chain._cache_size()
    fit_phase_model(
        ExampleFiles([table]),
        tmp_path / "m.json",
        QUICK,
        rescore=lambda fits, *data: sampler(fits[::12] + fits[-1:], *data),
    )
    laplace, wbic = np.array([(one["laplace"], one["wbic"]) for one in sampler.diagnostics]).T
    assert (
        np.corrcoef(laplace, wbic)[0, 1] > 0.98
        and wbic.argmin() == 0
        and np.abs(wbic - laplace).max() < 10
    )
    assert (
        max(one["r_hat"] for one in sampler.diagnostics) < 1.1
        and _chain._cache_size() == compiled + 1
    )


def test_the_shipped_model_knows_the_classic_alloys():
    answers = predict_phases(["CoCrFeNi", "HfNbTaTiZr", "GdTbDyHoY", "Al2CoCrCuFeNiTi"])
    assert [max(one["lattices"], key=one["lattices"].get) for one in answers[:3]] == [
        "FCC",
        "BCC",
        "HCP",
    ]
    assert [one["probability"] > 0.5 for one in answers] == [True, True, True, False]
    assert answers[1]["anchor"].startswith("Senkov") and not answers[0]["outside"]


@pytest.mark.parametrize(
    ("name", "rows", "alloys"),
    [("borg2020_mpea.csv", 1545, 500), ("pei2020_phases.csv", 1252, 1200)],
)
def test_borg_and_pei_are_read_as_they_are(data, name, rows, alloys):
    report = read_examples(ExampleFiles([data / name]))[1]
    assert report["rows"] == rows and report["alloys"] > alloys
    assert all(0 < one["probability"] < 1 for one in predict_phases(file=data / name))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("formula,phase\nCoNi,fcc\nFeNi,fcc\nCuNi,fcc\nCoFe,bcc\n", "one class"),
        ("formula,phase\nCoXx,fcc\n", 'row 2, "formula"'),
        ("formula,phase\nCoNi,gamma\n", "--label"),
        ("formula,phase\n", "no rows"),
        ("formula,colour\nCoNi,grey\n", "--column"),
    ],
)
def test_a_table_that_cannot_be_fitted_says_why(table, tmp_path, content, cause):
    table.write_text(content)
    with pytest.raises(Refusal, match=cause):
        fit_phase_model(ExampleFiles([table]), tmp_path / "m.json", QUICK)
    assert not (tmp_path / "m.json").exists()


def test_four_separable_alloys_with_an_idle_anchor_give_a_sound_model(table, tmp_path):
    table.write_text("Al,Co,Ni,phase\n0,50,50,fcc\n5,45,50,fcc\n40,30,30,B2\n50,25,25,B2\n")
    fit_phase_model(ExampleFiles([table]), tmp_path / "m.json", QUICK)
    chances = [one["probability"] for one in predict_phases(file=table, model=tmp_path / "m.json")]
    assert min(chances[:2]) > 0.5 > max(chances[2:])


@pytest.mark.parametrize(
    "spoil", [lambda text: text[:-40], lambda text: re.sub(r'"subset":\[\d+', '"subset":[99', text)]
)
def test_a_damaged_model_is_refused(table, tmp_path, spoil):
    path = tmp_path / "m.json"
    fit_phase_model(ExampleFiles([table]), path, Recipe(most=1))
    path.write_text(spoil(path.read_text()))
    with pytest.raises(Refusal, match="is not a model"):
        predict_phases(["CoNi"], model=path)


def test_scores_and_pca_equal_scikit_learns():
    rng = np.random.default_rng(0)
    chances = rng.random(200).round(1).clip(0.05, 0.95)
    labels = 1.0 * (rng.random(200) < chances)
    scores = scoring.classification_scores(chances, labels, 0.75)
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(labels, chances))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(labels, chances))
    assert scores["single_phase"]["f1"] == pytest.approx(metrics.f1_score(labels, chances >= 0.5))
    points = rng.normal(size=(50, 4)) * [3, 1, 2, 0.5]
    _, axes, shares = principal_components(points)
    assert np.abs(axes.T) == pytest.approx(np.abs(PCA(2).fit(points).components_))
    assert shares == pytest.approx(PCA(2).fit(points).explained_variance_ratio_)


WIDE = 'elements = ["Co", "Mo", "Nb", "Ni"]\nstep = 10'


def late_metals(bench, batch=1):
    return np.mean([float(row["Co"]) + float(row["Ni"]) for row in bench.sheet(batch)])


def test_the_literature_steers_the_seed_to_the_wanted_lattice(make):
    fcc, bcc = (
        make(tail=f'[feasibility]\nphases = ["{p}"]', space=WIDE, name=p) for p in ("FCC", "BCC")
    )
    fcc.step()
    bcc.step()
    assert late_metals(fcc) > 70 and late_metals(bcc) < 30  # The space averages 50.
    assert all(0 < one["probability"] < 1 for one in fcc.status()["awaited"])


@pytest.mark.parametrize("miss", ["phase,sigma", "status,failed"])
def test_the_labs_labels_overrule_the_prior_at_an_elements_threshold(make, miss):
    column, word = miss.split(",")
    bench = make(tail='[feasibility]\nphases = ["FCC"]', objectives=HARDNESS, batch_size=8)
    bench.step()
    for batch in (1, 2, 3):
        bench.answer(
            batch,
            lambda row: (
                {"hardness": float(row["Co"])} | ({column: word} if float(row["Co"]) > 40 else {})
            ),
        )
    cobalt = np.array([float(row["Co"]) for batch in (3, 4) for row in bench.sheet(batch)])
    assert (cobalt > 40).mean() <= 0.4 and bench.status()["best"][0]["values"]["hardness"] == 40
    assert bench.status()["phase_forecasts"]["samples"] == 24


@pytest.mark.parametrize("label", ["FCC", "BCC"])
def test_labels_of_one_class_still_give_a_batch(bench, label):
    bench.drop(bench.filled().replace("FCC", label))
    chances = [one["probability"] for one in bench.status()["awaited"]]
    assert len(chances) == 4 and all((chance > 0.5) == (label == "FCC") for chance in chances)


def test_a_hard_filter_holds_and_never_stalls(make):
    rules = '[feasibility]\nphases = ["FCC"]\nmin_probability = {}'
    fair, harsh = (make(tail=rules.format(p), name=str(p)) for p in (0.6, 0.9999))
    fair.step()
    harsh.step()
    assert (
        min(one["probability"] for one in fair.status()["awaited"]) >= 0.6
        and not fair.status()["problems"]
    )
    assert harsh.status()["pending"] == 4 and "too few" in harsh.status()["problems"][0]


def test_a_campaign_can_name_its_own_prior(make, table):
    bench = make(tail='[feasibility]\nprior = "m.json"')
    fit_phase_model(ExampleFiles([table]), bench.folder / "m.json", QUICK)
    bench.step()
    first = bench.status()["awaited"][0]
    (answer,) = predict_phases([first["alloy"]], model=bench.folder / "m.json")
    assert first["probability"] == pytest.approx(answer["probability"])


def test_a_row_that_splits_into_elements_is_not_taken_for_the_header(tmp_path):
    (table := tmp_path / "alloys.csv").write_text("formula\nCoCrNi\n(Al,Ni)CoCrFe\nAlNi\n")
    with pytest.raises(Refusal, match="row 3: it has more cells"):
        predict_phases(file=table)
