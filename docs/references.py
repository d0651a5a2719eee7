"""Writes the job and result references and the jobs' schema: `python docs/references.py`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tmrca_dask.analyses.allele_age.flags import FLAGS
from tmrca_dask.analyses.registry import analysis_type, params_types
from tmrca_dask.cli.starter import SCHEMA_NAME, schema_text
from tmrca_dask.spec.job import Job

ROOT = Path(__file__).parent.parent
GENERATED = "<!-- Generated from the code by `python docs/references.py`. -->"
JOB_INTRODUCTION = """\
A job is a YAML file that holds the science. A [profile](clusters.md) says where it runs, and
[inputs](inputs.md) describes the files that it names. An unknown key is an error. Where a key takes a list,
one item may stand alone. A key such as `mask.include` is written as `include`, indented under `mask`.

`tmrca init` writes a commented job, and `tmrca schema` prints the JSON Schema. An editor with a YAML language
server completes and checks a job that begins with `# yaml-language-server: $schema=job.schema.json`. The
folder `jobs/` has that schema, and [whole studies](tutorial.md#whole-studies) to copy."""
RESULT_INTRODUCTION = """\
Each analysis writes to `OUTPUT/NAME/`, and `OUTPUT/report.html` covers the job.
[Reading the results](reading-results.md) says what to make of the numbers, and [Python](python.md) how to
load them.

| File | Holds |
|---|---|
| `TABLE.parquet` | A table below. Each column carries its meaning as metadata |
| `TABLE.tsv` | The same table, up to a million rows |
| `STORE.zarr` | [Arrays](python.md#arrays) that open in xarray |
| `provenance.json` | The resolved job, seed, input fingerprints and versions. It marks the rest as whole |
| `parts/` | Finished work, from which a run resumes |

A value that does not exist is empty, never 0. Columns that end in `_years` need `generation_years`."""

_WORDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
_BOUNDS = {
    "minimum": "from",
    "ge": "from",
    "exclusiveMinimum": "above",
    "maximum": "up to",
    "le": "up to",
    "exclusiveMaximum": "and under",
}
_UNREMARKABLE_BOUND = 1e12


def files() -> dict[Path, str]:
    return {
        ROOT / "docs/job-reference.md": _page("Job reference", JOB_INTRODUCTION, _job_sections()),
        ROOT / "docs/result-reference.md": _page("Result reference", RESULT_INTRODUCTION, _result_sections()),
        ROOT / "jobs" / SCHEMA_NAME: schema_text(),
    }


def _page(title: str, introduction: str, sections: Iterable[str]) -> str:
    return "\n\n".join([f"# {title}", GENERATED, introduction, *sections]) + "\n"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(
        [
            "| " + " | ".join(header) + " |",
            "|---" * len(header) + "|",
            *(f"| {' | '.join(row)} |" for row in cells),
        ]
    )


def _job_sections() -> Iterator[str]:
    yield from ("## Top level", _keys(Job))
    for kind, model in params_types().items():
        yield from (f"## `kind: {kind}`", " ".join((model.__doc__ or "").split()), _keys(model))


def _keys(model: type[BaseModel]) -> str:
    schema = model.model_json_schema()
    return _table(("Key", "Takes", "Default", "Meaning"), _key_rows(schema, schema.get("$defs", {})))


def _key_rows(schema: dict[str, Any], models: dict[str, Any], prefix: str = "") -> Iterator[Sequence[str]]:
    needed = () if prefix else schema.get("required", ())
    for key, field in sorted(schema["properties"].items(), key=lambda item: item[0] not in needed):
        if key == "kind":
            continue
        forms = [
            models[form["$ref"].rpartition("/")[2]] if "$ref" in form else form
            for form in field.get("anyOf") or field.get("oneOf") or [field]
            if form.get("type") != "null"
        ]
        nested = [form for form in forms if "properties" in form]
        meaning = " ".join(part.get("description", "") for part in (field, *nested))
        default = "required" if key in needed else _value(field.get("default"))
        yield f"`{prefix}{key}`", ", or ".join(map(_takes, forms)), default, meaning
        for form in nested:
            yield from _key_rows(form, models, f"{prefix}{key}.")


def _takes(form: dict[str, Any]) -> str:
    if "enum" in form:
        return ", ".join(map(_value, form["enum"]))
    if form["type"] == "object":
        return "keys" if "properties" in form else "names with values"
    bounds = (
        f"{words} {form[key]:,.10g}"
        for key, words in _BOUNDS.items()
        if form.get(key, _UNREMARKABLE_BOUND) < _UNREMARKABLE_BOUND
    )
    return " ".join([_WORDS.get(form["type"], "list"), *bounds])


def _value(value: Any) -> str:
    if value is None or isinstance(value, dict):
        return ""
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return f"{value:,.10g}" if isinstance(value, int | float) else f"`{value}`"


def _result_sections() -> Iterator[str]:
    for kind in params_types():
        yield f"## `kind: {kind}`"
        for table in analysis_type(kind).tables:
            rows = ((f"`{column.name}`", str(column.type), column.meaning) for column in table.columns)
            yield from (f"### `{table.name}`", f"One row for each {table.row}.")
            yield _table(("Column", "Type", "Meaning"), rows)
    yield from (
        "## Flags",
        _table(("Flag", "Meaning"), ((f"`{flag}`", text) for flag, text in FLAGS.items())),
    )


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
