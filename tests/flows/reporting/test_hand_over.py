"""The .eln file, the figures as files, the methods paragraph and the table of predictions."""

import json
import re
import tomllib
from hashlib import sha256
from html.parser import HTMLParser
from xml.etree import ElementTree
from zipfile import ZipFile

import aged_coupons
import numpy as np
import pytest
from lab_bench import HARDNESS, Bench, csv_of, rows_of

from alloyloop import Refusal
from alloyloop.adapters import instruments
from alloyloop.adapters.figures import style
from alloyloop.adapters.figures.data import figure_table
from alloyloop.adapters.figures.section import _contours, _fill_below, _mask
from alloyloop.adapters.figures.svg import as_svg, drawn
from alloyloop.adapters.redaction import for_others
from alloyloop.flows.reporting import notebook_archive, publication
from alloyloop.flows.reporting.insights import findings
from alloyloop.flows.workspace import Workspace

MARKUP = '</td><script>alert(1)</script><img src=x onerror="a()"> $x^$ \x07'
FILE_NAMES = ("<b>Gefüge 5%:a|b.PNG", "..\\..\\CON.txt", "ro-crate-metadata.json", "金相.tif")
IN_GPA = '[[objectives]]\nname = "hardness"\nunit = "GPa"\ngoal = "maximize"\nestimate = "none"\n'
TAIL = """[feasibility]\nphases = ["FCC"]\nprior = "none"
[notify]\nwebhook = "http://127.0.0.1:9/SECRET-HOOK"\n"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Two batches, with a bound, a correction, notes and attachments, and its archive."""
    bench = Bench(tmp_path_factory.mktemp("hand-over") / "lab", objectives=IN_GPA)
    campaign = bench.campaign
    campaign.step()
    results = zip(bench.sheet(), (3, 4, 5, ">6"), strict=True)
    bench.load(csv_of([{"sample_id": row["sample_id"], "hardness": x} for row, x in results]))
    campaign.step()
    campaign.correct("LF-001-01", {"hardness": 3.5}, reason=MARKUP)
    bench.load(csv_of([{"sample_id": "LF-002-01", "hardness": 4.4, "notes": MARKUP}]))
    bench.load("sample_id,hardness\nLF-002-02,0.9\nLF-002-03,>0.5\n")
    bench.put("campaign.toml", (bench.folder / "campaign.toml").read_text() + TAIL)
    campaign.attach("LF-001-02", *(bench.put(name, name) for name in FILE_NAMES))
    campaign.note(MARKUP, "LF-001-02")
    campaign.note("A new crucible from here on.")
    campaign.export(bench.folder.parent / "my lab.eln")
    return bench


@pytest.fixture
def archive(lab):
    with ZipFile(lab.folder.parent / "my lab.eln") as opened:
        yield opened


def graph_of(archive):
    root = archive.namelist()[0]
    nodes = json.loads(archive.read(f"{root}ro-crate-metadata.json"))["@graph"]
    assert len({node["@id"] for node in nodes}) == len(nodes)
    return {node["@id"]: node for node in nodes}


def entry_of(graph, sample):
    return next(node for node in graph.values() if node.get("identifier") == sample)


def test_the_archive_keeps_the_rules_of_the_format(archive):
    graph, names = graph_of(archive), archive.namelist()
    assert all(re.fullmatch(r"my-lab/([\w-]+/)?(\w[\w.-]*)?", name, re.ASCII) for name in names)
    assert [key for key in graph if key.endswith("ro-crate-metadata.json")] == [
        "ro-crate-metadata.json"
    ]
    assert {"version", "sdPublisher", "conformsTo"} <= graph["ro-crate-metadata.json"].keys()
    assert {"name", "description", "datePublished", "license", "conformsTo"} <= graph["./"].keys()
    for value in (value for node in graph.values() for value in node.values()):
        assert value not in ("", [], None)
        for link in value if isinstance(value, list) else [value]:
            if isinstance(link, dict):
                assert [*link] == ["@id"] and (link["@id"] in graph or "://" in link["@id"])
    described = {"my-lab/", "my-lab/ro-crate-metadata.json"}
    for entry in (graph[link["@id"]] for link in graph["./"]["hasPart"]):
        assert entry["@type"] == "Dataset" and graph[entry["author"]["@id"]]["name"] == "ada"
        described.add(f"my-lab/{entry['@id'][2:]}")
        for file in (graph[link["@id"]] for link in entry.get("hasPart", ())):
            content = archive.read(name := f"my-lab/{file['@id'][2:]}")
            assert file["@type"] == "File" and file["encodingFormat"]
            assert file["sha256"] == sha256(content).hexdigest()
            assert file["contentSize"] == str(len(content))
            described.add(name)
    assert sorted(described) == sorted(names)


def test_the_rocrate_library_reads_the_samples_and_their_files(archive, tmp_path):
    library = pytest.importorskip("rocrate.rocrate")
    archive.extractall(tmp_path)
    crate = library.ROCrate(tmp_path / "my-lab")
    entries = {one["identifier"]: one for one in crate.data_entities if one.type == "Dataset"}
    assert len(entries) == 9
    values = {one["name"]: one for one in entries["LF-001-01"]["variableMeasured"]}
    assert (values["hardness"]["value"], values["hardness"]["unitText"]) == (3.5, "GPa")
    assert sum(values[name]["value"] for name in ("Al", "Co", "Ni")) == 100
    files = entries["LF-001-02"]["hasPart"]
    assert tuple(one.source.read_bytes().decode() for one in files) == FILE_NAMES
    assert [one["text"] for one in entries["LF-001-02"]["comment"]] == [MARKUP]


def test_bounds_retractions_and_result_files_are_handed_over(lab, archive):
    graph = graph_of(archive)
    fields = graph[entry_of(graph, "LF-001-04")["variableMeasured"][0]["@id"]]
    assert json.loads(fields["value"])["extra_fields"]["hardness"]["value"] == ">6 GPa"
    assert re.search(r"<td>3(\.0)?</td>.*retracted", entry_of(graph, "LF-001-01")["text"])
    values = archive.read("my-lab/campaign/replicates.csv").decode("utf-8-sig")
    assert values == lab.campaign.export(table="replicates")
    cited = {row["file"] for row in rows_of(values)} - {""}
    assert len(cited) == 3 and cited <= {node.get("sha256") for node in graph.values()}
    report = archive.read("my-lab/campaign/report.html").decode()
    links = re.findall(r'<a href="\.\./([^"]+)"', report)
    assert len(links) == 4 and all(f"./{link}" in graph for link in links)


def test_the_history_can_be_checked_without_alloyloop(lab, archive):
    previous = "0" * 64
    for line in archive.read("my-lab/campaign/history.jsonl").splitlines():
        event = json.loads(line)
        assert event["previous"] == previous and not event["redacted"]
        previous = sha256(json.dumps([*event.values()][:8]).encode()).hexdigest()
    assert previous == graph_of(archive)["./"]["identifier"] == lab.campaign.history()[-1]["hash"]


def test_users_text_stays_text_and_secrets_stay_behind(archive):
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add((tag, *attributes))
    for node in graph_of(archive).values():
        if node["@type"] == "Dataset":
            parser.feed(node.get("text", "") + node.get("description", ""))
        if node["@type"] == "File":
            assert not re.search(r"[<>/\\]|^\.", node["name"])
    assert tags == {(tag,) for tag in ("p", "h2", "table", "tr", "th", "td")}
    assert "hidden.invalid" in archive.read("my-lab/campaign/campaign.toml").decode()
    assert not any(b"SECRET" in archive.read(name) for name in archive.namelist())


def test_the_keys_of_a_plug_in_are_hidden_in_the_spec_and_in_its_event(make, tmp_path):
    keys = """[lab]\nkind = "robot"\ntray = "A"\napi_key = 'SECRET'\ndb_password = "a\\"SECRET"
    pin_password = 97531\nauth = ["ada", "]SECRET"]\ntokens = [\n'SECRET',\n]
    feed = "http://ada:SECRET@127.0.0.1:9/a?tray=A&access_token=SECRET"\n"""
    hidden = for_others((make(name="robot", tail=keys).folder / "campaign.toml").read_text())
    assert "SECRET" not in hidden and 'tray = "A"' in hidden and "127.0.0.1:9/a?tray=A&" in hidden
    assert "97531" not in hidden and tomllib.loads(hidden)["lab"]["tokens"] == "hidden"
    bench = make(tail='# Größe. token = "SECRET"', objectives=IN_GPA)
    bench.campaign.note("Started.")
    bench.campaign.export(tmp_path / "a.eln")
    with ZipFile(tmp_path / "a.eln") as opened:
        assert not any(b"SECRET" in opened.read(name) for name in opened.namelist())
        events = map(json.loads, opened.read("a/campaign/history.jsonl").splitlines())
    assert [event["redacted"] for event in events] == [True, False]


def test_a_changed_attachment_leaves_the_old_archive(lab):
    target, kept = lab.folder.parent / "my lab.eln", next((lab.folder / "attachments").iterdir())
    before, content = target.read_bytes(), kept.read_bytes()
    kept.write_bytes(content[::-1])
    try:
        with pytest.raises(Refusal, match="attached to LF-001-02, is missing or has changed"):
            lab.campaign.export(target)
    finally:
        kept.write_bytes(content)
    assert target.read_bytes() == before and not [*target.parent.glob(".*")]


def test_an_event_during_the_export_is_in_all_of_the_archive(make, tmp_path, monkeypatch):
    bench, late = make(objectives=IN_GPA), ["Came late."]
    with pytest.raises(Refusal, match="Nothing is recorded"):
        bench.campaign.export(tmp_path / "a.eln")
    bench.campaign.note("Started.")

    def interrupted(workspace):
        found = findings(workspace)
        if late:
            bench.campaign.note(late.pop())
        return found

    monkeypatch.setattr(notebook_archive, "findings", interrupted)
    bench.campaign.export(tmp_path / "a.eln")
    with ZipFile(tmp_path / "a.eln") as opened:
        for name in ("ro-crate-metadata.json", "campaign/history.csv", "campaign/report.html"):
            assert b"Came late." in opened.read(f"a/{name}")


def test_predictions_stand_beside_the_results(lab):
    rows = rows_of(lab.campaign.export(table="predictions"))
    table = {row["sample_id"]: row for row in rows if row["property"] == "hardness"}
    assert len(table) == 8 and table["LF-001-04"]["measured"] == ">6"
    assert table["LF-001-01"]["predicted_when_ordered"] == "" != table["LF-001-01"]["low_now"]
    columns = {"value": "predicted", "low": "low", "high": "high"}
    reasons = Workspace(lab.folder).ledger().records["LF-002-01"].sample.reasons
    (today,) = lab.campaign.predict("LF-002-04")
    for sample, moment, said in (("01", "when_ordered", reasons), ("04", "now", today)):
        for key, column in columns.items():
            found = float(table[f"LF-002-{sample}"][f"{column}_{moment}"])
            assert found == pytest.approx(said["predictions"]["hardness"][key], rel=1e-5)
    within = [table[f"LF-002-0{n}"]["within_interval"] for n in (1, 2, 3, 4)]
    assert within == ["1", "0", "", ""]
    frame = lab.campaign.table("predictions")
    assert frame["predicted_now"].dtype == float and {3.5, ">6"} <= {*frame["measured"]}


def test_a_formula_of_results_and_the_phase_have_their_rows(make):
    ratio = '[[objectives]]\nname = "twice"\ngoal = "maximize"\ncomputed = "2 * hardness"\n'
    measured = '[[properties]]\nname = "hardness"\nestimate = "none"\n'
    bench = make(objectives=ratio + measured, tail='[feasibility]\nprior = "none"')
    bench.load("formula,hardness,phase\nAl5Ni95,2,FCC\nAl9Ni91,3,FCC\nAl50Ni50,5,B2\nCo5Ni95,1,FCC")
    rows = rows_of(bench.campaign.export(table="predictions"))
    found = {row["property"]: row["measured"] for row in rows if row["formula"] == "Al50Ni50"}
    assert found == {"hardness": "5", "twice": "10", "came out as wanted": "0"}


def test_every_figure_of_the_report_becomes_svg_and_csv(make, tmp_path, monkeypatch):
    curve = instruments.Trace(np.arange(3.0), np.array([0, 300, 350.0]), "strain", "stress")
    reading = instruments.Reading("tensile curve", trace=curve)
    monkeypatch.setattr("alloyloop.flows.attachments.read_raw", lambda file: reading)
    bench = make(objectives=IN_GPA)
    bench.load("id,formula,hardness\n=B<7>,Al10Ni90,3.25\nB8,Al20Ni80,2\n")
    bench.campaign.attach("B8", bench.put("pull.dat", "x"))
    page = bench.campaign.report(figures=tmp_path / "paper").read_text()
    index = rows_of((tmp_path / "paper/figures.csv").read_text("utf-8-sig"))
    assert len(index) == page.count("<figure>") == len([*tmp_path.glob("paper/*.svg")])
    for row in index:
        texts = ElementTree.parse(tmp_path / "paper" / row["file"]).getroot().itertext()
        assert row["title"] in texts
    best = rows_of((tmp_path / "paper/fig-results-by-batch.csv").read_text())[-1]
    assert best["name"] == "best" and best["y: hardness (GPa): higher is better"] == "3.25"
    assert "=B<7>" in best["point"]
    (pulled,) = tmp_path.glob("paper/fig-*b8*pull*.csv")
    assert [row["y: stress"] for row in rows_of(pulled.read_text())] == ["0", "300", "350"]


def test_outputs_are_refused_before_any_work(lab, tmp_path, monkeypatch):
    for folder, words in ((lab.folder / "inbox", "belongs to"), (tmp_path / "a.svg", "a folder")):
        with pytest.raises(Refusal, match=words):
            lab.campaign.report(figures=folder)
    with pytest.raises(Refusal, match="Leave out --table"):
        lab.campaign.export(tmp_path / "a.eln", "pareto")
    monkeypatch.setattr(publication, "find_spec", lambda name: None)
    with pytest.raises(Refusal, match=r"\[figures\]"):
        lab.campaign.report(figures=tmp_path / "paper")
    assert not [*tmp_path.iterdir()]


def test_a_labs_words_stay_words_in_a_figure():
    figure = style.Figure(
        MARKUP, [style.line(f"_{MARKUP}", [1, 2], [3, 4])], MARKUP, "硬度", MARKUP
    )
    root = ElementTree.fromstring(svg := as_svg(figure))
    assert not [one for one in root.iter() if one.tag.endswith(("script", "img"))]
    assert {"硬度", f"_{MARKUP[:-1]} "} <= {*root.itertext()} and svg == as_svg(figure)


def test_intervals_and_axes_are_drawn_and_listed_where_the_report_has_them():
    bars = style.error_bars(np.array([10.0]), 8, 15)
    traces = [style.points("a", [2], [10], ["B7"], color=style.RED) | {"error_y": bars}]
    layout = {"xaxis": {"tickvals": [2], "ticktext": ["aged"]}, "yaxis": {"range": [0, 20]}}
    figure = style.Figure("T", traces, "state", "life", layout=layout)
    (axes,) = drawn(figure).axes
    assert axes.collections[0].get_segments()[0].tolist() == [[2, 8], [2, 15]]
    assert axes.get_ylim() == (0, 20) and axes.get_xticklabels()[0].get_text() == "aged"
    (row,) = figure_table(figure)[1]
    assert [row[key] for key in ("x label", "y: life", "y low", "y high")] == ["aged", 10, 8, 15]


def test_a_section_is_filled_below_its_level_and_ends_at_its_outline():
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    steps = np.linspace(0, 1, 5)
    heights = np.tile(steps, 5)
    shades = {"colorscale": [[0, "#00f"], [1, "#00f"]], "colorbar": {}, "zmin": 0, "zmax": 1}
    traces = [
        _contours(steps, steps, heights) | shades,
        _fill_below(steps, steps, heights, 0.3, "#f00"),
        _mask(np.array([[0.0, 0], [1, 0], [0, 1]])),
    ]
    axis = {"range": [0, 1], "visible": False}
    figure = style.Figure("T", traces, "Al", "Co", layout={"xaxis": axis, "yaxis": axis})
    (canvas := FigureCanvasAgg(sheet := drawn(figure))).draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1]
    places = sheet.axes[0].transData.transform([[0.15, 0.2], [0.55, 0.2], [0.85, 0.8]]).astype(int)
    assert [pixels[y, x, :3].tolist() for x, y in places] == [[255, 0, 0], [0, 0, 255], [255] * 3]
    header, rows = figure_table(figure)
    assert "x: place on the page" in header and len(rows) == 15


def methods_of(bench):
    workspace = Workspace(bench.folder)
    text = publication.methods_text(workspace, findings(workspace))
    paragraph, _, references = text.partition("\nReferences\n")
    cited = {n for group in re.findall(r"\[([\d, ]+)\]", paragraph) for n in group.split(", ")}
    assert cited == {*re.findall(r"(?m)^\[(\d+)\]", references)}
    return text


def test_the_methods_cite_nothing_that_was_not_used(lab):
    text = methods_of(lab)
    assert "batch 2 were chosen by Bayesian optimisation" in text and "Rasmussen" in text
    assert "bounds or levels" in text
    assert "expected improvement [1]" in text and "[1] Jones" in text and "hypervolume" not in text
    assert "(the kriging believer) [2]" in text and "[2] Ginsbourger" in text and "Geurts" in text
    for absent in ("Hastings", "Murakami", "Borg", "Hollomon", "Kennedy", "ISO", "simulated"):
        assert absent not in text


def test_the_methods_cite_a_seed_and_a_prior_that_the_spec_has_dropped_since(make):
    tail = '[seeding]\nstrategy = "composition"\n[feasibility]\nprior = "literature"'
    bench = make(tail=tail, objectives=HARDNESS)
    bench.step()
    bench.edit('"composition"', '"random"')
    bench.edit('"literature"', '"none"')
    text = methods_of(bench)
    assert "10.1039/d5dd00361j" in text and "arXiv:2504.20354" in text and "Pei, Yin" in text
    assert "at random" not in text and "Gaussian" not in text


def test_the_methods_cite_melts_and_a_fitted_model(make):
    goal = aged_coupons.GOAL.replace('estimate = "none"\n', "")
    bench = make(space=aged_coupons.SPACE, objectives=goal, tail=aged_coupons.PROCESS)
    rng = np.random.default_rng(0)
    coupons = aged_coupons.coupons(rng, [aged_coupons.any_alloy(rng) for _ in range(2)], 4)
    bench.load(csv_of([{"melt": m, **a, **t, "hardness": x} for m, a, t, x in coupons]))
    text = methods_of(bench)
    assert "coupons from 2 melts" in text and "Trans. AIME 162" in text
    assert "10.17632/b6br4yk6r3.1" in text


def test_the_methods_cite_the_tensile_standards_for_a_derived_value(make):
    bench = make(objectives=IN_GPA.replace("hardness", "yield_strength").replace("GPa", "MPa"))
    bench.load("id,formula,yield_strength\nB7,Al10Ni90,\nB8,Al20Ni80,250\n")
    strain = np.linspace(0, 5, 1000)
    stress = np.minimum(2000 * strain, 300 + 20 * strain)
    curve = [{"Strain (%)": x, "Stress (MPa)": y} for x, y in zip(strain, stress, strict=True)]
    bench.campaign.import_file(bench.put("pull.csv", csv_of(curve)), sample="B7")
    text = methods_of(bench)
    assert "1 value of yield_strength (Rp0.2 from the curve)" in text and "] ISO 6892-1" in text


def test_what_was_read_from_a_file_does_not_pass_for_that_file(make, tmp_path):
    bench = make(objectives=HARDNESS)
    bench.step()
    bench.drop(original := "hardness\n4\n5\n6\n", "LF-001-01.txt")
    bench.drop("sample_id,hardness\nLF-001-02,4\n", "wrong.csv")
    bench.campaign.withdraw_file("wrong.csv", reason="of another job")
    bench.campaign.export(tmp_path / "all.eln")
    with ZipFile(tmp_path / "all.eln") as archive:
        files = {one["name"]: one for one in graph_of(archive).values() if one["@type"] == "File"}
        named = [name for name in archive.namelist() if name.endswith("LF-001-01.txt")]
        assert [archive.read(name).decode() for name in named] == [original]
    assert "LF-001-01.txt" in files
    assert files["LF-001-01.txt.values.csv"]["encodingFormat"] == "text/csv"
    assert files["wrong.csv"]["description"] == "A result file, since withdrawn"
