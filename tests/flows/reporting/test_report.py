"""The report, in real Chromium."""

import json
import shutil

import numpy as np
import pytest
from lab_bench import csv_of
from playwright.sync_api import sync_playwright

from alloyloop import Campaign

MARKUP = '</script><img src=x onerror="window.ran=1"><a href="http://127.0.0.1:9">x</a>'
PATHS = "paths => paths.map(p => p.getAttribute('d') + '' + p.getAttribute('transform'))"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the path")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def show(browser):
    """Opens a page; at the end of the test it must have logged no error and fetched nothing."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request", lambda r: r.url.startswith(("file:", "blob:", "data:")) or faults.append(r.url)
    )

    def show(path):
        page.goto(path.as_uri())
        assert page.locator("figure").count() == page.locator("figure .svg-container").count() > 0
        for plot in page.locator("figure .plot").all():
            assert plot.locator(".point, .js-line, .contourlevel path").count()
            assert "NaN" not in "".join(plot.locator("path").evaluate_all(PATHS))
        return page

    yield show
    page.close()
    assert faults == []


@pytest.mark.parametrize(("samples", "objectives"), [(0, 2), (1, 1), (1000, 5)])
def test_the_report_draws_for_any_size_of_campaign(make, show, samples, objectives):
    goals = "".join(
        f'[[objectives]]\nname = "p{n}"\ngoal = "maximize"\n' for n in range(objectives)
    )
    bench, rng = make(tail="[feasibility]", objectives=goals), np.random.default_rng(0)
    rows = [
        dict(zip(("Al", "Co", "Ni"), x, strict=True))
        | {f"p{n}": rng.random() for n in range(objectives)}
        | {"phase": "FCC" if x[0] < 0.6 else "B2"}
        for x in rng.dirichlet([1, 1, 1], samples).tolist()
    ]
    if rows:
        bench.load(csv_of(rows))
    page = show(bench.campaign.report())
    assert f"{samples} measured" in page.locator(".lead").inner_text()
    assert page.locator("#samples tbody tr").count() == samples
    assert (page.locator("h3").first.inner_text().startswith("Parallel")) == (objectives > 3)
    assert "Effect of" not in page.inner_text("main"), "these values are pure noise"


def titles_on_two_screens(page):
    """Checks that the five questions are answered on the first screen, and gives the figures of
    the first two."""
    page.set_viewport_size({"width": 1280, "height": 800})
    answers = page.locator(".answers dd").all()
    assert len(answers) == 5 and all(len(one.inner_text()) > 30 for one in answers)
    box = answers[-1].bounding_box()
    assert box["y"] + box["height"] < 800 and page.locator(".next").bounding_box()["y"] < 200
    assert not page.locator("#history table").is_visible()
    assert not page.locator("figure", has_text="PCA").is_visible()
    figures = [one for one in page.locator("figure").all() if one.is_visible()]
    early = [one for one in figures if one.bounding_box()["y"] < 1300]
    return [one.locator(".plot").get_attribute("aria-label") for one in early]


def test_the_high_entropy_demo_answers_the_five_questions(tmp_path, show):
    campaign = Campaign.demo(tmp_path / "demo", "high-entropy")
    while not campaign.step().finished:
        pass
    page = show(campaign.report())
    front, section, *_ = titles_on_two_screens(page)
    assert front == "Pareto front" and "section through SD-" in section
    assert "phase boundary" in page.locator("figure", has_text="section through").inner_text()
    assert campaign.status()["outlook"] == campaign.insights()["answers"]["go_on"]


def test_htmdec_answers_the_five_questions(tmp_path, data, followed, show):
    followed("tutorials/existing-data.md", data / "htmdec_campaign.xlsx")
    page = show(tmp_path / "htmdec/report.html")
    assert titles_on_two_screens(page)[0] == "Pareto front"
    assert "yield_strength: +1 at% V gives +" in page.locator(".answers").inner_text()
    assert page.locator("figure").first.locator(".errorbar").count() == 16
    legend = (
        page.locator("figure", has_text="each route").locator(".legendtext").all_text_contents()
    )
    assert [name.partition(",")[0] for name in legend] == ["Forged", "Cold Rolled", "Forged"]


def test_a_campaign_by_weight_answers_the_five_questions(tmp_path, followed, show):
    followed("tutorials/superalloy.md")
    campaign, rng = Campaign.open(tmp_path / "superalloy"), np.random.default_rng(0)
    for _ in range(6):
        batch = campaign.ask()
        strength = 560 + 45 * batch["Al_wt%"] + 30 * batch["Ti_wt%"] + 25 * batch["Ta_wt%"]
        campaign.tell(batch[["sample_id"]].assign(yield_strength=strength + rng.normal(0, 5, 4)))
    campaign.step()
    page = show(campaign.report())
    front, section, *_ = titles_on_two_screens(page)
    assert front == "Results by batch" and "–Ni section" in section
    assert "+1 wt% Al gives +" in page.locator(".answers").inner_text()


def test_hover_sorting_saving_and_markup(bench, show):
    bench.answer(1)
    bench.answer(2)
    bench.load(
        csv_of([{"id": MARKUP, "formula": "Al3Ni", "hardness": 10, "density": 1, "notes": MARKUP}])
    )
    page = show(bench.campaign.report())
    best = page.locator("figure").first.locator(".scatterlayer .point").last
    best.scroll_into_view_if_needed()
    best.hover(force=True)
    hover = page.locator(".hovertext").text_content()
    assert (
        "Al75Ni25" in hover and MARKUP in hover and page.locator("td", has_text=MARKUP).count() >= 2
    )
    assert page.locator("img, figure a").count() == 0 and page.evaluate("window.ran") is None
    page.locator("#samples summary").click()
    table = page.locator("#samples")
    column = table.locator("th").all_inner_texts().index("hardness") + 1
    table.get_by_role("button", name="hardness").click()
    cells = table.locator(f"td:nth-child({column})").all_inner_texts()
    assert cells[:9] == sorted(cells[:9], key=float) and cells[8:] == ["10", "", "", "", ""]
    with page.expect_download() as saving:
        page.locator(".save").first.click()
    assert saving.value.path().read_text().startswith("<svg")


def test_the_pages_of_studies_draw(make, show, tmp_path):
    campaign = make("max_batches = 2", '[lab]\nkind = "simulated"').campaign
    campaign.backtest(repeats=2, policies=["auto", "random"], workers=1, output=tmp_path)
    assert "Pairwise dominance" in show(tmp_path / "backtest.html").inner_text("main")
    campaign.compare_seeds(repeats=3, workers=1, output=tmp_path)
    assert "Hypervolume: CDF" in show(tmp_path / "seeds.html").inner_text("main")


def test_print_keeps_flags_and_wide_tables_on_the_page(make, show):
    goals = "".join(
        f'[[objectives]]\nname = "a_property_with_a_long_name_{n}"\ngoal = "maximize"\n'
        for n in range(8)
    )
    bench = make(objectives=goals)
    bench.load(
        "Al,Co,Ni,measured_Al,measured_Co,measured_Ni,"
        + ",".join(f"a_property_with_a_long_name_{n}" for n in range(8))
        + "\n10,20,70,20,20,60,1,2,3,4,5,6,7,8\n"
    )
    page = show(bench.campaign.report())
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, within its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.querySelector('details li').checkVisibility()")
    assert page.evaluate("document.documentElement.scrollWidth") == 700


SIMULATED = '[lab]\nkind = "simulated"\n'
STRENGTH = '[[objectives]]\nname = "strength"\ngoal = "maximize"\n'
LIGHT = '[[objectives]]\nname = "density"\ngoal = "minimize"\ncomputed = "density"\n'
ROUTES = """[[process]]\nname = "route"\nlevels = ["cast", "aged"]
[[process]]\nname = "ageing"\nrange = [500, 800]\nonly_if = { route = ["aged"] }\n"""
KINDS = {
    "target": {
        "objectives": '[[objectives]]\nname = "modulus"\ngoal = "target"\ntarget = [150, 160]'
    },
    "computed and limit": {
        "objectives": f'{STRENGTH}{LIGHT}[[limits]]\nname = "elongation"\nmin = 20'
    },
    "limit never met": {"objectives": f'{STRENGTH}[[limits]]\nname = "elongation"\nmin = 900'},
    "phase alone": {"objectives": f'{LIGHT}[feasibility]\nphases = ["FCC"]'},
    "binary": {"objectives": STRENGTH, "space": 'elements = ["Al", "Ni"]\nstep = 2'},
    "used up": {"objectives": STRENGTH, "space": 'elements = ["Al", "Ni"]\nstep = 10'},
    "routes": {"objectives": STRENGTH + ROUTES},
    "tests": {
        "objectives": f'{STRENGTH}[[properties]]\nname = "hardness"\n'
        '[[tests]]\nname = "tension"\nmeasures = ["strength"]\nper_batch = 2\ndelay = 1'
    },
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_campaign_has_a_report_at_every_stage(make, show, kind):
    bench = make("max_batches = 3", SIMULATED, batch_size=6, **KINDS[kind])
    campaign = bench.campaign
    for _ in range(6):
        finished = campaign.step().finished
        found = campaign.insights()
        assert all(found["answers"].values()) and json.dumps(found, allow_nan=False)
        path = campaign.report()
        if finished:
            break
    assert "nan" not in show(path).inner_text("main").lower().split()
