import contextlib
import json

import fsspec
import jsonschema
import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support.saving import headers, write
from tmrca_dask.core.errors import InputError
from tmrca_dask.spec.document import read_document
from tmrca_dask.spec.job import load_job, parse_job
from tmrca_dask.spec.schema import job_schema
from tmrca_dask.spec.settings import load_settings

JOB = """\
genomes: a.vcf
output: out
mutation_rate: 1e-8
recombination: {rate: 1.2e-8}
analyses:
  ages:
    kind: allele_age
    variants: [2:30, "rs1:A"]
    populations: [NO, 1, 007, 1e5, 1.10]
    window_bp: 1_000_000
"""


@pytest.fixture(scope="module")
def load(folder):
    (folder / "a.vcf").touch()
    return lambda text: load_job(write(folder / "job.yaml", text))


def refusal(load, text):
    with pytest.raises(InputError) as caught:
        load(text)
    return str(caught.value)


def test_values_mean_what_they_say(load, folder):
    job = load(JOB + "seed: 1e3\nphased: Yes\n")
    ages = job.analyses["ages"]
    assert (job.mutation_rate, job.seed, job.phased, ages.window_bp) == (1e-8, 1000, True, 1_000_000)
    assert (ages.variants, ages.populations) == (["2:30", "rs1:A"], ["NO", "1", "007", "1e5", "1.10"])
    assert (job.genomes, job.output) == ([str(folder / "a.vcf")], str(folder / "out"))


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r", "  \n", " # né\n\n"]),
    st.sampled_from(["", "---\n", "# Zoë\n"]),
    st.sampled_from([": ", ":\u00a0", " : "]),
)
def test_any_way_of_saving_gives_the_same_job(load, folder, encoding, newline, top, colon):
    assume((encoding, colon) != ("cp1252", ":\u00a0"))
    (folder / "saved.yaml").write_bytes(
        (top + JOB).replace("\n", newline).replace(": ", colon).encode(encoding)
    )
    assert load_job(str(folder / "saved.yaml")) == load(JOB)


values = st.recursive(
    st.sampled_from(
        [None, True, 0, -1, 1e-8, 1e400, "", "x", "a.vcf", "a\0", "allele_age", "ages", "2:5", "e://x"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["kind", "from", "rate", "map", "include", "bed", "<<", 1]), inner, max_size=2
        )
    ),
    max_leaves=4,
)
KEYS = [
    "genomes",
    "samples",
    "output",
    "seed",
    "mask",
    "recombination",
    "analyses",
    "build",
    "kind",
    "variants",
    "x",
]


@settings(max_examples=150)
@given(st.sampled_from(KEYS), values, st.booleans())
def test_any_value_anywhere_gives_a_job_or_a_message(load, key, value, in_analysis):
    data = yaml.safe_load(JOB.replace("2:30", "'2:30'"))
    (data["analyses"]["ages"] if in_analysis else data)[key] = value
    with contextlib.suppress(InputError):
        assert load(yaml.safe_dump(data)).analyses


@settings(max_examples=150)
@given(st.integers(0, len(JOB)), st.integers(0, 3), st.text("\n\t :-[]{}&*!#\"'|>?%\x07a1", max_size=3))
def test_any_slip_of_the_hand_gives_a_job_or_a_message(load, place, dropped, typed):
    with contextlib.suppress(InputError):
        assert load(JOB[:place] + typed + JOB[place + dropped :]).analyses


def test_a_value_in_another_encoding_is_refused(folder):
    (folder / "saved.yaml").write_bytes(JOB.replace("out\n", "résultats\n").encode("cp1252"))
    with pytest.raises(InputError, match="line 2: this is not UTF-8"):
        load_job(str(folder / "saved.yaml"))


def test_every_problem_is_reported_at_once_with_its_line(load):
    text = """\
genomes: [a.vcf, absent.vcf]
output: out
mutaton_rate: 1e-8
seed: 1
seed: 2
recombination: {rate: 1.2}
mask:
  include: masks/{sample}.bed
analyses:
  ages:
    kind: allele_age
    variants:
      - 2:5:A
      - 2;6
    window: 1 Mb
    carriers: many
    effective_size: 10000
  ../up: {kind: locus-tmrca}
  Ages: {kind: allele_age, variants: {from: scan}}
"""
    first, *lines = refusal(load, text).splitlines()
    expected = [
        (1, "absent.vcf: no such file"),
        (3, "mutaton_rate: unknown key. Did you mean 'mutation_rate'?"),
        (5, "given twice, here and on line 4"),
        (6, "If it is in cM/Mb, write 1.2e-08"),
        (8, "{sample}.bed: no such file"),
        (14, "variants[2]: '2;6' is not a variant"),
        (15, "Did you mean 'window_bp'?"),
        (16, "it should be a whole number"),
        (17, "belongs at the top level"),
        (18, "becomes a folder"),
        (18, "Did you mean 'locus_tmrca'?"),
        (19, "would share a folder with 'ages'"),
        (19, "no analysis has that name"),
    ]
    assert first.endswith(f"job.yaml has {len(expected)} problems:"), lines
    for line, (number, words) in zip(lines, expected, strict=True):
        assert line.startswith(f"  line {number}: ")
        assert words in line


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.2e-8", "0.02", "If it is in cM/Mb, write 2e-10; if in Morgans per Mb, 2e-08"),
        ("1.2e-8", "0", "too low"),
        ("rate: 1e-8", "rate: 1.25", "write 1.25e-08"),
        ("rate: 1e-8", "rate: 1,25e-8", "should be a number"),
        ("rate: 1e-8", "rate: .nan", "should be a number"),
        (
            "mutation_rate: 1e-8\n",
            "",
            "job.yaml: mutation_rate: this key is required. Per base per generation",
        ),
        (
            "recombination: {rate: 1.2e-8}\n",
            "",
            "line 5: analyses.ages: it needs the top-level key `recombination`",
        ),
        ("window_bp", "nsel", "Did you mean 'carriers'?"),
        ("recombination", "recombinaton", "Did you mean 'recombination'?"),
        ("{rate: 1.2e-8}", "1e-8", "write `recombination: {rate: 1e-8}`"),
        ("{rate: 1.2e-8}", "{rate: 1e-8, map: a.vcf}", "not both"),
        ("{rate: 1.2e-8}", "{map: a.vcf, format: hapmap2}", "Did you mean 'hapmap'?"),
        ("{rate: 1.2e-8}", "{rate:1e-8}", "space after the colon"),
        ("output: out", "output: out\nmask: a.vcf", "whether to keep or drop"),
        ("output: out", "output: out\nsamples:", "line 3: samples: it has no value"),
        ("output: out", "output: !!python/name:os.system out", "tags such as"),
        ("    kind", "\tkind", "line 7: this line is indented with a tab"),
        ("a.vcf", "*.vcf", "quotation marks"),
        ("a.vcf", '"C:\\data\\a.vcf"', "Write paths with /"),
        ("genomes", "```yaml\ngenomes", "line 1: this is a Markdown code fence"),
        ("output", "---\noutput", "second document"),
        (JOB, "# nothing\n", "it is empty"),
        (JOB, "- a\n", "should be keys with values"),
    ],
)
def test_one_mistake_gets_one_line(load, old, new, message):
    text = refusal(load, JOB.replace(old, new))
    assert message in text
    assert "\n" not in text


@pytest.mark.parametrize(
    "name",
    [
        "..",
        "../x",
        "/tmp/x",
        "a/b",
        "a\\b",
        ".tmrca",
        "Report.HTML",
        "provenance",
        "a.",
        "$(x)",
        "",
        "x" * 200,
    ],
)
def test_a_name_cannot_leave_the_output_or_hide_its_files(load, name):
    assert "line 6: analyses" in refusal(load, JOB.replace("  ages:", f"  {json.dumps(name)}:"))


@pytest.mark.parametrize("name", ["1", "NO", "LCT in FIN", "laktaasi_ä", "v1.2-b"])
def test_ordinary_names_are_kept(load, name):
    assert list(load(JOB.replace("  ages:", f"  {name}:")).analyses) == [name]


def test_an_analysis_comes_after_those_that_it_reads(load):
    text = JOB.replace('[2:30, "rs1:A"]', "{from: scan}")
    assert list(load(text + "  scan: {kind: sweep_scan}\n").analyses) == ["scan", "ages"]
    assert "must be of kind sweep_scan" in refusal(load, text.replace("scan", "ages"))


def test_anchors_and_merges(load):
    job = load(JOB.replace("  ages:", "  ages: &usual") + "  wide:\n    <<: *usual\n    window_bp: 2e6\n")
    assert job.analyses["wide"] == job.analyses["ages"].model_copy(update={"window_bp": 2_000_000})


def test_values_that_no_model_types_follow_yaml_1_2(tmp_path):
    top = read_document(write(tmp_path / "a.yaml", "[8, 1.5, true, null, '8', 02:00:00, NO, 007]")).top
    assert top.value == [8, 1.5, True, None, "8", "02:00:00", "NO", "007"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 5_000_001, "limit of 5,000,000 bytes"),
        ("a: " + "[" * 100_000, "limit of 30 levels"),
        (
            "k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(99)),
            "limit of 30 levels",
        ),
        (
            "k0: &k0 x\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(20)),
            "aliases expanded",
        ),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 99}]", "aliases expanded"),
        ("a: &a [*a]", "limit of 30 levels"),
    ],
    ids=["size", "nesting", "nested aliases", "many aliases", "long alias", "cycle"],
)
def test_limits(load, text, message):
    assert message in refusal(load, text)


def test_unknown_populations_and_samples_are_reported_together_with_their_lines(load, folder):
    write(folder / "samples.txt", "s1 FIN\ns2 NO\n")
    text = (
        JOB.replace("NO, 1, 007, 1e5, 1.10", "NO, FNI")
        + "  loci:\n    kind: locus_tmrca\n    individuals: S2\n"
    )
    with pytest.raises(InputError) as caught:
        load_settings(load(text + "samples: samples.txt\n"), headers(samples=["s1", "s2"]))
    _, population, individual = str(caught.value).splitlines()
    assert population.startswith("  line 9: analyses.ages.populations[2]: no sample")
    assert "Did you mean 'FIN'?" in population
    assert individual.startswith("  line 13: analyses.loci.individuals[1]: the genomes have no sample S2")


def test_thousands_of_problems_are_cut_short(load):
    lines = refusal(load, JOB + "".join(f"key{number}: 1\n" for number in range(3000))).splitlines()
    assert (len(lines), lines[-1]) == (42, "  and 2,960 more.")


def test_a_job_at_a_url_names_its_neighbours():
    fsspec.filesystem("memory").pipe({"/jobs/job.yaml": JOB.encode(), "/jobs/a.vcf": b""})
    assert load_job("memory://jobs/job.yaml").genomes == ["memory://jobs/a.vcf"]


def test_a_job_survives_being_written_out_as_a_mapping(load, folder):
    job = load(JOB)
    assert parse_job(job.model_dump(by_alias=True) | {"output": folder / "out"}, "/") == job
    with pytest.raises(InputError, match=r"The job: genomes.*no such file"):
        parse_job(job.model_dump(by_alias=True) | {"genomes": "b.vcf"}, str(folder))


@pytest.mark.parametrize(
    ("old", "new", "valid"),
    [
        ("", "", True),
        ("a.vcf", "[a.vcf, b.vcf]", True),
        ("window_bp", "window", False),
        ("1_000_000", "wide", False),
        ("allele_age", "locus_tmrca", False),
        ("allele_age", "age", False),
        ("output: out\n", "", False),
    ],
)
def test_the_schema_agrees_with_the_models(tmp_path, old, new, valid):
    schema = job_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    top = read_document(write(tmp_path / "job.yaml", JOB.replace(old, new))).top
    assert jsonschema.Draft202012Validator(schema).is_valid(top.value) == valid
