"""The page in a browser. Tests that take `browser` run in Chromium and in Firefox."""

import base64
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from typer.testing import CliRunner

import tmrca_dask as td
from tests.support.browser import open_report, wait_for
from tests.support.enlarging import many_ages, many_loci
from tests.support.page import Listing, plots, press
from tmrca_dask.analyses.section import rounded
from tmrca_dask.cli import app
from tmrca_dask.report import tables

pytestmark = pytest.mark.xdist_group("report")
AWKWARD = "_$\\x$<i>&amp"


def test_it_shows_every_figure_and_table_and_needs_no_other_file(finished, chromium):
    results = td.load(finished)
    open_report(chromium, results.report)
    assert not chromium.find_elements(By.CLASS_NAME, "alert")
    widths = chromium.execute_script("return [...document.images].map((image) => image.naturalWidth)")
    assert len(widths) == sum(len(analysis.figures) for analysis in results.values()) >= 12
    assert min(widths) > 500
    listed = chromium.find_elements(By.CSS_SELECTOR, "[data-table]")
    assert {listing.get_attribute("data-table") for listing in listed} == {
        f"{name}/{table}" for name, own in results.items() for table in own.tables if len(own.table(table))
    }
    for listing in filter(lambda listing: listing.is_displayed(), listed):
        press(Listing(listing).open(), "Close")
    assert chromium.get_log("browser") == []
    assert chromium.execute_script("return performance.getEntriesByType('resource').length") == 0
    licences = chromium.find_element(By.CLASS_NAME, "licences").get_attribute("textContent")
    assert "Apache License" in licences
    assert "SpryMedia" in licences


def test_it_opens_with_the_findings(finished, chromium):
    results = td.load(finished)
    open_report(chromium, results.report)
    findings = chromium.find_element(By.CSS_SELECTOR, "main > :first-child").text
    best = results["scan"].table("candidates").sort_values("score").iloc[-1]
    assert f"{best.variant} in {best.population}" in findings
    assert findings.count("too narrow, as it takes the carriers") == 1
    for row in results["ages"].table("ages", status="done").itertuples():
        ends = f"{rounded(row.tmrca_low_years)} to {rounded(row.tmrca_high_years)}"
        assert f"{rounded(row.tmrca_years)} years (95% interval {ends})" in findings


def test_the_table_has_the_stored_ages_and_the_reasons(finished, chromium):
    results = td.load(finished)
    open_report(chromium, results.report)
    ages, shown = results["ages"].table("ages"), Listing.of(chromium, "ages/ages")
    assert shown.cells("Population") == list(ages.population)
    assert shown.cells("TMRCA (years)") == list(map(rounded, ages.tmrca_years))
    assert shown.cells("Flags")[2:] == [f"Skipped: {reason}" for reason in ages.reason[2:]]


def test_tables_sort_search_filter_and_turn_pages(finished, browser):
    results = td.load(finished)
    open_report(browser, results.report)
    loci, shown = results["loci"].table("loci"), Listing.of(browser, "loci/loci")
    shown.sort("Start")
    shown.sort("Start")
    starts = sorted(loci.start, reverse=True)
    assert shown.numbers("Start") == starts[:15]
    press(shown.element, "2")
    assert shown.numbers("Start") == starts[15:30]
    shown.type("Search", "south_00051")
    assert set(shown.cells("Group")) == {"SOUTH_00051"}
    assert shown.count.startswith(f"1 to 15 of {len(loci) // 2} rows")

    shown.type("Search", "chr1:500,000-900000")
    shown.choose("group", "NORTH_00001")
    shown.choose("Column of the range", "Differences")
    shown.type("from", "2")
    shown.type("to", "3")
    wanted = loci.query("group == 'NORTH_00001' and end >= 5e5 and start <= 9e5 and 2 <= differences <= 3")
    assert shown.numbers("Start") == sorted(wanted.start, reverse=True)[:15] != []
    assert re.search(rf"\b{len(wanted)} rows, filtered from .* Differences ≥ 2", shown.count)


def test_rows_are_filtered_by_flag(alone, chromium):
    flags = ["", "truncated", "truncated,not_converged", "few_carriers"]
    many_ages(folder := alone("ages"), 1, list("ABCD"), flags=flags)
    open_report(chromium, td.load(folder.parent).write_report())
    shown = Listing.of(chromium, "ages/ages")
    for choice, populations in {
        "Can be quoted": "ABD",
        "Do not quote": "C",
        "With truncated": "BC",
        "Without truncated": "AD",
    }.items():
        shown.choose("flag", choice)
        assert sorted(shown.cells("Population")) == list(populations)


def test_a_row_opens_its_own_evidence(finished, browser):
    results = td.load(finished)
    open_report(browser, results.report)
    ages = results["atlas"].table("ages")
    tracts, shown = results["atlas"].dataset("tracts"), Listing.of(browser, "atlas/ages")
    for row in ages.index[ages.status == "done"]:
        listed = list(zip(shown.cells("Variant"), shown.cells("Population"), strict=True))
        dialog = shown.open(listed.index((ages.variant[row], ages.population[row])))
        assert rounded(ages.tmrca_years[row]) in dialog.text
        start = int(tracts.tract_start[row])
        own = tracts.isel(tract=slice(start, start + int(tracts.tract_count[row])))
        lengths = sorted((own.right_position - own.left_position).values / 1e3, reverse=True)
        ends = np.array(plots(dialog)["The carriers' haplotypes"][0]["data"], float)[:, 0].reshape(-1, 3)
        assert ends[:, 1] - ends[:, 0] == pytest.approx(lengths, abs=1)
        press(dialog, "Close")
        assert not dialog.is_displayed()


def test_every_row_of_a_study_has_its_plots(alone, chromium):
    many_ages(folder := alone("atlas"), 1, [f"P{number}" for number in range(26)])
    open_report(chromium, td.load(folder.parent).write_report())
    assert len(plots(Listing.of(chromium, "atlas/ages").open(25))) == 3


def test_a_candidate_shows_its_sites_interval_and_leads_to_its_age(finished, browser):
    results = td.load(finished)
    open_report(browser, results.report)
    shown = Listing.of(browser, "scan/candidates")
    variant, population = shown.cells("Variant")[0], shown.cells("Population")[0]
    (row,) = results["scan"].table("candidates", variant=variant, population=population).itertuples()
    assert shown.cells("Site, 95% interval")[0] == f"{row.site_low:,} to {row.site_high:,}"
    dialog = shown.open()
    ((low, high),) = plots(dialog)["The sites round it"][-1]["band"]
    assert (low["xAxis"], high["xAxis"]) == pytest.approx((row.site_low / 1e6, row.site_high / 1e6))
    age = Listing.linked(browser, "Ages")
    assert (age.cells("Variant"), age.cells("Population")) == ([variant], [population])
    assert "Posterior distribution" in plots(age.open())
    assert Listing.linked(browser, "Candidates").cells("Variant") == [variant]
    press(dialog, "Back")
    wait_for(browser, "dialog [aria-label='The sites round it']")


def test_a_contig_zooms_and_a_point_opens_its_row(finished, browser):
    results = td.load(finished)
    open_report(browser, results.report)
    block = browser.find_element(By.CSS_SELECTOR, "[data-track^='loci/']")
    browser.execute_script("arguments[0].scrollIntoView()", block)
    plot, region = wait_for(browser, "[data-track^='loci/'] canvas"), Listing(block).control("Region")
    region.send_keys(Keys.CONTROL, "a")
    region.send_keys("1:500,000-590,000", Keys.ENTER)
    press(block, "Zoom in")
    assert region.get_attribute("value") == "1:530,000-560,000"
    locus = results["loci"].table("loci", group="NORTH_00001").query("start >= 540_000").iloc[0]
    script = """const plot = arguments[0].closest(".plot");
        const [x, y] = echarts.getInstanceByDom(plot).convertToPixel("grid", arguments[1]);
        return [x - plot.clientWidth / 2, y - plot.clientHeight / 2].map(Math.round);"""
    offset = browser.execute_script(script, plot, [(locus.start + locus.end) / 2e6, locus.tmrca_years])
    ActionChains(browser).move_to_element_with_offset(plot, *offset).click().perform()
    assert f"NORTH_00001 · contig 1 · start {locus.start:,}" in wait_for(browser, "dialog h2").text

    track = wait_for(browser, "dialog [data-ready] .track")
    Listing(track).control("Region").send_keys(Keys.CONTROL, "a")
    Listing(track).control("Region").send_keys("1:530,000-560,000", Keys.ENTER)
    script = """const plot = arguments[0].querySelector(".plot");
        const chart = echarts.getInstanceByDom(plot);
        chart.getZr().refreshImmediately();
        const x = Math.round(chart.convertToPixel({ xAxisIndex: 0 }, arguments[1]));
        const { data } = plot.querySelector("canvas").getContext("2d").getImageData(x - 2, 50, 4, 100);
        return data.filter((alpha, index) => index % 4 === 3 && alpha).length;"""
    inked = browser.execute_script(script, track, (locus.start + locus.end) / 2e6)
    assert inked >= 100, "the row's line is not at its position"


def test_names_stay_text_in_the_page_and_in_figures(finished, chromium):
    report = Path(td.load(finished).report)
    open_report(chromium, report)
    shown = Listing.of(chromium, "ages/ages")
    shown.choose("population", AWKWARD)
    assert set(shown.cells("Population")) == {AWKWARD}
    assert AWKWARD in shown.count
    assert AWKWARD in shown.open().find_element(By.TAG_NAME, "h2").text
    assert not chromium.find_elements(By.TAG_NAME, "i")
    first = re.search(r"<img [^>]*base64,([^\"]+)", report.read_text("utf-8"))[1]
    assert AWKWARD in ElementTree.fromstring(base64.b64decode(first)).itertext()


def test_100_000_ages_fit_and_any_of_them_can_be_found_and_drawn(alone, chromium):
    names = many_ages(folder := alone("ages"), 100_000, [AWKWARD + "'s"])
    report = Path(td.load(folder.parent).write_report())
    assert report.stat().st_size < 10_000_000
    open_report(chromium, report)
    assert not chromium.find_elements(By.CLASS_NAME, "alert")
    shown = Listing.of(chromium, "ages/ages")
    assert shown.count == "1 to 15 of 100,000 rows"
    shown.type("Search", names[-1])
    assert shown.cells("Variant") == [names[-1]]
    dialog = shown.open()
    assert "too large for this row's plots" in dialog.text
    program, *arguments = shlex.split(dialog.find_element(By.CLASS_NAME, "command").text)
    assert program == "tmrca"
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert (folder.parent / "figures/ages-ages-row-99999.pdf").read_bytes().startswith(b"%PDF")


def test_both_extremes_of_every_group_can_be_reached(alone, chromium, monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROWS", 1_200)
    loci = many_loci(folder := alone("loci"), groups=6, loci=2_000)
    open_report(chromium, td.load(folder.parent).write_report())
    shown = Listing.of(chromium, "loci/loci")
    assert "1,200 of the 12,000 rows: the 100 lowest and the 100 highest of each group" in shown.element.text
    for extremes in (np.sort, lambda times: np.sort(times)[::-1]):
        shown.sort("TMRCA (years)")
        for group, own in loci.groupby("group"):
            shown.choose("group", group)
            assert shown.cells("TMRCA (years)") == list(map(rounded, extremes(own.tmrca_years)[:15]))
