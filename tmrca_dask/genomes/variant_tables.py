"""The spellings of a variant, and files of them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmrca_dask.genomes.table import (
    CONTIG_NAMES,
    Table,
    Vocabulary,
    matches,
    read_table,
    split_lines,
    to_arrow,
    to_numpy,
)
from tmrca_dask.genomes.text import listed, problem, quoted

FORMS = "2:136608646:A, rs4988235:A, 2:136608646:G:A or rs4988235:2:136608646:A. The allele may be left out"

_BASES = "[ACGTNacgtn]+"
_ALLELE = rf"{_BASES}|<[\w:]+>"
_ALLELES = rf"(?:(?P<other_allele>{_BASES})[:>/])?(?P<allele>{_ALLELE})"
_POSITION = r"(?P<position>[1-9]\d{0,11}|[1-9]\d{0,2}(?:,\d{3}){1,3})"
_NAME = r"[^\s:,]+"
SPELLINGS = (
    rf"(?P<contig>{_NAME}):{_POSITION}(?:[:_ ]{_ALLELES})?",
    rf"(?P<id>[Rr][Ss]\d+)(?:[-:_ ]{_ALLELES})?",
    rf"(?P<id>[Rr][Ss]\d+):(?P<contig>{_NAME}):{_POSITION}(?::{_ALLELES})?",
    # gnomAD, GTEx and the Open Targets platform.
    rf"(?P<contig>{_NAME})[-_:]{_POSITION}[-_](?P<other_allele>{_BASES})[-_](?P<allele>{_BASES})(?:_b3[78])?",
    rf"(?P<id>[A-Za-z][^\s:,/]*|\d+[-_A-Za-z][^\s:,/]*)(?::{_ALLELES})?",
)
"""In the syntax that Python and Arrow share. The first that fits holds."""

_PARTS = ("contig", "position", "id", "allele", "other_allele")
_BUILD = "(bp)?(b3[78]|hg19|hg38|grch3[78])?"
_NO_VALUE = r"\.|NA|N/A|n/a|#N/A|nan|NaN"

_VOCABULARY = Vocabulary(
    {
        "contig": [CONTIG_NAMES],
        "position": [f"{_BUILD}(pos|position|chrpos|basepairlocation){_BUILD}|bp|physpos|location|site"],
        "start": ["(chrom)?start"],
        "end": ["(chrom)?end"],
        "variant": ["variants?"],
        "id": ["rs(id|number)?s?|dbsnp(id)?", "snps?(id|name)?|(variant|var|marker)(id|name)|markers?", "id"],
        "allele": [
            "(selected|favou?red|beneficial|adaptive|focal)(allele)?|selallele",
            "allele",
            "derived(allele)?|der|da",
            "(effect|risk|tested)allele|ea",
        ],
        "alt": ["alt|alternat(e|ive)(allele)?|altallele"],
        "ref": ["ref|referenceallele|refallele"],
        "unclear": ["a[012]|allele[012ab]|alleles|(minor|major)(allele)?"],
        "populations": ["(pop|population)s?(code)?"],
    },
    enough=lambda roles: any(role in roles for role in ("variant", "id", "position", "start")),
)


class VariantColumns(NamedTuple):
    """The fields of `Variant`. An absent value is the empty string, or 0."""

    text: pa.StringArray
    contig: pa.StringArray
    position: pa.Int64Array
    id: pa.StringArray
    allele: pa.StringArray
    populations: pa.StringArray
    other_allele: pa.StringArray
    allele_is_alt: bool


def read_variant_columns(url: str) -> VariantColumns:
    table = read_table(url, _VOCABULARY)
    roles = dict(table.roles) if table.header else _guess_roles(table)
    if "unclear" in roles and "allele" not in roles and "alt" not in roles:
        raise problem(
            url,
            f"{table.name(roles['unclear'])} does not say which allele was selected. Name that allele's "
            "column `allele`, or remove the alleles to date the derived one.",
        )
    if (
        "position" in roles
        and "contig" not in roles
        and matches(table.cells(roles["position"])[:1], ".+:.+")[0]
    ):
        roles["variant"] = roles.pop("position")
    blank = pc.binary_repeat(table.rows, to_arrow(np.zeros(len(table), np.int64)))
    cells = {
        role: _cells(table, roles[role], blank) if role in roles else blank for role in _VOCABULARY.roles
    }
    placed = "contig" in roles and ("position" in roles or "start" in roles)
    spelled = _first(cells["variant"], cells["id"])
    if not placed and "variant" not in roles and "id" not in roles:
        message = f"the columns {listed(table.header, 10)} do not say where its variants are."
        raise problem(url, f"{message} It needs `variant`, `rsid`, or `contig` and `position`.")
    position = _positions(table, roles, cells) if placed else np.zeros(len(table), np.int64)
    parts = _parse(table, spelled, blank, position > 0)
    position = np.where(position > 0, position, to_numpy(parts["position"]))
    contig = _first(pc.replace_substring_regex(cells["contig"], r"^(\d+)\.0$", r"\1"), parts["contig"])
    contig = pc.binary_repeat(contig, to_arrow((position > 0).astype(np.int64)))
    allele_is_alt = "alt" in roles and "allele" not in roles
    # R and spreadsheets take a column of T for a column of truth values.
    column = pc.replace_substring_regex(
        pc.utf8_upper(cells["alt" if allele_is_alt else "allele"]), "^TRUE$", "T"
    )
    allele = _first(column, parts["allele"])
    other = _first(pc.utf8_upper(cells["ref"]) if allele_is_alt else blank, parts["other_allele"])
    rs_id = pc.if_else(pc.starts_with(cells["id"], "rs"), cells["id"], blank)
    place = _joined(contig, pc.cast(to_arrow(position), pa.string()))
    text = _joined(_first(spelled, place), pc.if_else(_is_filled(parts["allele"]), blank, column))
    return VariantColumns(
        text,
        contig,
        to_arrow(position),
        _first(rs_id, parts["id"]),
        allele,
        cells["populations"],
        other,
        allele_is_alt,
    )


def _guess_roles(table: Table) -> dict[str, int]:
    head = table.select(np.arange(min(len(table), 100)))
    kinds = ""
    for column in range(table.width):
        cells = head.cells(column)
        is_number, is_allele = (
            matches(cells, form).mean() > 0.5 for form in (r"[\d,.]*\d", _ALLELE + "|TRUE")
        )
        kinds += "n" if is_number and column else "a" if is_allele and column else "t"
    if kinds.startswith("tnn") and (head.positions(2) - head.positions(1) == 1).all():
        return {"contig": 0, "start": 1, "end": 2}
    layouts = {
        "t": ("variant",),
        "ta": ("variant", "allele"),
        "tn": ("contig", "position"),
        "tna": ("contig", "position", "allele"),
        "tnaa": ("contig", "position", "ref", "alt"),
        "tnt": ("contig", "position", "id"),
        "tnta": ("contig", "position", "id", "allele"),
        "tntaa": ("contig", "position", "id", "ref", "alt"),
        **dict.fromkeys(("tnna", "ttna"), ("id", "contig", "position", "allele")),
    }
    if kinds not in layouts:
        raise table.problem(
            0,
            "without a header, its columns are unclear. Name them: `variant`, `rsid`, or `contig` and "
            "`position`, and `allele` for the selected one.",
        )
    return {role: column for column, role in enumerate(layouts[kinds])}


def _cells(table: Table, column: int, blank: pa.StringArray) -> pa.StringArray:
    cells = table.cells(column)
    return pc.if_else(pc.match_substring_regex(cells, f"^({_NO_VALUE})$"), blank, cells)


def _positions(table: Table, roles: dict[str, int], cells: dict[str, pa.StringArray]) -> np.ndarray:
    """0 for a row that leaves both contig and position empty."""
    role = "position" if "position" in roles else "end" if "end" in roles else "start"
    rows = np.flatnonzero(matches(cells[role], ".+") | matches(cells["contig"], ".+"))
    placed = table if len(rows) == len(table) else table.select(rows)
    found = placed.positions(roles[role])
    placed.require(roles["contig"], placed.cells(roles["contig"]), ".+", "a contig")
    if role == "start" or (role == "end" and (found - placed.positions(roles["start"]) > 1).any()):
        raise problem(
            table.url, "a start may count from 0 or from 1. Give a column `position`, as in the VCF."
        )
    if not found.all():
        raise placed.problem(int(np.argmin(found)), "positions count from 1, as in the VCF.")
    position = np.zeros(len(table), np.int64)
    position[rows] = found
    return position


def _parse(
    table: Table, spelled: pa.StringArray, blank: pa.StringArray, placed: np.ndarray
) -> dict[str, pa.Array]:
    """The parts of each spelled variant. A row that is `placed` by its own columns needs none."""
    parts = dict.fromkeys(_PARTS, blank)
    done = np.zeros(len(table), bool)
    filled = to_numpy(pc.binary_length(spelled)) > 0
    for pattern in SPELLINGS:
        fits = matches(spelled, pattern) & ~done if (filled & ~done).any() else np.zeros_like(done)
        if fits.any():
            chosen = pc.cast(to_arrow(fits.view(np.uint8)), pa.bool_())
            found = pc.extract_regex(spelled.filter(chosen), f"^(?:{pattern})$")
            for field in found.type:
                parts[field.name] = pc.replace_with_mask(parts[field.name], chosen, found.field(field.name))
            done |= fits
    if not (done | placed).all():
        row = int(np.argmin(done | placed))
        found = (
            f"{quoted(spelled[row].as_py())} is not a variant" if filled[row] else "this row names no variant"
        )
        raise table.problem(row, f"{found}. Write it as {FORMS}.")
    digits = pc.utf8_lpad(pc.replace_substring(parts["position"], ",", ""), 1, "0")
    return parts | {
        "position": pc.cast(digits, pa.int64()),
        "id": pc.replace_substring_regex(parts["id"], r"^(?:RS|Rs|rS)(\d+)$", r"rs\1"),
        "allele": pc.utf8_upper(parts["allele"]),
        "other_allele": pc.utf8_upper(parts["other_allele"]),
    }


def _is_filled(cells: pa.StringArray) -> pa.BooleanArray:
    return pc.cast(pc.binary_length(cells), pa.bool_())


def _first(cells: pa.StringArray, otherwise: pa.StringArray) -> pa.StringArray:
    return pc.if_else(_is_filled(cells), cells, otherwise)


def _joined(left: pa.StringArray, right: pa.StringArray) -> pa.StringArray:
    """`left:right`, or `left` where there is no `right`."""
    return pc.utf8_rtrim(pc.binary_join_element_wise(left, right, split_lines(":")[0]), ":")
