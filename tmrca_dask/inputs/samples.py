"""Which samples belong to which populations."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import counted, file_name, listed, quoted, suggestion
from tmrca_dask.core.text import check_decoded
from tmrca_dask.inputs.sample_tables import NO_LABEL, SampleTable, loosely, read_sample_table

ALL = "all"
"""The label of every sample that the samples file lists, or of every sample if there is no such file."""


class Samples:
    """A sample index points into `names`, which are the genomes' own, in their order."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self.finest_populations: tuple[str, ...] = (ALL,)
        self._index = {_composed(name): index for index, name in enumerate(names)}
        self._members: dict[str, set[int]] = {ALL: set(range(len(names)))}
        self._population: dict[int, str] = {}
        self._parents: dict[int, set[int]] = {}
        self._doubts: dict[str, InputError] = {}
        self._absent: set[str] = set()
        self._sexes: dict[str, set[int]] = {}
        self._source = ""
        self._column = ""

    def members(self, label: str, *, keep_children: bool = False) -> NDArray[np.int64]:
        """Sorted sample indices. A child repeats its parents' haplotypes, so it is left out beside one."""
        label = _composed(label)
        if label in self._doubts:
            raise self._doubts[label]
        if label not in self._members:
            raise InputError(self._unknown(label))
        members = self._members[label]
        return np.array(sorted(members if keep_children else members - self._children(members)), np.int64)

    def named(self, names: Iterable[str]) -> NDArray[np.int64]:
        """The indices of these samples, in the order given and once each, whether listed or not."""
        wanted = list(dict.fromkeys(map(_composed, names)))
        if absent := [name for name in wanted if name not in self._index]:
            raise InputError(
                f"the genomes have no sample {listed(absent)}.{suggestion(absent[0], self.names)} "
                f"They have {listed(self.names, 3)}."
            )
        return np.array([self._index[name] for name in wanted], np.int64)

    def population_of(self, index: int) -> str | None:
        """Its label at the finest level, or None if the samples file gives it none."""
        if self._population:
            return self._population.get(index)
        return ALL if index in self._members[ALL] else None

    @property
    def sexes(self) -> dict[str, NDArray[np.int64]]:
        """The samples that the table calls male, and those that it calls female."""
        return {sex: np.array(sorted(members), np.int64) for sex, members in self._sexes.items()}

    def input_summary(self) -> Mapping[str, str]:
        if not self._source:
            return {"Samples": f"{len(self.names):,}, as one population named {ALL}"}
        groups = {label: self._members[label] for label in self.finest_populations}
        sizes = listed([f"{label} {len(members):,}" for label, members in groups.items()], 30)
        matched = self._members[ALL] | self._population.keys()
        children = {child for members in groups.values() for child in self._children(members)}
        notes = {
            f"listed but not in the genomes ({listed(sorted(self._absent), 2)})": len(self._absent),
            "in the genomes but not listed, and left out": len(self.names) - len(matched),
            "without a population": len(matched - self._population.keys()) if self._population else 0,
            "left out of populations as children of others in them": len(children),
        }
        text = f"{len(matched):,} matched in {self._source}{self._column}: {sizes}"
        return {
            "Samples": "; ".join([text, *(f"{count:,} {note}" for note, count in notes.items() if count)])
        }

    def _children(self, members: set[int]) -> set[int]:
        return {child for child in members & self._parents.keys() if self._parents[child] & members}

    def _unknown(self, label: str) -> str:
        if not self._source:
            return (
                f"there is no population {quoted(label)}: without a `samples` file, all samples form one, "
                f"named {ALL}. Add `samples`, with sample and population columns."
            )
        check_decoded("".join(self._members), self._source)
        return (
            f"no sample in the genomes has the population {quoted(label)} in {self._source}."
            f"{suggestion(label, self._members)} They are of {listed(self.finest_populations, 30)}."
        )

    def _take(self, found: SampleTable) -> dict[int, int]:
        """Notes a file's absent samples and parents. Returns the sample index of each row that has one."""
        self._absent |= {name for name in found.names if name and name not in self._index}
        rows = {row: self._index[name] for row, name in enumerate(found.names) if name in self._index}
        for row, sample in rows.items():
            if found.sexes and found.sexes[row]:
                self._sexes.setdefault(found.sexes[row], set()).add(sample)
        for parents in found.parents:
            for row, child in rows.items():
                if parents[row] != "0" and self._index.get(parents[row], child) != child:
                    self._parents.setdefault(child, set()).add(self._index[parents[row]])
        return rows

    def _take_list(self, label: str, source: str | Sequence[str]) -> set[int]:
        """From a file, or from names in the job itself."""
        if isinstance(source, str):
            return set(self._take(read_sample_table(source, self._index)).values())
        names = set(map(_composed, source))
        absent, near = sorted(names - self._index.keys()), set(map(loosely, self._index.keys() - names))
        slips = [name for name in absent if loosely(name) in near]
        if wrong := (absent if len(absent) == len(names) else slips):
            raise InputError(
                f"`samples`, population {quoted(label)}: the genomes have no sample {listed(wrong)}."
                f"{suggestion(wrong[0], self.names)} They have {listed(self.names, 3)}. "
                "A list holds names of samples. Give a file's path without brackets."
            )
        self._absent.update(absent)
        return {self._index[name] for name in names.difference(absent)}

    def _add_populations(self, found: SampleTable, rows: Mapping[int, int]) -> None:
        first_row: dict[int, int] = {}
        labels = _one_label_each(found.levels[0])
        for row, sample in rows.items():
            if labels[row] in NO_LABEL:
                continue
            check_decoded(labels[row], found.table.url, int(found.table.lines[row]))
            if self._population.setdefault(sample, labels[row]) != labels[row]:
                raise found.table.problem(
                    row,
                    f"{self.names[sample]} is in {quoted(labels[row])} here, but in "
                    f"{quoted(self._population[sample])} on line {found.table.lines[first_row[sample]]}. "
                    "Keep one.",
                )
            first_row.setdefault(sample, row)

    def _add_labels(self, found: SampleTable, rows: Mapping[int, int]) -> None:
        """A label that two columns use means what the earlier level says."""
        members: dict[str, set[int]] = {}
        for level in map(_one_label_each, found.levels):
            groups: dict[str, set[int]] = {}
            spellings: dict[str, dict[str, int]] = {}
            for row, sample in rows.items():
                if level[row] and level[row] not in members:
                    groups.setdefault(level[row], set()).add(sample)
                    spellings.setdefault(loosely(level[row]), {}).setdefault(level[row], row)
            for rows_by_label in (alike for alike in spellings.values() if len(alike) > 1):
                (one, first_row), (other, row) = list(rows_by_label.items())[:2]
                message = f"{quoted(other)} is nearly {quoted(one)} of line {found.table.lines[first_row]}."
                doubt = found.table.problem(row, f"{message} Spell them alike, or more differently.")
                self._doubts |= dict.fromkeys(rows_by_label, doubt)
            members |= groups
        self._members = {ALL: set(rows.values())} | members


def read_samples(
    source: str | Mapping[str, str | Sequence[str]] | None,
    names: Sequence[str],
    population_column: str | None = None,
) -> Samples:
    """From a table, from a list of samples for each population, or with neither as one population."""
    samples = Samples(names)
    if isinstance(source, str):
        found = read_sample_table(source, samples._index, population_column)
        rows = samples._take(found)
        samples._add_labels(found, rows)
        samples._source = storage.redact(file_name(source))
        if found.population_column is not None:
            samples._add_populations(found, rows)
            samples._column = f", by {found.table.name(found.population_column)}"
        labels = set(samples._population.values())
    elif source:
        groups = {_composed(label): samples._take_list(label, given) for label, given in source.items()}
        samples._members = {ALL: set().union(*groups.values())} | groups
        samples._population = {sample: label for label in reversed(groups) for sample in groups[label]}
        samples._source = counted(len(source), "list")
        labels = set(groups)
    else:
        labels = set()
    samples.finest_populations = tuple(sorted(labels, key=storage.natural_order)) or (ALL,)
    return samples


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _one_label_each(cells: Sequence[str]) -> list[str]:
    """IGSR writes `IBS,MSL` for a sample that a second collection labels otherwise. The first label holds."""
    labels = set(cells)
    return [cell.partition(",")[0] if cell.partition(",")[0] in labels else cell for cell in cells]
