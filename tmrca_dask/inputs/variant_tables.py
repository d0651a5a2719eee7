"""Files of variants."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tmrca_dask.core.messages import listed, problem, quoted
from tmrca_dask.inputs.cells import matches
from tmrca_dask.inputs.columns import CONTIG_NAMES, Vocabulary
from tmrca_dask.inputs.table import TextTable, read_table
from tmrca_dask.inputs.variant_spellings import ALLELE, FORMS, SPELLINGS, Variant

_BLOCK_ROWS = 50_000
_PARTS = ("contig", "position", "id", "allele", "other_allele")
_BUILD = "(bp)?(b3[78]|hg19|hg38|grch3[78])?"
_NO_VALUE = pa.array([".", "NA", "N/A", "n/a", "#N/A", "nan", "NaN"])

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


@dataclass(frozen=True)
class VariantTable:
    """A file's variants, held as Arrow columns and made into objects only as they are iterated."""

    blocks: Sequence[VariantColumns]

    def __len__(self) -> int:
        return sum(len(block.text) for block in self.blocks)

    def __iter__(self) -> Iterator[Variant]:
        for block in self.blocks:
            cells = (column.to_pylist() for column in block[:-1])
            for text, contig, position, name, allele, labels, other in zip(*cells, strict=True):
                yield Variant(
                    text,
                    contig or None,
                    position or None,
                    name or None,
                    allele or None,
                    _labels(labels) if labels else (),
                    other or None,
                    block.allele_is_alt,
                )

    @property
    def populations(self) -> list[str]:
        """Every label that its rows name."""
        cells = (cell for block in self.blocks for cell in pc.unique(block.populations).to_pylist())
        return list(dict.fromkeys(label for cell in cells for label in _labels(cell)))


def _labels(cell: str) -> tuple[str, ...]:
    return tuple(label.strip() for label in re.split("[,;|]", cell) if label.strip())


def read_variants(url: str) -> VariantTable:
    table = read_table(url, _VOCABULARY)
    roles = _checked_roles(table) if table.header else _guess_roles(table)
    return VariantTable([_read_block(block, roles) for block in table.blocks(_BLOCK_ROWS)])


def _read_block(table: TextTable, roles: dict[str, int]) -> VariantColumns:
    blank = pc.binary_repeat(table.rows, pa.array(np.zeros(len(table), np.int64)))
    cells = dict.fromkeys(_VOCABULARY.roles, blank) | {
        role: _cells(table, at, blank) for role, at in roles.items()
    }
    contig, position = _places(table, roles, cells)
    has_rs_id = matches(cells["id"], r"rs\d+")
    rs_id = pc.if_else(pa.array(has_rs_id), cells["id"], blank)
    spelled = _first(cells["variant"], cells["id"])
    parts = _parse(table, spelled, blank, settled=(position > 0) | has_rs_id)
    position = np.where(position > 0, position, np.asarray(parts["position"]))
    contig = _first(contig, parts["contig"])

    allele_is_alt = "alt" in roles and "allele" not in roles
    reference, alternate = _bases(cells["ref"]), _bases(cells["alt"])
    allele = alternate if allele_is_alt else _bases(cells["allele"])
    other = pc.if_else(pc.equal(allele, alternate), reference, blank)
    if not pc.all(_is_filled(spelled)).as_py():
        spelled = _first(spelled, _joined(contig, pc.cast(pa.array(position), pa.string())))
    return VariantColumns(
        _joined(spelled, pc.if_else(_is_filled(parts["allele"]), blank, allele)),
        contig,
        pa.array(position),
        _first(rs_id, parts["id"]),
        _first(allele, parts["allele"]),
        cells["populations"],
        _first(other, parts["other_allele"]),
        allele_is_alt,
    )


def _checked_roles(table: TextTable) -> dict[str, int]:
    roles = dict(table.roles)
    if "unclear" in roles and "allele" not in roles and "alt" not in roles:
        raise problem(
            table.url,
            f"{table.name(roles['unclear'])} does not say which allele was selected. Name that allele's "
            "column `allele`, or remove the alleles to date the derived one.",
        )
    if (
        "position" in roles
        and "contig" not in roles
        and ":" in next(table.blocks(1)).texts(roles["position"])[0]
    ):
        roles["variant"] = roles.pop("position")
    if not (_has_places(roles) or "variant" in roles or "id" in roles):
        message = f"the columns {listed(table.header, 10)} do not say where its variants are."
        raise problem(table.url, f"{message} It needs `variant`, `rsid`, or `contig` and `position`.")
    return roles


def _has_places(roles: dict[str, int]) -> bool:
    return "contig" in roles and ("position" in roles or "start" in roles)


def _guess_roles(table: TextTable) -> dict[str, int]:
    head = next(table.blocks(100))
    kinds = ""
    for column in range(table.width):
        cells = head.cells(column)
        is_number, is_allele = (
            matches(cells, form).mean() > 0.5 for form in (r"[\d,.]*\d", ALLELE + "|TRUE")
        )
        kinds += "n" if is_number and column else "a" if is_allele and column else "t"
    if kinds.startswith("tnn") and (head.positions(2) - head.positions(1) == 1).all():
        return {"contig": 0, "start": 1, "end": 2}
    if kinds == "tnn" and matches(head.cells(2), r"\d").all():
        kinds = "tna"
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


def _cells(table: TextTable, column: int, blank: pa.StringArray) -> pa.StringArray:
    cells = table.cells(column)
    return pc.if_else(pc.is_in(cells, _NO_VALUE), blank, cells)


def _bases(cells: pa.StringArray) -> pa.StringArray:
    """R and spreadsheets take a column of T for a column of truth values."""
    return pc.replace_substring(pc.ascii_upper(cells), "TRUE", "T")


def _places(
    table: TextTable, roles: dict[str, int], cells: dict[str, pa.StringArray]
) -> tuple[pa.StringArray, NDArray[np.int64]]:
    """The contig and position columns. A row may leave both empty."""
    codes, position = np.zeros((2, len(table)), np.int64)
    groups = {}
    if _has_places(roles):
        role = "position" if "position" in roles else "end" if "end" in roles else "start"
        rows = np.flatnonzero(np.asarray(pc.binary_length(_first(cells[role], cells["contig"]))))
        placed = table if len(rows) == len(table) else table.select(rows)
        position[rows] = found = placed.positions(roles[role])
        groups = placed.groups(roles["contig"])
        if role == "start" or (role == "end" and (found - placed.positions(roles["start"]) > 1).any()):
            message = "a start may count from 0 or from 1. Give a column `position`, as in the VCF."
            raise problem(table.url, message)
        if not found.all():
            raise placed.problem(int(np.argmin(found)), "positions count from 1, as in the VCF.")
        for code, members in enumerate(groups.values(), 1):
            codes[rows[members]] = code
    return pa.array(["", *groups]).take(pa.array(codes)), position


def _parse(
    table: TextTable, spelled: pa.StringArray, blank: pa.StringArray, settled: NDArray[np.bool_]
) -> dict[str, pa.Array]:
    """The parts of each spelled variant. In a row that other columns have `settled`, it may be any label."""
    parts = dict.fromkeys(_PARTS, blank)
    done = np.zeros(len(table), bool)
    filled = np.asarray(pc.binary_length(spelled)) > 0
    for pattern in SPELLINGS:
        fits = matches(spelled, pattern) & ~done if (filled & ~done).any() else np.zeros_like(done)
        if fits.any():
            chosen = pa.array(fits)
            found = pc.extract_regex(spelled.filter(chosen), f"^(?:{pattern})$")
            for field in found.type:
                parts[field.name] = pc.replace_with_mask(parts[field.name], chosen, found.field(field.name))
            done |= fits
    if not (done | settled).all():
        row = int(np.argmin(done | settled))
        found = (
            f"{quoted(spelled[row].as_py())} is not a variant" if filled[row] else "this row names no variant"
        )
        raise table.problem(row, f"{found}. Write it as {FORMS}.")
    digits = pc.utf8_lpad(pc.replace_substring(parts["position"], ",", ""), 1, "0")
    return parts | {
        "position": pc.cast(digits, pa.int64()),
        "id": pc.if_else(
            pa.array(matches(parts["id"], r"(?i)rs\d+")), pc.ascii_lower(parts["id"]), parts["id"]
        ),
        "allele": pc.utf8_upper(parts["allele"]),
        "other_allele": pc.utf8_upper(parts["other_allele"]),
    }


def _is_filled(cells: pa.StringArray) -> pa.BooleanArray:
    return pc.cast(pc.binary_length(cells), pa.bool_())


def _first(cells: pa.StringArray, otherwise: pa.StringArray) -> pa.StringArray:
    return pc.if_else(_is_filled(cells), cells, otherwise)


def _joined(left: pa.StringArray, right: pa.StringArray) -> pa.StringArray:
    """`left:right`, or `left` where there is no `right`."""
    return pc.utf8_rtrim(pc.binary_join_element_wise(left, right, ":"), ":")
