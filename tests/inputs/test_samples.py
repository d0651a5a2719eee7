import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.saving import scraps, styles, write
from tmrca_dask.core.errors import InputError
from tmrca_dask.inputs.samples import read_samples

NAMES = ("s1", "s2", "s3", "s4")
PEOPLE = (("s3", "YRI", "AFR", 1), ("s1", "FIN", "EUR", 2), ("s4", "GBR", "EUR", 1), ("s2", "FIN", "EUR", 1))
POPULATIONS = {"FIN": ["s1", "s2"], "GBR": ["s4"], "YRI": ["s3"]}


def populations(samples):
    return {
        label: [samples.names[at] for at in samples.members(label)] for label in samples.finest_populations
    }


def read(tmp_path, text, names=NAMES, column=None):
    return read_samples(write(tmp_path / "samples.txt", text), names, column)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("sample\tpop\tsuper_pop\tgender\t\t", "{0}\t{1}\t{2}\tmale"),
        ("FamilyID SampleID FatherID MotherID Sex Population Superpopulation", "{0} {0} 0 0 {3} {1} {2}"),
        (
            "Sample name\tSex\tBiosample ID\tPopulation code\tPopulation name\tSuperpopulation code\tData "
            "collections",
            "{0}\tfemale\tSAME{0}\t{1}\tPeople of {1} {3}\t{2}\t1000 Genomes on GRCh38,1000 Genomes phase 3",
        ),
        ("sample population group sex", "{0} {1} {2} NA"),
        ("Region,Individual ID,Population,Notes", '{2},{0},{1},"kept, for now"'),
        ("#FID\tIID\tSuperPop\tPopulation", "0\t{0}\t{2}\t{1}"),
        ("Our cohort\n\nid;breed;continent", "{0};{1};{2}"),
        ('"sample" "pop" "area"', '"{3}" "{0}" "{1}" "{2}"'),
        ("animal,sex,pops,super_pop", "{0},{3},{1},{2}"),
        ("animal,super_pop,group", "{0},{2},{1}"),
        ("", "{0} {1} {2}"),
        ("", "{0}\t{1}\t{2}\t{3}"),
        ("", "{0} U {1} {2}"),
        ("", "{0} {0} {1} {2}"),
    ],
)
def test_tables_are_read_as_they_are(tmp_path, header, row):
    samples = read(tmp_path, "\n".join([header, *(row.format(*person) for person in PEOPLE)]))
    assert populations(samples) == POPULATIONS
    assert samples.members("EUR").tolist() == [0, 1, 3]
    assert samples.population_of(2) == "YRI"


@settings(max_examples=80)
@given(
    st.lists(st.sampled_from(["FIN", "NO", "1", "2", "Han Chinese"]), min_size=4, max_size=4),
    st.permutations(range(4)),
    st.permutations(range(3)),
    styles,
)
def test_any_table_saved_any_way_gives_its_populations(folder, labels, order, columns, style):
    rows = [("Sample", "Population", "Sex"), *((NAMES[at], labels[at], "F") for at in order)]
    url = style.save(folder / "samples.csv", [[row[column] for column in columns] for row in rows])
    expected = {
        label: [name for name, own in zip(NAMES, labels, strict=True) if own == label] for label in labels
    }
    assert populations(read_samples(url, NAMES)) == expected


@settings(max_examples=150)
@given(scraps)
def test_any_text_gives_samples_or_a_message(folder, text):
    with contextlib.suppress(InputError):
        assert all(populations(read(folder, text)).values())


@pytest.mark.parametrize(
    "text", ["s4\ns2\nz\n\n", "sample\ns4\ns2\nz", "s4 s2 z", "ID,Sex\ns2,M\ns4,F\nz,F", "0 s2\n0 s4\n0 z"]
)
def test_a_bare_list_is_one_population(tmp_path, text):
    samples = read(tmp_path, text)
    assert populations(samples) == {"all": ["s2", "s4"]}
    assert (
        "all 2; 1 listed but not in the genomes (z); 2 in the genomes but not listed"
        in samples.input_summary()["Samples"]
    )


def test_samples_named_like_columns_are_samples(tmp_path):
    assert len(read(tmp_path, "ID1\nID2\nS\n", ("ID1", "ID2", "S")).members("all")) == 3


def test_a_list_for_each_population(tmp_path):
    lists = {"FIN": write(tmp_path / "a", "s1\ns2\n"), "NO": write(tmp_path / "b", "s2\ns3\n")}
    assert populations(read_samples(lists, NAMES)) == {"FIN": ["s1", "s2"], "NO": ["s2", "s3"]}


def test_without_a_file_all_samples_are_one_population():
    samples = read_samples(None, NAMES)
    assert populations(samples) == {"all": list(NAMES)}
    with pytest.raises(InputError, match="Add `samples`"):
        samples.members("FIN")


def test_children_are_left_out_only_beside_a_parent(tmp_path):
    samples = read(tmp_path, "sample father mother pop\ns1 0 0 A\ns2 s1 gone A\ns3 gone 0 A\ns4 0 s3 B\n")
    assert populations(samples) == {"A": ["s1", "s3"], "B": ["s4"]}
    assert samples.members("all").tolist() == [0, 2]
    assert samples.members("A", keep_children=True).tolist() == [0, 1, 2]
    assert samples.named(["s2", "s1"]).tolist() == [1, 0]
    assert "1 left out of populations as children" in samples.input_summary()["Samples"]


def test_plink_fam_files(tmp_path):
    trio = read(tmp_path, "F s1 0 0 1 -9\nF s2 0 0 2 -9\nF s3 s1 s2 1 -9\nG s4 0 0 1 -9\n")
    assert populations(trio) == {"all": ["s1", "s2", "s4"]}
    breeds = read(tmp_path, "F s1 0 0 1 -9\nF s2 0 0 2 -9\nG s3 0 0 1 -9\nG s4 0 0 1 -9\n")
    assert populations(breeds) == {"F": ["s1", "s2"], "G": ["s3", "s4"]}


def test_samples_without_a_population_are_counted(tmp_path):
    samples = read(tmp_path, "sample,pop\ns1,A\ns2,\ns3,NA\ns1,A\n")
    assert populations(samples) == {"A": ["s1"]}
    assert samples.members("NA").tolist() == [2]
    assert "2 without a population" in samples.input_summary()["Samples"]


def test_accents_match_however_they_are_composed(tmp_path):
    samples = read(tmp_path, "sample,pop\nZoe\u0308,Sa\u0301mi\ns1,S\u00e1mi\n", ("Zo\u00eb", "s1"))
    assert samples.members("Sa\u0301mi").tolist() == [0, 1]


def test_the_population_column_can_be_named(tmp_path):
    text = "sample,lake,morph\ns1,N,a\ns2,N,b\ns3,E,a\ns4,E,b\n"
    with pytest.raises(InputError, match=r"could be lake, morph.*population_column"):
        read(tmp_path, text)
    assert read(tmp_path, text, column="Morph").finest_populations == ("a", "b")
    assert read(tmp_path, text, column="2").finest_populations == ("E", "N")
    with pytest.raises(InputError, match="Did you mean 'lake'"):
        read(tmp_path, text, column="lakes")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample pop\nx FIN\ny FIN", "none of its samples is in the genomes. It lists x, y; they have s1"),
        ("sample pop\ns1 FIN\ns1 GBR", "line 3: s1 is in 'GBR' here, but in 'FIN' on line 2"),
        ("sample pop\ns1 FIN\ns2 Fin", "line 3: 'Fin' is nearly 'FIN' of line 2"),
        ("sample pop\ns1 FIN\nS2 FIN", "line 3: 'S2' is not in the genomes, but 's2' is"),
        ("sample pop\ns1 FIN\ns2 Han Chinese", "line 3: this row has 3 cells"),
        (
            "sample pop\ns1 FINN\ns2 GBR",
            "no sample in the genomes has the population 'FIN'.* Did you mean 'FINN'",
        ),
    ],
)
def test_faulty_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text).members("FIN")


def test_an_unknown_individual_is_refused():
    with pytest.raises(InputError, match=r"no sample S1. Did you mean 's1'"):
        read_samples(None, NAMES).named(["s2", "S1"])


def test_a_label_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "samples.csv").write_bytes("sample,pop\ns1,Sámi\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"line 2: .* Save the file as UTF-8"):
        read_samples(str(tmp_path / "samples.csv"), NAMES)


def test_public_tables(real_data):
    pedigree = real_data / "g1k_3202_samples_ped_population.txt"
    names = sorted(line.split()[1] for line in pedigree.read_text().splitlines()[1:])
    panel = read_samples(str(real_data / "integrated_call_samples_v3.20130502.ALL.panel"), names)
    assert (len(panel.finest_populations), len(panel.members("FIN")), len(panel.members("EUR"))) == (
        26,
        99,
        503,
    )
    trios = read_samples(str(pedigree), names)
    assert trios.finest_populations == panel.finest_populations
    assert (len(trios.members("all", keep_children=True)), len(trios.members("all"))) == (3202, 2598)
    bare = read_samples(str(real_data / "FIN_sample_ids.txt"), names)
    assert bare.members("all").tolist() == panel.members("FIN").tolist()
    assert "6 listed but not in the genomes" in bare.input_summary()["Samples"]


def test_doubled_quotation_marks_are_one(tmp_path):
    samples = read(tmp_path, 'sample,pop\n"a""b",FIN\n"c,d","the ""rest"""\n', ('a"b', "c,d"))
    assert populations(samples) == {"FIN": ['a"b'], 'the "rest"': ["c,d"]}


def test_names_in_the_job_itself(tmp_path):
    samples = read_samples({"FIN": ["s1", "s2", "s9"], "YRI": write(tmp_path / "yri.txt", "s3\n")}, NAMES)
    assert populations(samples) == {"FIN": ["s1", "s2"], "YRI": ["s3"]}
    assert "1 listed but not in the genomes (s9)" in samples.input_summary()["Samples"]
    for names in (["fin.txt"], ["s1", "S2"]):
        with pytest.raises(InputError, match=f"population 'FIN': the genomes have no sample {names[-1]}"):
            read_samples({"FIN": names}, NAMES)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("{1} {0} 0 0 {3} -9", "{1}_{0}"),
        ("{0} {0} {1}", "{0}_{0}"),
        ("#FID\tIID\tSEX\tpop\n{1}\t{0}\t{3}\t{1}", "{1}_{0}"),
        ("sample,pop\n{0},{1}", "0_{0}"),
    ],
)
def test_plinks_vcfs_join_family_and_sample(tmp_path, text, name):
    header, _, row = text.rpartition("\n")
    people = [(f"{sample}{copy}", *rest) for sample, *rest in PEOPLE for copy in "ab"]
    names = sorted(name.format(*person) for person in people)
    samples = read(tmp_path, "\n".join([header, *(row.format(*person) for person in people)]), names)
    assert populations(samples)["YRI"] == [name.format(sample, "YRI") for sample in ("s3a", "s3b")]


@pytest.mark.parametrize(
    "text",
    [
        "sample,Gender\ns1,Male\ns2,female\ns3,M\ns4,NA",
        "f s1 0 0 1 -9\nf s2 0 0 2 -9\nf s3 0 0 1 -9\nf s4 0 0 0 -9",
        "s1 M FIN\ns2 F FIN\ns3 M FIN\ns4 U FIN",
    ],
)
def test_sexes(tmp_path, text):
    assert {sex: found.tolist() for sex, found in read(tmp_path, text).sexes.items()} == {
        "male": [0, 2],
        "female": [1],
    }
