"""Runs the manual.

Each page's `sh` and `python` blocks run in order, in one empty folder with a copy of jobs/ and configs/.
A `yaml` block that starts with `# NAME.yaml` is saved there. A comment on the line before a block changes
that:

    <!-- not run: REASON -->       its `tmrca` lines are only checked for real commands and options
    <!-- needs the downloads -->   it runs where TMRCA_TEST_DATA holds the same public files
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest
import typer
import yaml
from markdown_it import MarkdownIt

from tmrca_dask.cli import app
from tmrca_dask.spec.job import load_job

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DOWNLOADS = {
    "FIN_chr2_pos136608646.vcf.gz": "LCT_2Mb_FIN.b37.vcf.gz",
    "chr2.b37.gmap.gz": "shapeit4_chr2.b37.gmap.gz",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Block(NamedTuple):
    language: str
    text: str
    comment: str
    line: int


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    found = tokens(page)
    return [
        Block(
            token.info.strip(),
            token.content,
            before.content * (before.type == "html_block"),
            token.map[0] + 1,
        )
        for before, token in pairwise(found)
        if token.type == "fence"
    ]


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs", ignore=shutil.ignore_patterns("data", "results"))
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    if data := os.environ.get("TMRCA_TEST_DATA"):
        for name, source in DOWNLOADS.items():
            (tmp_path / name).symlink_to(Path(data, source).resolve())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    names = {}
    for language, text, comment, line in blocks(page):
        assert language not in ("", "bash", "shell", "console", "py"), (
            f"line {line}: write sh, python or text"
        )
        if "not run: " in comment or ("needs the downloads" in comment and not data):
            continue
        if language == "sh":
            done = subprocess.run(["bash", "-euo", "pipefail", "-c", text], capture_output=True, text=True)
            assert done.returncode == 0, f"line {line}:\n{done.stdout}{done.stderr}"
        elif language == "python":
            exec(compile("\n" * line + text, page, "exec"), names)
        elif language == "yaml" and (name := re.match(r"# ([\w/.-]+\.yaml)\n", text)):
            Path(name[1]).write_text(text, encoding="utf-8")


@each_page
def test_jobs_are_valid(page, tmp_path):
    for block in blocks(page):
        if block.language == "yaml" and {"genomes", "analyses"} <= set(yaml.safe_load(block.text)):
            (tmp_path / "job.yaml").write_text(block.text, encoding="utf-8")
            assert load_job(str(tmp_path / "job.yaml"), check_files=False).analyses


@each_page
def test_commands_and_options_exist(page):
    shell = "\n".join(block.text for block in blocks(page) if block.language == "sh").replace("\\\n", " ")
    inline = [
        child.content
        for token in tokens(page)
        for child in token.children or ()
        if child.type == "code_inline"
    ]
    for line in re.findall(r"(?m)(?:^|&& |bin/)tmrca ([^&|>\n]*)", "\n".join([shell, *inline])):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {"--help", "--verbose", *(name for option in command.params for name in option.opts)}
        assert {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)} <= known, line


@each_page
def test_links_lead_somewhere(page):
    children = [child for token in tokens(page) for child in token.children or ()]
    for target in filter(None, (child.attrs.get("href") or child.attrs.get("src") for child in children)):
        if "://" not in target:
            name, _, anchor = target.partition("#")
            path = page.parent / name if name else page
            assert path.exists(), target
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
