"""The report, in real Chromium."""

import shutil

import numpy as np
import pytest
from lab_bench import csv_of
from playwright.sync_api import sync_playwright

MARKUP = '</script><img src=x onerror="window.ran=1"><a href="http://127.0.0.1:9">x</a>'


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
    assert page.locator("h2:text('All samples') + div tbody tr").count() == samples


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
    table = page.locator("h2:text('All samples') + div")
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
