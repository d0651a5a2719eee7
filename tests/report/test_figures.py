"""The figures and the words round them, as Chromium shows them."""

import itertools
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
from selenium.webdriver.common.by import By

import tmrca_dask as td
from tests.support.browser import open_report
from tests.support.enlarging import many_ages, rewrite
from tests.support.page import in_figure
from tmrca_dask.analyses.drawing import INK

pytestmark = pytest.mark.xdist_group("report")
TEXTS = (
    """return [...svg.querySelectorAll("text")].map((it) => [it.textContent, it.getBoundingClientRect()]);"""
)


def overprinted(texts):
    """A line's box is a little taller than its letters."""

    def overlap(one, other, start, end):
        return min(one[end], other[end]) - max(one[start], other[start])

    return [
        (first, second)
        for (first, one), (second, other) in itertools.combinations(texts, 2)
        if overlap(one, other, "left", "right") > 0 and overlap(one, other, "top", "bottom") > 3
    ]


def figure(browser, name):
    return browser.find_element(By.CSS_SELECTOR, f"img[data-file='{name}.svg']")


def test_no_figure_has_words_on_top_of_each_other(finished, chromium):
    open_report(chromium, td.load(finished).report)
    for image in chromium.find_elements(By.CSS_SELECTOR, "figure img"):
        texts = in_figure(chromium, image, TEXTS)
        assert len(texts) > 3
        assert overprinted(texts) == [], image.get_attribute("data-file")


def test_the_ages_of_close_candidates_can_all_be_read(alone, chromium):
    scan, atlas = alone("scan"), alone("atlas")
    ages = 111_000.0 + 1_000 * np.arange(6)
    names = many_ages(atlas, 6, ["NORTH"], tmrca_years=ages, flags=[""] * 6)
    place = {"variant": names, "population": ["NORTH"] * 6, "position": 1_000_000 + 8_000 * np.arange(6)}
    rewrite(scan / "candidates.parquet", np.zeros(6, int), **place)
    open_report(chromium, td.load(scan.parent).write_report())
    texts = in_figure(chromium, figure(chromium, "scan-scores"), TEXTS)
    assert {f"{age:,.0f}" for age in ages} <= {text for text, _ in texts}
    assert overprinted(texts) == []


def test_the_mean_line_stops_at_every_gap(alone, chromium):
    path = alone("loci") / "loci.parquet"
    starts = pq.read_table(path)["start"].to_numpy()
    missing_loci = {500_000: 4, 1_000_000: 12, 1_500_000: 60}
    moved = starts + sum((starts >= place) * count * 5_000 for place, count in missing_loci.items())
    rewrite(path, np.arange(starts.size), start=moved, end=moved + 2_000)
    open_report(chromium, td.load(path.parents[1]).write_report())
    script = f"""return [...svg.querySelectorAll("path[clip-path][style*='stroke: {INK}']")]
        .map((line) => line.getAttribute("d"));"""
    lines = in_figure(chromium, figure(chromium, "loci-genome"), script)
    assert [line.count("M") for line in lines] == [len(missing_loci) + 1] * 2


def test_methods_and_captions_have_only_what_ran(finished, chromium):
    results = td.load(finished)
    open_report(chromium, results.report)
    script = """return [...document.querySelectorAll("section[id^=analysis]")].map((section) =>
        [...section.querySelectorAll(".methods, .references, figcaption")]
            .map((it) => it.innerText).join(" "));"""
    ages, loci, _, published = chromium.execute_script(script)
    assert "mask marked" not in ages + loci
    for used in ("neural network", "2 replicates", "origins", "does not rest on it", "Marjoram P"):
        assert used in ages
    for unused in ("R-hat", "prior on", "unphased", "Finished sweeps", "candidates", "Stephens M (2003)"):
        assert unused not in ages
    for unused in ("pooled", "first replicate", "calibrated", "oefficient", "network", "origins", "doubt"):
        assert unused not in published
    assert "R-hat" in published
    assert "candidates of a scan" in published
    carriers = results["atlas"].table("replicates", status="done").carriers
    assert re.search(rf"Each fit used {carriers.min():.0f}\b", published)
