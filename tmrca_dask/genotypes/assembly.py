"""Whether a map or mask belongs to the same reference assembly as the genomes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from tmrca_dask.core.contigs import contig_key, match_contig
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.messages import file_name, problem

_HUMAN_CONTIGS = (*map(str, range(1, 23)), "X", "Y")
# fmt: off
HUMAN_LENGTHS = {
    "GRCh37": dict(zip(_HUMAN_CONTIGS, (
        249250621, 243199373, 198022430, 191154276, 180915260, 171115067, 159138663, 146364022,
        141213431, 135534747, 135006516, 133851895, 115169878, 107349540, 102531392, 90354753,
        81195210, 78077248, 59128983, 63025520, 48129895, 51304566, 155270560, 59373566,
    ), strict=True)),
    "GRCh38": dict(zip(_HUMAN_CONTIGS, (
        248956422, 242193529, 198295559, 190214555, 181538259, 170805979, 159345973, 145138636,
        138394717, 133797422, 135086622, 133275309, 114364328, 107043718, 101991189, 90338345,
        83257441, 80373285, 58617616, 64444167, 46709983, 50818468, 156040895, 57227415,
    ), strict=True)),
}
# fmt: on
_PSEUDOAUTOSOMAL = {
    "GRCh37": Intervals([0, 154_931_043], [2_699_520, 155_270_560]),
    "GRCh38": Intervals([0, 155_701_382], [2_781_479, 156_040_895]),
}
_BUILD_WORDS = {
    "NCBI36": "ncbi36|hg18|b36|build.?36",
    "GRCh37": "grch37|hg19|b37|build.?37|hs37d5",
    "GRCh38": "grch38|hg38|b38|build.?38|hs38",
    "T2T-CHM13": r"chm13(v2(\.0)?)?|hs1",
}
ELSEWHERE_BP = 1000
"""Catalogues place one indel a few bases apart. Builds move a site by far more."""
_AT_THE_END_BP = 150_000
_FAR_FROM_THE_END_BP = 400_000


def pseudoautosomal(build: str | None, contig: str) -> Intervals:
    """The bases of a human X that males have twice. Empty for any other contig."""
    return (
        _PSEUDOAUTOSOMAL.get(build or "", Intervals()) if contig_key(contig) in ("X", "23") else Intervals()
    )


def build_of_x(last: int) -> str | None:
    """The human build whose X a map would span, if it stops here."""
    ends = {build: found.starts[1] for build, found in _PSEUDOAUTOSOMAL.items()}
    return next((build for build, end in ends.items() if abs(last - end) < _FAR_FROM_THE_END_BP), None)


def builds_named(text: str) -> list[str]:
    """The human builds that a file name or comment mentions."""
    return [
        build
        for build, words in _BUILD_WORDS.items()
        if re.search(rf"(?<![a-z\d])({words})(?![a-z\d])", text.lower())
    ]


def build_name(text: str) -> str:
    """One spelling for each human build. Any other name stays as it is."""
    named = builds_named(f"b{text}" if text.isdigit() else text)
    return named[0] if len(named) == 1 else text


class ContigNames:
    """`match_contig`, quick for assemblies of many thousand scaffolds."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = dict.fromkeys(names)
        self._by_key = {contig_key(name): name for name in self.names}
        self._matched: dict[str, str | None] = {name: name for name in self.names}

    def match(self, name: str) -> str | None:
        if name not in self._matched:
            key = contig_key(name)
            found = self._by_key.get(key) or (match_contig(name, self.names) if len(key) <= 2 else None)
            self._matched[name] = found
        return self._matched[name]


@dataclass(frozen=True)
class Assembly:
    """What the genomes' headers and the job say of the reference."""

    lengths: Mapping[str, int | None]
    build: str | None

    @cached_property
    def contigs(self) -> ContigNames:
        return ContigNames(self.lengths)

    def spelling(self, contig: str, theirs: ContigNames) -> str | None:
        """A side file's name for one of the genomes' contigs. Its X is not 23 if the genomes have both."""
        found = theirs.match(contig)
        if found is None or self.contigs.match(found) not in (None, self.contigs.match(contig)):
            return None
        return found

    def length(self, contig: str) -> int | None:
        own = self.contigs.match(contig)
        return (self.lengths[own] if own else None) or _human_length(self.build, contig)

    def check_build(self, url: str, key: str, stated: str | None, hint: str = "") -> None:
        """Refuses a file whose build, as stated under `key`, else by its name or `hint`, is another."""
        named = [build_name(stated)] if stated else builds_named(file_name(url)) or builds_named(hint)
        if not self.build or not named or self.build.casefold() in map(str.casefold, named):
            return
        clash = f"this file is of {named[0]}, but the genomes are of {self.build}. Use a file of their build."
        if stated:
            raise problem(url, f"by `{key}.build`, {clash}")
        if self.build in _BUILD_WORDS:
            raise problem(url, f"by its name or layout, {clash} {self._unless(key)}")

    def check_end(self, url: str, line: int, contig: str, last: int) -> None:
        length = self.length(contig)
        # hg19 and GRCh37 are one build, but for two bases of the mitochondrion.
        if length and last > length and contig_key(contig) != "MT":
            of_build = f" in {self.build}" if self.build else ""
            raise problem(
                url,
                f"position {last:,} lies past the end of contig {contig}, which has {length:,} "
                f"bases{of_build}. The file is of another build: use one of the genomes' build, or correct "
                "their header if that length is wrong.",
                line,
            )

    def check_reach(self, url: str, key: str, contig: str, first: int, last: int) -> None:
        """Refuses a file that spans a chromosome and stops just where a shorter build of it does."""
        length = _human_length(self.build, contig)
        if not length or first > length / 3 or length - last < _FAR_FROM_THE_END_BP:
            return
        for build in HUMAN_LENGTHS:
            if 0 <= (_human_length(build, contig) or 0) - last < _AT_THE_END_BP:
                raise problem(
                    url,
                    f"contig {contig} stops at {last:,}, which is its end in {build}, but the genomes are "
                    f"of {self.build}, where it has {length:,} bases. Use a file of their build. "
                    f"{self._unless(key)}",
                )

    def _unless(self, key: str) -> str:
        return f"If either build is mistaken, give the genomes' as `build` or this file's as `{key}.build`."


def _human_length(build: str | None, contig: str) -> int | None:
    lengths = HUMAN_LENGTHS.get(build or "", {})
    return lengths.get(match_contig(contig, lengths) or "")
