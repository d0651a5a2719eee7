import base64
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from selenium.webdriver.common.by import By

import tmrca_dask as td
from tests.support.browser import open_report
from tmrca_dask.analyses.allele_age.charts import AgeCharts
from tmrca_dask.analyses.section import Listing
from tmrca_dask.report import listings, page
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.stored import open_results

pytestmark = pytest.mark.xdist_group("report")
AWKWARD = "_$\\x$<i>&amp"


def cells(listing, heading):
    """The column as the browser shows it."""
    script = """
        const [listing, heading] = arguments;
        const column = [...listing.querySelectorAll("th")].findIndex((th) => th.textContent === heading);
        return [...listing.querySelectorAll("tbody tr")].map((row) => row.cells[column].textContent);"""
    return listing.parent.execute_script(script, listing, heading)


def numbers(listing, heading):
    return [float(cell.replace(",", "")) for cell in cells(listing, heading)]


def click(listing, text):
    listing.find_element(By.XPATH, f".//button[.='{text}']").click()


def titled(browser, title):
    return browser.find_element(By.XPATH, f"//div[@class='listing'][h3='{title}']")


def test_it_shows_every_figure_and_needs_no_other_file(finished, browser):
    results = td.load(finished)
    open_report(browser, results.report)
    assert browser.get_log("browser") == []
    assert not browser.find_elements(By.CLASS_NAME, "alert")
    widths = browser.execute_script("return [...document.images].map((image) => image.naturalWidth)")
    assert len(widths) == sum(len(analysis.figures) for analysis in results.values()) >= 12
    assert min(widths) > 500
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    text = browser.find_element(By.TAG_NAME, "main").text
    for expected in (
        "Smith et al. (2018)",
        "King and Wakeley 2016",
        "10⁻⁸ mutations",
        "100 matched in samples.tsv",
    ):
        assert expected in text


def test_the_table_has_the_stored_ages_and_the_reasons(finished, browser):
    results = td.load(finished)
    open_report(browser, results.report)
    dated, skipped = (results["ages"].table("ages", status=status) for status in ("done", "skipped"))
    assert cells(titled(browser, "Ages"), "Population") == list(dated.population)
    assert numbers(titled(browser, "Ages"), "TMRCA (years)") == pytest.approx(
        list(dated.tmrca_years), rel=0.005
    )
    assert cells(titled(browser, "Not dated"), "Reason") == list(skipped.reason)


def test_tables_sort_search_and_turn_pages(finished, browser):
    results = td.load(finished)
    open_report(browser, results.report)
    loci, shown = results["loci"].table("loci"), titled(browser, "Loci")
    click(shown, "Start")
    click(shown, "Start")
    starts = sorted(loci.start, reverse=True)
    assert numbers(shown, "Start") == starts[:12]
    click(shown, "Next")
    assert numbers(shown, "Start") == starts[12:24]
    for _ in ("ascending", "descending"):
        click(shown, "Robbins")
        assert loci.robbins_generations.isna().any()
        assert "" not in cells(shown, "Robbins")
    shown.find_element(By.TAG_NAME, "input").send_keys("south_00051")
    assert set(cells(shown, "Group")) == {"SOUTH_00051"}
    assert shown.find_element(By.TAG_NAME, "output").text == f"1 to 12 of {len(loci) // 2}"


def test_names_stay_text_in_the_page_and_in_figures(finished, browser):
    report = Path(td.load(finished).report)
    open_report(browser, report)
    shown = titled(browser, "Ages")
    assert AWKWARD in cells(shown, "Population")
    click(shown, "Population")
    assert AWKWARD in cells(shown, "Population")
    assert not browser.find_elements(By.TAG_NAME, "i")
    first = re.search(r"base64,([^\"]+)", report.read_text("utf-8"))[1]
    assert AWKWARD in ElementTree.fromstring(base64.b64decode(first)).itertext()


def test_100_000_ages_fit_and_can_all_be_searched(copied, browser):
    folder, count, random = copied.parent / "results/ages", 100_000, np.random.default_rng(0)
    table = pq.read_table(folder / "ages.parquet").take(np.zeros(count, int))
    factors = random.lognormal(0, 0.7, count)
    for index, field in enumerate(table.schema):
        if field.type == pa.float64() and field.name != "effective_size":
            values = table[index].to_numpy() * factors * random.uniform(0.8, 1.2, count)
            table = table.set_column(index, field, pa.array(values))
    names = [
        f"{random.integers(1, 23)}:{position}:G" for position in random.choice(10**8, count, replace=False)
    ]
    pq.write_table(table.set_column(0, table.schema[0], pa.array(names)), folder / "ages.parquet")
    draws = zarr.open_group(folder / "draws.zarr", use_consolidated=False)
    for name in ("tmrca_generations", "replicate_row_start", "replicate_row_count"):
        first = draws[name][0]
        attributes = dict(draws[name].attrs)
        draws.create_array(
            name, data=np.repeat([first], count, axis=0), attributes=attributes, overwrite=True
        )
    zarr.consolidate_metadata(folder / "draws.zarr")

    report = Path(td.load(copied.parent / "results").write_report())
    assert report.stat().st_size < 10_000_000
    open_report(browser, report)
    assert not browser.find_elements(By.CLASS_NAME, "alert")
    shown = titled(browser, "Ages")
    shown.find_element(By.TAG_NAME, "input").send_keys(names[-1])
    assert cells(shown, "Variant") == [names[-1]]


def test_long_tables_are_cut_to_the_room_that_short_ones_leave():
    values = np.random.default_rng(0).random(20_000)
    short, long = (listings.PackedListing.of(Listing("", "", {"x": values[:rows]})) for rows in (500, None))
    listings.fit([long, short], 20_000)
    assert (short.rows, long.total_rows) == (500, 20_000)
    assert 18_000 < len(short.data) + len(long.data) <= 20_000


def test_a_cut_table_says_so(finished, tmp_path, monkeypatch):
    shutil.copytree(finished.parent / "results/loci", tmp_path / "loci")
    monkeypatch.setattr(page, "LIMIT_BYTES", 0)
    assert "Only the first 12 of" in Path(td.load(tmp_path).write_report()).read_text("utf-8")


def test_cells_keep_whole_numbers_and_round_estimates():
    columns = {
        "position": np.array([136608646, np.nan]),
        "age": np.array([7240.3, 0.012345]),
        "nothing": np.array([np.nan, np.nan]),
        "reason": np.array(["s3://user:secret@bucket/a", ""], object),
    }
    packed = listings.PackedListing.of(Listing("", "", columns))
    assert packed.first_page == [("136,608,646", "7,240", "s3://***@bucket/a"), ("", "0.0123", "")]


def test_chosen_rows_come_from_the_right_row_groups(finished, copied):
    paths = OutputPaths(str(copied.parent / "results"))
    whole = pq.read_table(finished.parent / "results/loci/loci.parquet")
    pq.write_table(whole, paths.table("ages", "loci"), row_group_size=50)
    rows, names = np.array([0, 49, 50, 333, len(whole) - 1]), ["start", "group"]
    found = open_results(paths, "ages").columns("loci", names, rows)
    assert {name: list(found[name]) for name in names} == whole.select(names).take(rows).to_pydict()


def test_a_faulty_figure_costs_only_itself(copied, monkeypatch, caplog):
    monkeypatch.setattr(AgeCharts, "traces", lambda *_: 1 / 0)
    results = td.run(copied, workers=0)
    text = Path(results.report).read_text("utf-8")
    assert results.complete
    assert text.count("ZeroDivisionError") == 1
    assert text.count("<figure>") == len(results["ages"].figures) - 1
    assert "could not be drawn" in caplog.text


def test_a_faulty_page_costs_no_result_and_leaves_no_stale_report(copied, monkeypatch, caplog):
    monkeypatch.setattr(page, "_template", lambda: 1 / 0)
    results = td.run(copied, workers=0)
    assert results.complete
    assert not Path(results.report).exists()
    assert "`tmrca report` tries again" in caplog.text


def test_analyses_with_nothing_to_draw(copied):
    job = td.load(copied)["ages"].provenance.job
    job["output"] = str(copied.parent / "empty")
    del job["generation_years"]
    job["analyses"] = {
        "absent": {"kind": "allele_age", "variants": ["1:5:G"]},
        "few": {"kind": "locus_tmrca", "individuals": ["NORTH_00001"]},
        "scan": {"kind": "sweep_scan", "populations": ["NORTH"], "min_score": 1000},
        "none": {"kind": "allele_age", "variants": {"from": "scan"}},
    }
    text = Path(td.run(job, workers=0).report).read_text("utf-8")
    assert "could not be drawn" not in text
    assert "Too few loci" in text
    assert "the genomes have no variant at 1:5" in text
