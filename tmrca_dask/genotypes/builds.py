"""Which reference assembly the genomes are on, by their headers and by where well-known variants lie."""

import re
from collections.abc import Mapping, Sequence

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.assembly import HUMAN_LENGTHS, build_name, builds_named
from tmrca_dask.genotypes.parse.records import Header

LANDMARKS = {
    "rs2814778": ("1", {"GRCh37": 159174683, "GRCh38": 159204893}),
    "rs3827760": ("2", {"GRCh37": 109513601, "GRCh38": 108897145}),
    "rs4988235": ("2", {"GRCh37": 136608646, "GRCh38": 135851076}),
    "rs1229984": ("4", {"GRCh37": 100239319, "GRCh38": 99318162}),
    "rs16891982": ("5", {"GRCh37": 33951693, "GRCh38": 33951588}),
    "rs334": ("11", {"GRCh37": 5248232, "GRCh38": 5227002}),
    "rs671": ("12", {"GRCh37": 112241766, "GRCh38": 111803962}),
    "rs12913832": ("15", {"GRCh37": 28365618, "GRCh38": 28120472}),
    "rs1426654": ("15", {"GRCh37": 48426484, "GRCh38": 48134287}),
    "rs17822931": ("16", {"GRCh37": 48258198, "GRCh38": 48224287}),
    "rs429358": ("19", {"GRCh37": 45411941, "GRCh38": 44908684}),
}
"""Much-studied variants. Lifting a file over moves them, though it often leaves the header as it was."""
_UNKNOWN_LENGTH = 2**31 - 1
_MEND = "Correct whichever is wrong: `build`, or the header, with `bcftools reheader --fai`."


def _by_landmarks(found: Mapping[str, tuple[str, int]]) -> tuple[str, str] | None:
    """A build, and the evidence for it."""
    for name, (contig, position) in found.items():
        for build, expected in LANDMARKS[name][1].items():
            if (contig_key(contig), position) == (LANDMARKS[name][0], expected):
                return build, f"{name} is at {contig}:{position}, as in {build}"
    return None


def _by_lengths(lengths: Mapping[str, int | None]) -> tuple[str, str] | None:
    for contig, length in lengths.items():
        for build, known in HUMAN_LENGTHS.items():
            if length and known.get(contig_key(contig)) == length:
                return build, f"its header gives contig {contig} {length:,} bases, as in {build}"
    return None


def true_lengths(lengths: Mapping[str, int | None], header: str) -> Mapping[str, int | None]:
    """Without those that only stand in for a length: PLINK writes the last position, and others 2**31 - 1."""
    if re.search(r"source\W+PLINK", header) and not _by_lengths(lengths):
        return dict.fromkeys(lengths)
    if _UNKNOWN_LENGTH in lengths.values():
        return {contig: None if length == _UNKNOWN_LENGTH else length for contig, length in lengths.items()}
    return lengths


def landmarks_in(text: str) -> dict[str, tuple[str, int]]:
    """From some lines of VCF."""
    found = {}
    for match in re.finditer(rf"\t({'|'.join(LANDMARKS)})\t", text) if "\trs" in text else ():
        fields = text[text.rfind("\n", 0, match.start()) + 1 : match.start()].split("\t")
        if len(fields) == 2 and fields[1].isdecimal():
            found[match[1]] = fields[0], int(fields[1])
    return found


def settle_build(
    headers: Sequence[tuple[str, Header]], stated: str | None
) -> tuple[str | None, dict[str, int | None]]:
    """The build, and each declared contig's length. Refuses files that contradict each other or the job."""
    build = build_name(stated) if stated else None
    claim = f"the job says `build: {stated}`"
    lengths: dict[str, int | None] = {}
    spelling: dict[str, str] = {}
    for url, header in headers:
        declared = _by_lengths(header.contigs)
        shown = _by_landmarks(header.landmarks) or declared
        # A name that is no human build's may be the user's own word for this one.
        if shown and build and shown[0] != build and builds_named(build):
            mend = _MEND if stated else "Use files of one build."
            raise InputError(f"{storage.redact(url)}: {shown[1]}, but {claim}. {mend}")
        if shown and not build:
            build, claim = shown[0], f"{storage.redact(url)} is of {shown[0]}"
        for contig, length in header.contigs.items():
            key = contig_key(contig)
            if shown and declared and shown[0] != declared[0]:
                length = HUMAN_LENGTHS[shown[0]].get(key)
            name = spelling.setdefault(key, contig)
            lengths[name] = max(lengths.get(name) or 0, length or 0) or None
    return build, lengths


def check_landmarks(url: str, found: Mapping[str, tuple[str, int]], build: str | None) -> None:
    shown = _by_landmarks(found)
    if shown and build and shown[0] != build and builds_named(build):
        raise InputError(
            f"{storage.redact(url)}: {shown[1]}, but its header or the job says {build}. {_MEND}"
        )


def check_length(url: str, contig: str, last: int, length: int | None, build: str | None) -> None:
    length = length or HUMAN_LENGTHS.get(build or "", {}).get(contig_key(contig))
    # The specification puts a telomere one base past the end.
    if length and last > length + 1:
        raise InputError(
            f"{storage.redact(url)}: the record at {contig}:{last} lies past the end of its contig, "
            f"which has {length:,} bases{f' in {build}' if build else ''}. {_MEND}"
        )
