"""Finds the sample, population and parent columns of a samples file."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from tmrca_dask.core.messages import listed, problem, quoted, suggestion
from tmrca_dask.core.text import check_decoded
from tmrca_dask.inputs.columns import Vocabulary, name_key
from tmrca_dask.inputs.table import TextTable, read_table

MAX_CELLS = 20_000_000
NO_LABEL = frozenset({"", ".", "-", "?", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "None", "NULL", "null"})

_SAMPLE = (
    "(sample|individual|indiv|ind|subject|specimen)s?(id|name|code)?|iid|id2",
    "id|name|s|accession|sgdpid",
)
_POPULATION = "(sub)?(pop|population)s?(code|id|label|name)?"
_GROUP = (
    "(superpop(ulation)?s?|group|cluster|clst|breed|deme|ecotype|cohort|ancestry|(sub)?species|lineage)"
    "(code|id|label|name)?"
)
_PLACE = "region|continent|country|location|locality|site|origin|ethnicity|label"
_NOT_A_GROUP = "sex|gender|fid|id1|family(id)?|missing|pheno(type)?|notes?|comments?|age|relationship|ploidy"
_SEXES = {
    **dict.fromkeys(("m", "male", "man", "xy", "zz"), "male"),
    **dict.fromkeys(("f", "female", "woman", "xx", "zw"), "female"),
    **dict.fromkeys(("u", "unknown"), ""),
}
_PLINK_SEXES = {"1": "male", "2": "female"}

_VOCABULARY = Vocabulary(
    {
        "sample": _SAMPLE,
        "population": [_POPULATION, _GROUP, _PLACE],
        "father": ["(father|paternal|pat|sire|dad)(id)?|pid"],
        "mother": ["(mother|maternal|mat|dam|mom|mum)(id)?|mid"],
        "sex": ["(genetic|inferred|reported)?(sex|gender)"],
        "other": [_NOT_A_GROUP],
    },
    enough=bool,
)


@dataclass(frozen=True)
class SampleTable:
    table: TextTable
    names: Sequence[str]
    """Of each row. Empty where the row has none."""
    levels: Sequence[Sequence[str]]
    """Each column of labels: the populations first, if there are any."""
    population_column: int | None
    parents: Sequence[Sequence[str]]
    sexes: Sequence[str] = ()
    """Of each row: male, female, or empty."""


def read_sample_table(url: str, known: Collection[str], population_column: str | None = None) -> SampleTable:
    """The sample column is the one that holds the most `known` names."""
    table = read_table(url, replace(_VOCABULARY, data_words=known))
    if table.width * len(table) > MAX_CELLS:
        raise problem(
            url, f"it has more than the limit of {MAX_CELLS:,} cells. Keep the columns that are needed."
        )
    columns = [table.texts(column) for column in range(table.width)]
    if len(table) == 1 and not table.header and len({cell for (cell,) in columns if cell in known}) > 1:
        table = replace(table, lines=table.lines.repeat(table.width))
        return SampleTable(table, [cell for (cell,) in columns], [], None, [])
    as_listed = list(columns)
    sample = _spell_as_plink(table, columns, known)
    sample = _sample_column(table, columns, known) if sample is None else sample
    rows = [row for row, name in enumerate(columns[sample]) if name in known]
    _check_rows(table, columns, rows, sample, known)
    parents = [table.roles[role] for role in ("father", "mother") if role in table.roles]
    others = [column for column in range(table.width) if column != sample and column not in parents]
    filled = {column: [columns[column][row] for row in rows] for column in others}
    sex = table.roles.get(
        "sex", next((at for at in others if _distinct(filled[at]) and _is_sex(filled[at])), None)
    )
    is_fam = not table.header and sample == 1 and table.width >= 6 and set(filled[4]) <= {"0", "1", "2", "-9"}
    if is_fam:
        # PLINK's .fam: family, sample, father, mother, sex and phenotype.
        parents, others, sex = [2, 3], [0], 4
    if columns[sample] is not as_listed[sample]:
        for column in parents:
            columns[column] = filled[column] = _plink_names(as_listed[0], columns[column], known)
    population: int | None
    if population_column is not None:
        population = _named_column(table, population_column)
    elif table.header:
        population = _finest_named(table, {column: filled[column] for column in others})
    elif is_fam:
        related = any(name in known for column in parents for name in filled[column])
        population = 0 if _is_grouping(filled[0]) and not related else None
    else:
        population = _finest_unnamed(filled, sample, [as_listed[sample][row] for row in rows])
    levels = (
        others if population is None else [population, *(other for other in others if other != population)]
    )
    return SampleTable(
        table,
        columns[sample],
        [columns[level] for level in levels],
        population,
        [columns[at] for at in parents],
        [] if sex is None else [(_SEXES | _PLINK_SEXES).get(loosely(cell), "") for cell in columns[sex]],
    )


def _spell_as_plink(table: TextTable, columns: list[list[str]], known: Collection[str]) -> int | None:
    """PLINK's VCFs name each sample FID_IID. If these do, respells the column of samples, and returns it."""
    most = max(sum(name in known for name in column) for column in columns)
    if most == len(table):
        return None
    candidates = dict.fromkeys([table.roles.get("sample", min(1, table.width - 1)), 0])
    spelled = {column: _plink_names(columns[0], columns[column], known) for column in candidates}
    found = {column: len({name for name in names if name in known}) for column, names in spelled.items()}
    best = max(found, key=found.__getitem__)
    if found[best] <= most:
        return None
    columns[best] = spelled[best]
    return best


def _plink_names(families: Sequence[str], names: Sequence[str], known: Collection[str]) -> list[str]:
    return [
        next((whole for first in (family, name, "0") if (whole := f"{first}_{name}") in known), name)
        for family, name in zip(families, names, strict=True)
    ]


def loosely(name: str) -> str:
    """What is left of a name once case, width, a full stop and a spreadsheet's taste in numbers are gone."""
    folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    number = folded.removesuffix(".0")
    return number.lstrip("0") or "0" if number.isdecimal() else folded


def _sample_column(table: TextTable, columns: Sequence[Sequence[str]], known: Collection[str]) -> int:
    found = [len({name for name in column if name in known}) for column in columns]
    if not any(found):
        names = [name for name in columns[table.roles.get("sample", 0)] if name]
        raise problem(
            table.url,
            f"none of its samples is in the genomes. It lists {listed(names, 3) or 'none'}; they have "
            f"{listed(list(known), 3)}. Use the genomes' names.",
        )
    named = table.roles.get("sample")
    if named is not None and 2 * found[named] > max(found):
        return named
    # PLINK's files begin with a family, which is often the sample again.
    is_second = not table.header and len(found) > 1 and found[1] >= found[0] and table.width >= 6
    return 1 if is_second and found[1] == max(found) else found.index(max(found))


def _check_rows(
    table: TextTable,
    columns: Sequence[Sequence[str]],
    rows: Sequence[int],
    sample: int,
    known: Collection[str],
) -> None:
    """Refuses rows that would quietly lose a sample, or give it another column's value."""
    unlisted = {loosely(name): name for name in set(known) - set(columns[sample])}
    for row, name in enumerate(columns[sample]):
        if name not in known and loosely(name) in unlisted:
            message = f"{quoted(name)} is not in the genomes, but {quoted(unlisted[loosely(name)])} is."
            raise table.problem(row, f"{message} Spell it as they do.")
        check_decoded(name, table.url, int(table.lines[row]))
    usual = len(table.header) or min(table.widths[rows])
    for row in rows if table.header or table.separator == " " else ():
        if table.widths[row] > usual and any(
            column[row] for column in columns[usual:] or [table.texts(usual)]
        ):
            raise table.problem(
                row,
                f"this row has {table.widths[row]} cells where {usual} are expected. Give every column a "
                "name, and put quotation marks round a cell that holds the separator.",
            )


def _named_column(table: TextTable, name: str) -> int:
    keys = [name_key(title) for title in table.header]
    if name_key(name) in keys:
        return keys.index(name_key(name))
    if name.isdecimal() and 0 < int(name) <= table.width:
        return int(name) - 1
    raise problem(
        table.url,
        f"it has no column {quoted(name)}, which `population_column` names.{suggestion(name, table.header)} "
        f"Its columns are {listed(table.header, 20) or f'1 to {table.width}'}.",
    )


def _finest_named(table: TextTable, filled: dict[int, list[str]]) -> int | None:
    keys = {column: name_key(title) for column, title in enumerate(table.header) if column in filled}
    for pattern in (_POPULATION, _GROUP, _PLACE):
        if named := [column for column, key in keys.items() if re.fullmatch(pattern, key)]:
            count = {keys[column]: sum(label not in NO_LABEL for label in filled[column]) for column in named}
            # A population's name is only its code at length, unless some have no code.
            coded = [
                column
                for column in named
                if not keys[column].endswith("name")
                or count.get(keys[column].removesuffix("name") + "code", -1) < count[keys[column]]
            ]
            return max(coded, key=lambda column: _distinct(filled[column]))
    unknown = [
        column
        for column, key in keys.items()
        if key
        and not re.fullmatch(_NOT_A_GROUP, key)
        and _distinct(filled[column])
        and not _is_sex(filled[column])
    ]
    repeating = [column for column in unknown if len(set(filled[column])) < len(filled[column])]
    if len(repeating) > 1 or (repeating and "pop" not in keys[repeating[0]] and table.width > 2):
        raise problem(
            table.url,
            "no column is called population, and it could be "
            f"{listed([table.header[at] for at in repeating])}. Say which with `population_column`, or "
            "remove them for one population.",
        )
    return next(iter(repeating), None)


def _finest_unnamed(filled: dict[int, list[str]], sample: int, names: Sequence[str]) -> int | None:
    labels = {
        column: cells
        for column, cells in filled.items()
        if _distinct(cells) and cells != names and not _is_sex(cells)
    }
    after = [column for column in labels if column > sample]
    # A later column is finer only if it splits the first one's groups: 1 and 2 for sex cut across them.
    for column in after[1:]:
        pairs = set(zip(labels[column], labels[after[0]], strict=True))
        if len(pairs) == len(set(labels[column])) > len(set(labels[after[0]])) and _is_grouping(
            labels[column]
        ):
            after[0] = column
    return next(iter(after or [column for column, cells in labels.items() if _is_grouping(cells)]), None)


def _distinct(cells: Sequence[str]) -> int:
    return len(set(cells) - NO_LABEL)


def _is_sex(cells: Sequence[str]) -> bool:
    return {cell.lower() for cell in set(cells) - NO_LABEL} <= _SEXES.keys()


def _is_grouping(cells: Sequence[str]) -> bool:
    return 2 * len(set(cells)) <= len(cells) and set(cells) != {"0"}
