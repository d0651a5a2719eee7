"""How an allele's origins are told and drawn. In `finished`, it arose once in each of two populations."""

import re

import numpy as np
import pyarrow as pa
import pytest
from matplotlib.colors import to_hex
from selenium.webdriver.common.by import By

import tmrca_dask as td
from tests.support.browser import open_report
from tests.support.enlarging import many_ages, rewrite
from tests.support.page import Listing, plots
from tmrca_dask.analyses.allele_age.origin_findings import origin_paragraphs
from tmrca_dask.analyses.drawing import PALETTE
from tmrca_dask.analyses.section import rounded
from tmrca_dask.cli import display
from tmrca_dask.spec.job import load_job

pytestmark = pytest.mark.xdist_group("report")


def told(*origins):
    """Each is its variant, number, populations and flags."""
    times = {"tmrca_generations": 200.0, "tmrca_low_generations": 100.0, "tmrca_high_generations": 400.0}
    names = ("variant", "origin", "populations", "flags")
    rows = [dict(zip(names, row, strict=True)) | times | {"carriers": 30} for row in origins]
    return [" ".join(each) for each in origin_paragraphs(pa.Table.from_pylist(rows).to_batches(2))]


def test_few_variants_have_a_sentence_each():
    age = "a TMRCA of 200 generations (95% interval 100 to 400)"
    assert told(("v", 1, "A,B,C", "")) == [
        f"v has one origin, shared by 3 populations. Together, its 30 carriers have {age}."
    ]
    assert told(("v", 1, "all", "origins_uncertain")) == [
        "v has one origin, or several: the data cannot tell."
    ]
    assert told(("v", 1, "A", ""), ("w", 1, "A,B", ""), ("w", 2, "B", "truncated")) == [
        "v has one origin in A.",
        f"w has 2 origins. Origin 1 has 30 carriers in A, B, and {age}. "
        f"Origin 2 has 30 carriers in B, and {age}, flagged truncated.",
    ]


def test_many_variants_are_counted():
    many_origins = [(name, origin, "A", "") for name in "vw" for origin in range(1, 5)]
    assert told(*many_origins) == ["v has 4 origins.", "w has 4 origins."]
    single = [(name, 1, "A", "") for name in "abcde"]
    assert told(*single) == ["Of the 5 variants whose origins were sought, each has one origin."]
    assert told(*single, ("f", 1, "A", "origins_uncertain"), ("f", 2, "A", "origins_uncertain")) == [
        "Of the 6 variants whose origins were sought, 1 has more than one: f. "
        "For 1, the data cannot tell several origins from one older variant."
    ]


def test_the_terminal_tells_of_origins_in_80_columns(finished, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    display.show_results(load_job(str(finished)))
    lines = capsys.readouterr().out.splitlines()
    assert "1:1000000:G has 2 origins." in lines
    assert any(line.startswith("    skipped: the genomes have no variant") for line in lines)
    assert all(len(line) <= 80 for line in lines if str(finished.parent) not in line)


def test_plot_has_the_stored_haplotypes_beside_their_tree_and_each_origins_share(finished):
    results = td.load(finished)["ages"]
    members, tree = results.table("origin_members"), results.dataset("genealogies")
    genealogy, shares, ages = results.plot("origins", variant="1:1000000:G").axes
    sites = np.count_nonzero(tree.site_position)
    for origin, colour in zip((1, 2), PALETTE, strict=False):
        own = members.origin.to_numpy()[tree.leaf_member.values] == origin
        rows, marks, branches, bars = (
            np.array(lines.get_segments())
            for lines in (*genealogy.collections, *shares.collections)
            if to_hex(lines.get_color()[0]) == colour
        )
        assert len(rows) == own.sum()
        assert np.ptp(marks[..., 0], axis=1).sum() * sites == pytest.approx(
            (tree.haplotype.values[own] == 1).sum()
        )
        assert sorted(branches[branches[:, 0, 0] == 0, 0, 1]) == sorted(rows[:, 0, 1])
        drawn = {shares.get_yticklabels()[int(y)].get_text(): end - start for (start, y), (end, _) in bars}
        counts = members[members.origin == origin].population.value_counts()
        assert sorted(drawn.values()) == pytest.approx(sorted(counts / 100))
        assert ("NORTH" in drawn) == ("NORTH" in counts)
    assert ages.lines[0].get_xdata() == pytest.approx(results.table("origins").tmrca_years)
    with pytest.raises(td.InputError, match="has no origins"):
        results.plot("origins", variant="1:5:G")


def test_an_age_leads_to_its_origins_and_their_plots(finished, browser):
    results = td.load(finished)
    open_report(browser, results.report)
    ages, origins = Listing.of(browser, "ages/ages"), results["ages"].table("origins")
    assert sorted(ages.cells("From origins")[:2]) == ["1", "2"]
    ages.open()
    shown = Listing.linked(browser, "Origins")
    assert shown.cells("TMRCA (years)") == list(map(rounded, origins.tmrca_years))
    drawn = plots(shown.open(1))
    assert set(drawn) == {"The carriers' tree and haplotypes", "Origins by population", "The origins' ages"}
    assert {"Origin 1", "Origin 2"} <= {series["name"] for series in drawn["Origins by population"]}


def test_a_candidate_leads_to_its_origins(copied, chromium):
    job = td.load(copied)["ages"].provenance.job | {"output": copied.parent / "scanned"}
    job["analyses"] = {
        "scan": {"kind": "sweep_scan", "populations": ["NORTH"]},
        "dated": {"kind": "allele_age", "variants": {"from": "scan"}},
    }
    results = td.run(job, workers=0)
    open_report(chromium, results.report)
    candidates = Listing.of(chromium, "scan/candidates")
    variant = candidates.cells("Variant")[0]
    candidates.open()
    assert set(Listing.linked(chromium, "Candidates").cells("Candidate")) == {variant}
    assert Listing.linked(chromium, "Ages").cells("Variant") == [variant]
    origins = Listing.linked(chromium, "Origins")
    assert set(origins.cells("Variant")) == {variant}
    assert "The carriers' tree and haplotypes" in plots(origins.open())


def test_a_mixed_populations_replicates_are_not_to_be_quoted_either(alone, chromium):
    rewrite((folder := alone("ages")) / "ages.parquet", [0, 1], flags=["multiple_origins", ""])
    open_report(chromium, td.load(folder.parent).write_report())
    remarks = Listing.of(chromium, "ages/replicates").cells("Flags")[:4]
    assert [remark.startswith("Do not quote: multiple_origins") for remark in remarks] == [True] * 2 + [
        False
    ] * 2
    assert re.search("1 age must not be quoted", chromium.find_element(By.ID, "findings").text)


def test_any_of_many_variants_has_its_origins_drawn(alone):
    names = many_ages(folder := alone("ages"), 300, ["A", "B"], with_origins=True)
    figure = td.load(folder.parent)["ages"].plot("origins", variant=names[-1])
    assert names[-1] in figure.axes[0].get_title("left")
    assert {label.get_text() for label in figure.axes[1].get_yticklabels()} == {"A", "B"}
