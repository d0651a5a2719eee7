import re

import yaml

import tmrca_dask
from docs import references
from tmrca_dask.analyses.allele_age.flags import UNSOUND


def test_generated_files_are_current():
    stale = [path.name for path, text in references.files().items() if path.read_text("utf-8") != text]
    assert not stale, "Run `python docs/references.py`"


def test_every_key_has_a_meaning():
    page = (references.ROOT / "docs/job-reference.md").read_text("utf-8")
    assert [line for line in page.splitlines() if line.endswith("|  |")] == []


def test_citation_and_changelog_name_this_version():
    assert yaml.safe_load((references.ROOT / "CITATION.cff").read_text())["version"] == tmrca_dask.__version__
    assert f"## {tmrca_dask.__version__}\n" in (references.ROOT / "CHANGELOG.md").read_text()


def test_the_manual_names_the_flags_that_forbid_quoting():
    page = (references.ROOT / "docs/reading-results.md").read_text("utf-8")
    sentence = page.partition("not be quoted")[2].partition(".")[0]
    assert re.findall("`(.*?)`", sentence) == list(UNSOUND)
