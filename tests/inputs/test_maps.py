import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.saving import Style, headers, scraps, styles, write
from tmrca_dask.core.errors import InputError
from tmrca_dask.inputs.map_formats import MapOptions
from tmrca_dask.inputs.maps import GeneticMap, UniformRate

POSITIONS = np.array([10_000, 10_003, 50_000, 90_000, 200_000, 260_000, 500_000])
CM_PER_MB = np.array([1.0, 0.5, 0.0, 12.0, 0.25, 2.0])
FORMATS = ("hapmap", "impute", "relate", "shapeit2", "eagle", "shapeit4", "plink", "decode2019", "pyrho",
           "startmrca", "interpolated")  # fmt: skip


def centimorgans(positions, rates):
    return np.append(0, np.cumsum(np.diff(positions) * rates / 1e6))


def rows_of(name, positions=POSITIONS, rates=CM_PER_MB, contig="2"):
    """One map in each layout. Eagle's rate is of the last interval here, and HapMap's of the next."""
    points = list(zip(positions.tolist(), centimorgans(positions, rates).tolist(), strict=True))
    ahead, behind = [*rates.tolist(), 0.0], [0.0, *rates.tolist()]
    rated = [(position, rate, cm) for (position, cm), rate in zip(points, ahead, strict=True)]
    spans = [(start, end, rate, cm) for (start, rate, _), (end, cm) in zip(rated, points[1:], strict=False)]
    return {
        "hapmap": [
            ("Chromosome", "Position(bp)", "Rate(cM/Mb)", "Map(cM)"),
            *((f"chr{contig}", *row) for row in rated),
        ],
        "impute": [("position", "COMBINED_rate(cM/Mb)", "Genetic_Map(cM)"), *rated],
        "relate": [("pos", "COMBINED_rate", "Genetic_Map"), *rated],
        "shapeit2": [("pposition", "rrate", "gposition"), *rated],
        "eagle": [
            ("chr", "position", "COMBINED_rate(cM/Mb)", "Genetic_Map(cM)"),
            *((contig, position, rate, cm) for (position, cm), rate in zip(points, behind, strict=True)),
        ],
        "shapeit4": [("pos", "chr", "cM"), *((position, contig, cm) for position, cm in points)],
        "plink": [(contig, ".", cm, position) for position, cm in points],
        "decode2019": [
            ("Chr", "Begin", "End", "cMperMb", "cM"),
            *((f"chr{contig}", *span) for span in spans),
        ],
        "pyrho": [(start, end, rate * 1e-8) for start, end, rate, _ in spans],
        "startmrca": [(contig, position, rate * 1e-8) for position, rate, _ in rated],
        "interpolated": [(contig, position, cm) for position, cm in points],
    }[name]


def open_map(path, rows, survey=None, style=None, **options):
    return GeneticMap([(style or Style()).save(path, rows)], survey or headers(), MapOptions(**options))


def assert_is_the_map(genetic_map, contig="2", positions=POSITIONS, rates=CM_PER_MB):
    places = np.linspace(positions[0], positions[-1], 41).astype(int)
    expected = np.interp(places, positions, centimorgans(positions, rates)) / 100
    found = genetic_map.window(contig, positions[0], positions[-1]).morgans(places)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_distances(tmp_path, name):
    genetic_map = open_map(tmp_path / "map.txt", rows_of(name))
    assert_is_the_map(genetic_map)
    expected = "impute" if name in ("relate", "shapeit2") else name
    assert f"{expected} format; contig 2 averages 3.74 cM/Mb" in genetic_map.input_summary()["Genetic map"]


@pytest.mark.parametrize("name", ["hapmap", "impute", "eagle", "shapeit4", "decode2019"])
def test_a_map_that_lost_its_header_is_still_read(tmp_path, name):
    assert_is_the_map(open_map(tmp_path / "map.txt", rows_of(name)[1:]))


@settings(max_examples=150)
@given(st.sampled_from(FORMATS), styles, st.integers(0, 2**32), st.integers(3, 30))
def test_any_map_saved_any_way_gives_its_distances(folder, name, style, seed, rows):
    random = np.random.default_rng(seed)
    positions = np.cumsum(random.choice([1, 3, 700, 40_000], rows)) + random.choice([0, 10**8])
    positions[-1] += 100_000
    rates = np.append(random.choice([0, 0.01, 1, 30], rows - 2), 1.5)
    genetic_map = open_map(folder / "map.txt", rows_of(name, positions, rates), style=style)
    assert_is_the_map(genetic_map, "chr2", positions, rates)


@settings(max_examples=150)
@given(scraps)
def test_any_text_gives_a_rising_map_or_a_message(folder, text):
    with contextlib.suppress(InputError):
        window = GeneticMap([write(folder / "map.txt", text)], headers()).window("2", 0, 5000)
        assert (np.diff(window.morgans(np.arange(6000))) >= 0).all()
        assert window.outside_rate > 0


def test_decimal_commas_unsorted_rows_and_repeated_positions(tmp_path):
    header, *rows = rows_of("shapeit4")
    rows = [(position, contig, str(cm).replace(".", ",")) for position, contig, cm in [*rows, rows[2]]]
    assert_is_the_map(open_map(tmp_path / "map.csv", [header, *reversed(rows)], style=Style(";")))


def test_headers_with_spaces_before_their_units(tmp_path):
    rows = "".join(" ".join(map(str, row)) + "\n" for row in rows_of("impute")[1:])
    url = write(tmp_path / "map.txt", "position COMBINED_rate (cM/Mb) Genetic_Map (cM)\n" + rows)
    assert_is_the_map(GeneticMap([url], headers()))


def test_the_rate_beyond_the_ends_is_the_mean(tmp_path):
    genetic_map = open_map(tmp_path / "map.txt", rows_of("hapmap"))
    mean = centimorgans(POSITIONS, CM_PER_MB)[-1] / 100 / 490_000
    for start, end in ((0, 10_000), (500_000, 600_000), (900_000, 950_000)):
        window = genetic_map.window("2", start, end)
        assert (window.mean_rate, window.mapped_share) == (pytest.approx(mean), 0)
    assert genetic_map.window("2", 400_000, 600_000).mapped_share == 0.5
    assert genetic_map.window("2", 60_000, 80_000).mean_rate == 0


def test_a_window_is_small_and_stands_for_its_content(tmp_path):
    window = open_map(tmp_path / "a.txt", rows_of("hapmap")).window("2", 60_000, 210_000)
    assert window.positions.tolist() == [60_000, 90_000, 200_000, 210_000]
    assert pickle.loads(pickle.dumps(window)).fingerprint == window.fingerprint
    assert (
        open_map(tmp_path / "b.txt", rows_of("plink")).window("2", 60_000, 210_000).fingerprint
        == window.fingerprint
    )
    other = open_map(tmp_path / "c.txt", rows_of("plink", rates=CM_PER_MB * 2))
    assert other.window("2", 60_000, 210_000).fingerprint != window.fingerprint
    assert UniformRate(1e-8).window("2", 100, 200).morgans([100, 300]) == pytest.approx([0, 2e-6])


def test_a_long_flat_start_is_not_taken_for_rates(tmp_path):
    positions = np.arange(1, 9001) * 100
    rates = np.where(positions[1:] > 800_000, 9.0, 0.0)
    assert_is_the_map(
        open_map(tmp_path / "map.txt", rows_of("interpolated", positions, rates)), "2", positions, rates
    )


def test_decode_2010_needs_a_mean_rate_and_fills_unsequenced_bins(tmp_path):
    rows = [
        ("chr", "pos", "seqbin", "stdrate"),
        ("chr2", 15000, 1, 0.5),
        ("chr2", 25000, 0, 0),
        ("chr2", 35000, 1, 2.5),
    ]
    with pytest.raises(InputError, match="mean_rate"):
        open_map(tmp_path / "a.rmap", rows)
    window = open_map(tmp_path / "a.rmap", rows, mean_rate=1e-8).window("2", 10_000, 40_000)
    assert window.morgans([20_000, 30_000, 40_000]) == pytest.approx([0.5e-4, 2e-4, 4.5e-4])
    with pytest.raises(InputError, match="NCBI36"):
        open_map(tmp_path / "a.rmap", rows, headers(build="GRCh37"), mean_rate=1e-8)
    assert open_map(tmp_path / "a.rmap", rows, headers(build="GRCh37"), mean_rate=1e-8, build="hg19").covers(
        "2"
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (rows_of("plink", rates=CM_PER_MB * 0), "zero throughout"),
        (rows_of("startmrca", rates=CM_PER_MB * 0), "zero throughout"),
        (rows_of("shapeit4", rates=CM_PER_MB * [1, 1, 1, -1, 1, 1]), "line 6: the map decreases"),
        (rows_of("pyrho", rates=CM_PER_MB * [1, 1, 1, -1, 1, 1]), "line 4: .* negative"),
        (rows_of("plink", rates=CM_PER_MB / 100), "`unit: M` makes it 3.74 cM/Mb"),
        (rows_of("pyrho", rates=CM_PER_MB * 40_000), "population-scaled"),
        (rows_of("startmrca", rates=CM_PER_MB * 1e8), "`format: startmrca` and `unit: cM/Mb`"),
        ([(2, "rs1", position, position) for position in POSITIONS], "suggests another unit"),
        (rows_of("hapmap")[:2], "two positions"),
        (rows_of("hapmap", contig="3"), "no map of contig 2, only of 3"),
        ([("chr", "Position(Mb)", "cM"), (2, 0.5, 0), (2, 1.5, 1)], "position in bases"),
        ([(2, 0, 1000, 1.5), (2, 1000, 5000, 0.2)], "perhaps bedgraph"),
        ([("start", "end", "rate"), (0, 1000, 1e-8), (500, 2000, 1e-8)], "line 2: .* overlaps"),
        ([("pos", "cM"), (100, 0), (200, "NaN")], "line 3: column 'cM' holds 'NaN'"),
    ],
)
def test_faulty_maps_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        open_map(tmp_path / "map.txt", rows).window("2", 0, 1000)


def test_keys_settle_what_a_file_cannot(tmp_path):
    path = tmp_path / "map.txt"
    assert_is_the_map(open_map(path, rows_of("plink", rates=CM_PER_MB / 100), unit="M"))
    assert_is_the_map(
        open_map(path, rows_of("startmrca", rates=CM_PER_MB * 1e8), format="startmrca", unit="cM/Mb")
    )
    assert_is_the_map(
        open_map(path, [(2, *row) for row in rows_of("pyrho", rates=CM_PER_MB * 1e8)], format="bedgraph")
    )
    assert_is_the_map(open_map(path, [("a", "b", "c"), *rows_of("interpolated")], format="interpolated"))
    scaled = open_map(path, rows_of("pyrho", rates=CM_PER_MB * 40_000), mean_rate=2e-8)
    assert scaled.window("2", 10_000, 500_000).mean_rate == pytest.approx(2e-8)
    with pytest.raises(InputError, match="must be cM or M"):
        open_map(path, rows_of("plink"), unit="cM/Mb")


@pytest.mark.parametrize("name", ["impute", "hapmap", "pyrho"])
@pytest.mark.parametrize("pattern", ["map_chr*_v2.txt", "map.*.txt"])
def test_a_glob_reads_only_the_contigs_in_use(tmp_path, name, pattern):
    Style().save(tmp_path / pattern.replace("*", "2"), rows_of(name))
    Style().save(tmp_path / pattern.replace("*", "22"), rows_of(name, rates=CM_PER_MB * 2, contig="22"))
    long = rows_of(name, np.arange(1, 5001) * 1000, np.resize([1.0, 2.0], 4999), contig="1")
    Style().save(tmp_path / pattern.replace("*", "1"), [*long, ("\0",)])
    genetic_map = GeneticMap([str(tmp_path / pattern)], headers())
    assert_is_the_map(genetic_map, "chr2")
    assert_is_the_map(genetic_map, "22", rates=CM_PER_MB * 2)
    assert (genetic_map.covers("1"), genetic_map.covers("3")) == (True, False)


def test_a_file_named_for_a_range_of_contigs_holds_them_all(tmp_path):
    Style().save(tmp_path / "chr1-22.txt", [*rows_of("plink", contig="1"), *rows_of("plink")])
    Style().save(tmp_path / "chrX.txt", rows_of("plink", contig="X"))
    assert_is_the_map(GeneticMap([str(tmp_path / "chr*.txt")], headers()))


def test_joined_files_with_repeated_headers_and_23_for_x(tmp_path):
    rows = [*rows_of("eagle"), *rows_of("eagle", rates=CM_PER_MB * 3, contig="23")]
    assert_is_the_map(open_map(tmp_path / "map.txt", rows), "chrX", rates=CM_PER_MB * 3)
    assert not open_map(tmp_path / "map.txt", rows, headers({"2": None, "23": None, "X": None})).covers("X")


def test_the_parts_of_x_are_joined_and_two_maps_of_one_stretch_are_not(tmp_path):
    Style().save(tmp_path / "chrX_par1.txt", rows_of("hapmap", contig="X_par1"))
    Style().save(tmp_path / "chrX.txt", rows_of("hapmap", POSITIONS + 10**6, CM_PER_MB / 2, contig="X"))
    genetic_map = GeneticMap([str(tmp_path / "chr*.txt")], headers())
    assert_is_the_map(genetic_map, "X")
    assert_is_the_map(genetic_map, "X", POSITIONS + 10**6, CM_PER_MB / 2)
    assert genetic_map.window("X", 600_000, 900_000).mean_rate == pytest.approx(0.75 * 3.7449e-8, rel=1e-3)
    Style().save(tmp_path / "chrX_female.txt", rows_of("hapmap", contig="X"))
    with pytest.raises(InputError, match="same part of contig X"):
        GeneticMap([str(tmp_path / "chr*.txt")], headers()).window("X", 0, 5)


def test_a_map_without_a_contig_column_goes_by_its_name_or_key(tmp_path):
    assert not open_map(tmp_path / "map_chr21.txt", rows_of("impute")).covers("2")
    assert_is_the_map(open_map(tmp_path / "map_chr21.txt", rows_of("impute"), contig="2"))


def test_another_build_is_refused(tmp_path):
    grch37 = headers({"2": 243199373}, "GRCh37")
    with pytest.raises(InputError, match="line 8: position 500,000 lies past the end of contig 2"):
        open_map(tmp_path / "map.txt", rows_of("hapmap"), headers({"chr2": 400_000})).window("2", 0, 5)
    with pytest.raises(InputError, match="by its name or layout, this file is of GRCh38"):
        open_map(tmp_path / "map.hg38.txt", rows_of("hapmap"), grch37)
    with pytest.raises(InputError, match=r"by `recombination\.build`"):
        open_map(tmp_path / "map.txt", rows_of("hapmap"), grch37, build="38")
    whole = rows_of("plink", np.array([12_994, 100_000_000, 242_148_846]), np.ones(2))
    with pytest.raises(InputError, match="its end in GRCh38"):
        open_map(tmp_path / "map.txt", whole, grch37).window("2", 0, 5)
    assert open_map(tmp_path / "map.txt", whole, grch37, build="b37").window("2", 0, 5).mean_rate > 0
    assert_is_the_map(open_map(tmp_path / "map.hg38_to_hg19.txt", rows_of("hapmap"), grch37))


@pytest.mark.parametrize(
    ("name", "contig", "build", "total_cm"),
    [
        ("eagle_chr22.b37.txt.gz", "22", "GRCh37", 75.1198605516705),
        ("hapmapII_chr2.b37.txt.gz", "2", "GRCh37", 268.839622),
        ("impute_chr21.b37.txt", "21", "GRCh37", 64.651463886813),
        ("plink_beagle_chr2.b38.map.gz", "2", "GRCh38", 268.839622),
        ("shapeit4_chr*.b37.gmap.gz", "chr2", "GRCh37", 268.839622),
        ("shapeit4_chr*.b37.gmap.gz", "21", "GRCh37", 62.786478),
        ("shapeit4_chr*.b37.gmap.gz", "23", "GRCh37", 180.837755 * 2 / 3),
    ],
)
def test_public_maps(real_data, name, contig, build, total_cm):
    window = GeneticMap([str(real_data / name)], headers(build=build)).window(contig, 0, 250_000_000)
    assert 100 * (window.distances[-2] - window.distances[1]) == pytest.approx(total_cm)


@pytest.mark.parametrize(
    ("name", "build"), [("plink_beagle_chr2.b38.map.gz", "GRCh37"), ("hapmapII_chr2.b37.txt.gz", "GRCh38")]
)
def test_public_maps_give_their_build_away_under_any_name(real_data, tmp_path, name, build):
    (tmp_path / "map").symlink_to(real_data / name)
    with pytest.raises(InputError, match=r"Use a file of their build|another build"):
        GeneticMap([str(tmp_path / "map")], headers(build=build)).window("2", 0, 5)


@pytest.mark.parametrize(
    ("cm_per_mb", "build", "stated", "scale"),
    [
        (1.18, "GRCh37", None, 2 / 3),
        (1.18, None, None, 2 / 3),
        (0.79, "GRCh37", None, 1),
        (1.18, "GRCh37", "sex_averaged", 1),
        (0.79, "GRCh37", "female", 2 / 3),
    ],
)
def test_a_female_map_of_x_is_scaled_outside_the_pseudoautosomal_regions(
    tmp_path, cm_per_mb, build, stated, scale
):
    positions = np.array([100_000, 2_000_000, 2_699_520, 80_000_000, 154_930_000])
    rows = rows_of("shapeit4", positions, np.array([7, 7, cm_per_mb, cm_per_mb]), "X")
    found = GeneticMap(
        [Style().save(tmp_path / "a.txt", rows)], headers(build=build), MapOptions(x_map=stated)
    )
    assert found.window("X", 200_000, 2_500_000).mean_rate == pytest.approx(7e-8)
    assert found.window("X", 5_000_000, 6_000_000).mean_rate == pytest.approx(cm_per_mb * scale * 1e-8)
    assert ("two thirds" in found.input_summary()["Genetic map"]) == (scale < 1)


@pytest.mark.parametrize(
    ("text", "morgans"),
    [
        ("HapMap, lifted over\n\n2 rs1 0 1000\n2 rs2 1.5 1001000", 0.015),
        ("chr\tposition\tmap\n-\tbp\tcM\n2\t1000\t0\n2\t1001000\t1.5", 0.015),
        ("chr\tposition\tmap\n\t[bp]\t[M]\n2\t1000\t0\n2\t1001000\t0.015\nTotal\t\t0.015", 0.015),
    ],
)
def test_titles_units_and_totals_are_not_rows(tmp_path, text, morgans):
    found = GeneticMap([write(tmp_path / "a.txt", text)], headers())
    assert found.window("2", 1000, 1_001_000).distances[-1] == pytest.approx(morgans)
