"""What the page holds and says, without a browser."""

import base64
import gzip
import html
import itertools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from typer.testing import CliRunner

import tmrca_dask as td
from tests.support.enlarging import many_ages, many_loci, rewrite
from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.allele_age.charts import AgeCharts
from tmrca_dask.cli import app
from tmrca_dask.report import evidence, page, selection
from tmrca_dask.report.fields import FieldCells
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.stored import open_results

pytestmark = pytest.mark.xdist_group("report")


def written(output):
    return Path(td.load(output).write_report()).read_text("utf-8")


def words(text):
    """What a reader sees."""
    return " ".join(
        html.unescape(re.sub(r"<[^>]*>", " ", text.split("<main>")[1].split("</main>")[0])).split()
    )


def unpacked(text, name):
    packed = re.search(f'packed="{name}">([^<]*)', text)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)).partition(b"\n")[0])


def test_a_table_that_no_analysis_declares_is_shown_and_linked(alone):
    folder = alone("ages")
    columns = {"variant": ["1:1000000:G"], "population": ["NORTH"], "split_generations": [100.0]}
    columns |= {"split_low_generations": [10.0], "split_high_generations": [1000.0], "shared": [True]}
    pq.write_table(pa.table(columns, metadata={"format_version": "1"}), folder / "novel.parquet")
    record = json.loads((folder / "provenance.json").read_text())
    (folder / "provenance.json").write_text(
        json.dumps(record | {"files": [*record["files"], "novel.parquet"]})
    )
    text = written(folder.parent)
    assert "Split (years) Shared 1:1000000:G NORTH 2,900 (290 to 29,000) yes" in words(text)
    links = {link["table"]: link["on"] for link in unpacked(text, "atlas")["tables"][0]["links"]}
    assert links["ages/novel"] == {"variant": "variant", "population": "population"}


def test_intervals_in_years_are_the_stored_ones(alone):
    """With an uncertain generation time, they are wider than those in generations."""
    rewrite((folder := alone("ages")) / "ages.parquet", [0], tmrca_high_years=[987_000.0])
    assert words(written(folder.parent)).count("to 987,000") == 2


def test_an_old_result_that_is_not_a_sweep_is_still_not_to_be_quoted(alone):
    rewrite(path := alone("ages") / "ages.parquet", [0], flags=["not_a_sweep"])
    table = pq.read_table(path)
    pq.write_table(table.select([name for name in table.schema.names if name != "sweep_probability"]), path)
    text = words(written(path.parents[1]))
    assert "has no age that can be quoted" in text
    assert "Do not quote: not_a_sweep" in text


def test_results_that_are_out_of_date_say_so_first(alone):
    output = alone("ages").parent
    page.publish(OutputPaths(str(output)), ["ages"], {"ages": "The map has changed."})
    assert "The map has changed." in words((output / "report.html").read_text("utf-8"))[:80]


def test_an_edited_job_makes_its_page_say_so(copied):
    copied.write_text(copied.read_text().replace("mutation_rate: 1.0e-08", "mutation_rate: 2.0e-08"))
    assert CliRunner().invoke(app, ["report", str(copied)], catch_exceptions=False).exit_code == 0
    text = words((copied.parent / "results/report.html").read_text("utf-8"))
    assert "of an earlier form of the job" in text[:100]
    assert "We assumed 1 \N{MULTIPLICATION SIGN} 10⁻⁸" in text


def test_the_page_says_how_the_genomes_were_read(finished):
    text = words(Path(td.load(finished).report).read_text("utf-8"))
    assert "Read as variants only; diploid; phased" in text
    assert "phased false" not in text


def test_every_row_of_an_unphased_region_has_its_posterior_and_nothing_that_needs_phase(copied):
    job, source = td.load(copied)["ages"].provenance.job, copied.parent / "unphased.vcf.gz"
    phased = gzip.decompress((copied.parent / "1.vcf.gz").read_bytes())
    source.write_bytes(gzip.compress(phased.replace(b"|", b"/"), 1))
    region = {"kind": "allele_age", "variants": {"region": "1:990000-1010000"}, "populations": ["NORTH"]}
    job |= {"genomes": source, "output": copied.parent / "region", "analyses": {"region": region}}
    results = td.run(job, workers=0)
    page = Path(results.report).read_text("utf-8")
    rows = map(json.loads, unpacked(page, "region/ages/evidence").values())
    titles = [[plot["title"] for plot in own] for own in rows]
    assert titles == [["Posterior distribution"]] * len(results["region"].table("ages")) != []
    assert "every SNP of 1:990000-1010000 with a minor allele frequency of at least 0.05" in words(page)
    for unused in ("could not be drawn", "ancestral tracts", "Smith", "chain", "Each fit", "Origins"):
        assert unused not in words(page).split("Provenance")[0]


@pytest.mark.parametrize("most_bytes", [10**7, 60_000])
def test_rows_have_their_plots_for_as_long_as_there_is_room(alone, monkeypatch, most_bytes):
    monkeypatch.setattr(evidence, "_FIRST_ROWS", 2)
    monkeypatch.setattr(evidence, "_MOST_BYTES", most_bytes)
    many_ages(folder := alone("ages"), 1, [f"P{number}" for number in range(40)])
    text = written(folder.parent)
    held = len(unpacked(text, "ages/ages/evidence"))
    assert len(re.search('packed="ages/ages/evidence">([^<]*)', text)[1]) <= most_bytes
    assert held == 40 if most_bytes == 10**7 else f"The first {held} rows with a result" in words(text)


def test_analyses_with_nothing_to_draw_claim_no_step(copied):
    job = td.load(copied)["ages"].provenance.job
    job["output"] = str(copied.parent / "empty")
    del job["generation_years"]
    job["analyses"] = {
        "absent": {"kind": "allele_age", "variants": ["1:5:G"]},
        "few": {"kind": "locus_tmrca", "individuals": ["NORTH_00001"], "model": "king2016"},
        "scan": {"kind": "sweep_scan", "populations": ["NORTH"], "min_score": 1000},
        "none": {"kind": "allele_age", "variants": {"from": "scan"}},
    }
    text = words(Path(td.run(job, workers=0).report).read_text("utf-8"))
    for expected in (
        "Too few loci",
        "the genomes have no variant at 1:5",
        "no candidate",
        "No allele was dated",
    ):
        assert expected in text
    for unused in ("could not be drawn", "Markov", "Triangles", "was reduced to", "served as the prior"):
        assert unused not in text


@pytest.mark.parametrize("seed", range(3))
def test_the_labels_of_close_points_do_not_overprint(seed):
    figure, random = Figure(), np.random.default_rng(seed)
    (axes,) = drawing.panels(figure, height=1.3)
    axes.set(xlim=(0, 100), ylim=(0, 1))
    x, y = random.normal(50, 3, 8), random.normal(0.5, 0.03, 8)
    drawing.name_points(axes, x, y, [f"{age:,}" for age in random.integers(1e3, 3e6, 8)], size=8)
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in axes.texts]
    assert len(boxes) >= 6
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_a_page_shrinks_to_its_limit_and_says_what_it_holds(alone, monkeypatch):
    many_loci(folder := alone("loci"), groups=4, loci=10_000)
    whole = written(folder.parent)
    assert "holds" not in words(whole)
    monkeypatch.setattr(page, "LIMIT_BYTES", limit := len(whole) - 200_000)
    text = written(folder.parent)
    assert 0.97 * limit < len(text.encode()) <= limit
    held = re.search(r"This page holds ([\d,]+) of the 40,000 rows", text)[1]
    assert unpacked(text, "loci/loci")["rows"] == int(held.replace(",", ""))

    monkeypatch.setattr(page, "LIMIT_BYTES", 0)
    assert "This plot holds the first 1 of the 4 groups, and one point in" in written(folder.parent)


@pytest.mark.parametrize("seed", range(5))
def test_streamed_extremes_are_those_of_the_whole_table(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(selection, "_BATCH_ROWS", 70)
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"group": random.choice(list("abc"), 600), "value": random.random(600)})
    table = table.sort_values("group", ignore_index=True) if seed % 2 else table
    table.loc[random.choice(600, 40), "value"] = np.nan
    table.to_parquet(tmp_path / "table")
    ranked = selection.extremes(pq.ParquetFile(tmp_path / "table"), "value", "group", 30)
    expected = [
        rows.index
        for _, own in table.groupby("group")
        for rows in (own.nsmallest(5, "value"), own.nlargest(5, "value"), own[own.value.isna()].head(5))
    ]
    assert list(ranked.rows) == sorted(np.concatenate(expected))


def test_cells_keep_whole_numbers_and_round_estimates():
    columns = (
        np.array([136608646, np.nan]),
        np.array([7240.3, 0.012345]),
        np.array([-0.5, np.inf]),
        np.array(["s3://user:secret@bucket/a", ""], object),
    )
    assert [[FieldCells.of(column).text(row) for column in columns] for row in (0, 1)] == [
        ["136,608,646", "7,240", "-0.500", "s3://***@bucket/a"],
        ["", "0.0123", "", ""],
    ]


def test_chosen_rows_come_from_the_right_row_groups(finished, copied):
    paths = OutputPaths(str(copied.parent / "results"))
    whole = pq.read_table(finished.parent / "results/loci/loci.parquet")
    pq.write_table(whole, paths.table("ages", "loci"), row_group_size=50)
    rows, names = np.array([0, 49, 50, 333, len(whole) - 1]), ["start", "group"]
    found = open_results(paths, "ages").columns("loci", names, rows)
    assert {name: list(found[name]) for name in names} == whole.select(names).take(rows).to_pydict()


def test_draw_takes_a_row_of_any_analysis(finished, tmp_path):
    results = td.load(finished)
    candidate = results["scan"].table("candidates").iloc[0]
    for row, title in {
        ("ages", "ages", "variant=1:1000000:G", "population=NORTH"): "Posterior distribution",
        ("ages", "ages", "row=1"): "The sampler's traces",
        ("loci", "groups", "group=SOUTH_00051"): "Fitted distribution of times",
        ("loci", "loci", "group=SOUTH_00051", "start=500000"): "SOUTH_00051, 1, 500,000, 502,000",
        ("scan", "candidates", f"variant={candidate.variant}", f"population={candidate.population}"): "iHS",
    }.items():
        arguments = ["draw", str(finished), *row, "-o", str(tmp_path / "row.svg")]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
        assert title in (tmp_path / "row.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("age ages", "Did you mean 'ages'"),
        ("ages age", "draws no rows of 'age'"),
        ("ages ages NORTH", "Write COLUMN=VALUE"),
        ("ages ages populaton=NORTH", "Did you mean 'population'"),
        ("ages ages population=EAST", "No row of ages has population=EAST"),
        ("ages ages population=NORTH", "2 rows of ages match. Name one by its variant, population"),
        ("ages ages population=NORTH variant=1:5:G", "It was skipped: the genomes have no variant"),
        ("ages ages row=4", "count from 0 to 3"),
        ("ages ages -o row.doc", r"\.pdf, \.svg or \.png"),
    ],
)
def test_draw_names_what_is_wrong(finished, arguments, message):
    with pytest.raises(td.InputError, match=message):
        CliRunner().invoke(app, ["draw", str(finished), *arguments.split()], catch_exceptions=False)


def test_a_faulty_figure_costs_only_itself(alone, monkeypatch, caplog):
    monkeypatch.setattr(AgeCharts, "posteriors", lambda *_: 1 / 0)
    output = alone("ages").parent
    text = written(output)
    assert text.count("ZeroDivisionError") == 1
    assert text.count("<figure>") == len(td.load(output)["ages"].figures) - 1
    assert "could not be drawn" in caplog.text


def test_a_faulty_page_costs_no_result_and_leaves_no_stale_report(copied, monkeypatch, caplog):
    monkeypatch.setattr(page, "_template", lambda: 1 / 0)
    results = td.run(copied, workers=0)
    assert results.complete
    assert not Path(results.report).exists()
    assert "`tmrca report` tries again" in caplog.text
