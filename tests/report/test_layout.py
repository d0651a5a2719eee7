"""On paper, on a phone and in a narrow terminal, nothing is cut off or broken."""

import re
import shutil
import subprocess

import pytest
from selenium.webdriver.common.by import By

import tmrca_dask as td
from tests.support.browser import open_report, phone, printed
from tests.support.enlarging import many_ages
from tests.support.page import Listing
from tmrca_dask.analyses.section import rounded
from tmrca_dask.cli import display

pytestmark = pytest.mark.xdist_group("report")
FLAGS = "truncated,rare_variants_missing,clocks_disagree,not_converged"
OVERFLOWING = """
    const all = [...document.querySelectorAll(arguments[0])].filter((it) => it.checkVisibility());
    return all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.textContent);"""


@pytest.fixture(scope="module")
def study(finished, tmp_path_factory):
    """One allele in 99 populations, which is more than the screen lists at once."""
    folder = shutil.copytree(finished.parent / "results/ages", tmp_path_factory.mktemp("study") / "ages")
    many_ages(
        folder,
        1,
        [f"POP{number:02}" for number in range(99)],
        with_origins=True,
        flags=[FLAGS, "truncated", ""] * 33,
    )
    results = td.load(folder.parent)
    results.write_report()
    return results


@pytest.mark.parametrize("paper", ["A4", "LETTER"])
def test_print_has_every_row_column_and_input(study, browser, paper, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    open_report(browser, study.report)
    (tmp_path / "page.pdf").write_bytes(printed(browser, paper))
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True)
    for row in study["ages"].table("ages").itertuples():
        verdict = "Do not quote" if row.flags == FLAGS else row.flags
        assert re.search(rf"{row.variant} +{row.population} .* {rounded(row.tmrca_years)} .*{verdict}", text)
    assert text.count("rare_variants_missing") >= 33
    job = study["ages"].provenance.job
    for path in (*job["genomes"], job["samples"], *job["recombination"]["map"]):
        assert path in re.sub(r"\s", "", text)
    assert re.search(r"mutation_rate +1e-08", text)
    assert re.search(r"replicates +2", text)
    assert len(Listing.of(browser, "ages/ages").cells("Variant")) == 15


@pytest.mark.parametrize("width", [320, 768])
def test_nothing_scrolls_sideways_on_a_small_screen(finished, chromium, width):
    with phone(chromium, width):
        open_report(chromium, td.load(finished).report)
        chromium.execute_script("for (const it of document.querySelectorAll('details')) it.open = true")
        assert chromium.execute_script("return document.documentElement.scrollWidth") <= width
        assert chromium.execute_script(OVERFLOWING, ".rows, td, dd, pre") == []
        dialog = Listing.of(chromium, "scan/candidates").open()
        assert dialog.find_element(By.TAG_NAME, "canvas").size["width"] > min(0.8 * width, 320)
        assert chromium.execute_script(OVERFLOWING, "dialog, dialog :is(.rows, td, dd, pre)") == []


def test_80_columns_break_no_word(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    header = ["variant", "population", "frequency", "TMRCA, years (95%)", "selection", "flags"]
    row = ["chr2:136608646:A", "CEU", "0.737", "unsound: 16,300 (9,820 to 179,000)", "0.0204"]
    row.append(FLAGS.replace(",", ", "))
    display.show_table(header, [row])
    display.show_statements("Inputs", {"Flags": f"{row[-1]}, {row[-1]}"})
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert set(" ".join(row).split()) <= {word.removesuffix(";") for word in " ".join(lines).split()}


def test_a_log_keeps_each_row_on_one_line(monkeypatch, capsys):
    monkeypatch.delenv("COLUMNS", raising=False)
    display.show_table(["variant", "flags"], [["1:5:G", "truncated, " * 20]])
    assert len(capsys.readouterr().out.splitlines()) == 3
