"""VCF and BCF files.

No tabix or CSI index is ever used to find a record, so a stale one does no harm.
"""

import hashlib
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.genotypes.builds import landmarks_in, true_lengths
from tmrca_dask.genotypes.parse import bcf, text_kernels
from tmrca_dask.genotypes.parse.calls import Calls
from tmrca_dask.genotypes.parse.records import Address, Grid, Header, RecordBatch, Records, Volume
from tmrca_dask.genotypes.parse.stream import SLAB_BYTES, Stream, concurrently

VOLUME_BYTES = {"bgzf": 8 << 20, "none": 256 << 20}
MAX_LINE_BYTES = 64 << 20
MAX_HEADER_BYTES = 256 << 20
_COLUMN_LINE = re.compile(rb"^#CHROM[^\n]*\n", re.MULTILINE)
_FIRST_FIELDS = re.compile(rb"([^#\t\n][^\t\n]*)\t(\d{1,15})\t")
_CONTIG_LINE = re.compile(r"^##contig=<(.*)>\s*$", re.MULTILINE)
_ATTRIBUTE = re.compile(r'(\w+)=("(?:\\.|[^"\\])*"|[^,]*)')
_FAULTS = {
    text_kernels.FEW_COLUMNS: "has too few columns. Each needs nine, then one a sample, with tabs between",
    text_kernels.MANY_COLUMNS: "has more columns than the #CHROM line names. Mend one of the two",
    text_kernels.BAD_POSITION: "has a POS that is not a whole number. Write it in plain digits",
    text_kernels.BAD_CALL: "has a genotype for {sample} that is not of the form 0|1, 0/1, 0 or a dot",
    text_kernels.SECOND_HEADER: "is a second header. Join VCFs with `bcftools concat`, or name each one",
}
_BAD_BCF = "has a record that is not valid BCF. Write the file again with bcftools"


@dataclass(frozen=True)
class VcfFile:
    stream: Stream
    samples: tuple[str, ...]
    header_bytes: int
    is_bcf: bool

    @property
    def url(self) -> str:
        return self.stream.url

    @property
    def size_bytes(self) -> int:
        return self.stream.size_bytes

    @property
    def stamp(self) -> str:
        return self.stream.stamp

    @property
    def seekable(self) -> bool:
        return self.stream.compression != "gzip"

    @property
    def bytes_per_second(self) -> float:
        return 2e8 if self.stream.compression == "none" else 5e6

    def check_unchanged(self) -> None:
        self.stream.check_unchanged()

    def known_sorted(self) -> bool:
        """Tabix refuses unsorted files, so an index that is no older than the file vouches for it."""
        system, path = storage.filesystem(self.url)
        for index in (f"{path}.tbi", f"{path}.csi"):
            if self.stream.compression == "bgzf" and system.exists(index):
                try:
                    return bool(system.modified(index) >= system.modified(path))
                except NotImplementedError:
                    return True
        return False

    def volumes(self) -> list[Volume]:
        """Cut at the first line after every so many bytes. Gzip and BCF give no way to find one."""
        start = Address(0, self.header_bytes)
        step = VOLUME_BYTES.get(self.stream.compression, self.size_bytes)
        cuts = [(start, 0, "", 0)]
        if not self.is_bcf and self.size_bytes > step * 3 // 2:
            batch = next(self.batches(start, None), None)
            if batch:
                cuts = [(start, 0, batch.records.traits[0].contig, int(batch.records.position[0]))]
                offsets = range(step, self.size_bytes - step // 2, step)
                cuts += filter(None, concurrently(self.url, self._cut, offsets))
        stops = [*((cut[0], cut[1]) for cut in cuts[1:]), (None, self.size_bytes)]
        return [Volume(cut[0], *stop, *cut[2:]) for cut, stop in zip(cuts, stops, strict=True)]

    def _cut(self, offset: int) -> tuple[Address, int, str, int] | None:
        """The next line's address, the offset read up to, and its contig and position, if it is a record."""
        offset, text = self.stream.seek_point(offset), bytearray()
        for slab in self.stream.slabs(Address(offset, 0), size=1 << 16):
            searched = max(len(text) - 1024, 0)
            text += b"".join(slab.pieces)
            if 0 <= (newline := text.find(b"\n", searched)) < len(text) - 1024:
                fields = _FIRST_FIELDS.match(text, newline + 1)
                if not fields:
                    break
                contig = fields[1].decode(errors="replace")
                return Address(offset, newline + 1), slab.next_offset, contig, int(fields[2])
            if len(text) > MAX_LINE_BYTES:
                break
        return None

    def rough_records(self) -> int:
        text, share = self.stream.sample()
        if not self.is_bcf:
            return round((text.count(b"\n") - text.count(b"\n#")) / share)
        slab = next(self.stream.slabs(Address(0, self.header_bytes)), None)
        first = b"".join(slab.pieces) if slab else b""
        ends = list(bcf.record_ends(first))
        return round(len(text) / share * len(ends) / max(ends, default=1))

    def grid(self, volume: Volume, records: int) -> Grid:
        return Grid.ours(len(self.samples), records)

    def content_key(self, volume: Volume) -> str:
        tag = self.stream.version.get("etag")
        if tag and not self.url.startswith("http"):
            # An object store's tag stands for the content, which saves a download.
            return digest(tag, self.size_bytes, volume)
        hasher = hashlib.sha256()
        for offset in range(volume.start.offset, volume.reach, 1 << 23):
            hasher.update(self.stream.read(offset, min(offset + (1 << 23), volume.reach)))
        stop = volume.stop and (volume.stop.offset - volume.start.offset, volume.stop.skip)
        return digest(hasher.digest(), self.samples, volume.start.skip, stop)

    def batches(self, start: Address, stop: Address | None) -> Iterator[RecordBatch]:
        address, carried, last_line = start, b"", b""
        parse = partial(self._parse_bcf, self._header()) if self.is_bcf else self._parse
        # A BCF's header is parsed again for each slab.
        size = min(max(SLAB_BYTES, 64 * self.header_bytes * self.is_bcf), MAX_LINE_BYTES // 2)
        for slab in self.stream.slabs(start, stop, size):
            data = b"".join([carried, *slab.pieces])
            batch, used = parse(data, address)
            if len(batch.records):
                yield batch
            if used:
                address = Address(slab.address.offset, slab.address.skip + used - len(carried))
                last_line = data[max(used - 256, 0) : used]
            carried = data[used:]
            if len(carried) > MAX_LINE_BYTES:
                raise self._fault(f"has a record of over {MAX_LINE_BYTES >> 20} MB, which is the limit")
        if carried.strip() or (carried and self.is_bcf):
            if self.is_bcf or not self._is_whole(carried, last_line):
                raise self.stream.damaged(f"is cut off in its last record{self._quote(carried)}")
            yield self._parse(carried + b"\n", address)[0]

    def _is_whole(self, line: bytes, before: bytes) -> bool:
        """Editors drop a file's last newline. A cut shows as too few columns, or as half of a call."""
        columns = line.rstrip().split(b"\t")
        call, call_before = columns[-1], before.rstrip().rpartition(b"\t")[2]
        if len(columns) != 9 + len(self.samples) or call[-1:] in b"|/:":
            return False
        diploid, diploid_before = (re.match(rb"[^:]*[|/]", text) for text in (call, call_before))
        return bool(diploid or b":" in call or (call_before and not diploid_before))

    def _parse(self, data: bytes, address: Address) -> tuple[RecordBatch, int]:
        array = np.frombuffer(data, np.uint8)
        numbers, text, used, fault = text_kernels.index_lines(array)
        if fault:
            raise self._fault(f"has a record{self._quote(data[used:])} that {_FAULTS[fault]}")
        lines = str(text.data, errors="replace").split("\n")[:-1]
        numbers = numbers.copy()
        position, info_end, fields = numbers.T[:3]
        records = Records(position, info_end, fields, lines[0::3], lines[1::3], lines[2::3])

        def genotypes(rows: slice, calls: Calls) -> None:
            fault, row, sample = text_kernels.parse_calls(array, numbers[rows], calls)
            if fault:
                problem = _FAULTS[fault].format(sample=self.samples[min(sample, len(self.samples) - 1)])
                raise self._fault(f"has a record at {records.name(rows.start + row)} that {problem}")

        return RecordBatch(address, records, genotypes), used

    def _header(self) -> bytes:
        slabs = self.stream.slabs(Address(0, 0), Address(0, self.header_bytes), 1 << 16)
        return b"".join(piece for slab in slabs for piece in slab.pieces)

    def _parse_bcf(self, header: bytes, data: bytes, address: Address) -> tuple[RecordBatch, int]:
        return bcf.parse(header, data, len(self.samples), address, self._fault(_BAD_BCF))

    def _quote(self, line: bytes) -> str:
        words = line[:60].partition(b"\n")[0].decode(errors="replace").split()
        return "" if self.is_bcf else f" ({' '.join(words[:5])!r})"

    def _fault(self, text: str) -> InputError:
        return InputError(f"{storage.redact(self.url)} {text}.")


def open_vcf(url: str, info: Mapping[str, Any]) -> tuple[VcfFile, Header]:
    stream, name = Stream.open(url, info), storage.redact(url)
    data, header_bytes = _read_header(stream, name)
    binary = data.startswith(b"BCF")
    text = data[9 if binary else 0 : header_bytes].decode("utf-8-sig", errors="replace")
    column_line = text[text.rfind("\n#CHROM") + 1 :].rstrip("\0").rstrip()
    if "\t" not in column_line:
        raise InputError(f"{name}: the #CHROM line has no tabs. A VCF's columns are separated by tabs.")
    samples = tuple(sys.intern(sample.strip()) for sample in column_line.split("\t")[9:])
    lengths = _contig_lengths(tuple(_CONTIG_LINE.findall(text)))
    landmarks = {} if binary else landmarks_in(data.decode(errors="replace"))
    header = Header(samples, true_lengths(lengths, text), landmarks)
    return VcfFile(stream, samples, header_bytes, binary), header


@lru_cache(maxsize=1)
def _contig_lengths(lines: tuple[str, ...]) -> dict[str, int | None]:
    """Cached, since thousands of files may each declare the same thousands of scaffolds."""
    declared = (dict(_ATTRIBUTE.findall(line)) for line in lines)
    return {
        found.get("ID", ""): int(found["length"]) if found.get("length", "").isdecimal() else None
        for found in declared
    }


def _read_header(stream: Stream, name: str) -> tuple[bytes, int]:
    """The file's first bytes, and how many of them are the header."""
    data = bytearray()
    for slab in stream.slabs(Address(0, 0)):
        searched = data.rfind(b"\n") + 1
        data += b"".join(slab.pieces)
        if data.startswith(b"BCF\x02"):
            if len(data) >= (size := 9 + int.from_bytes(data[5:9], "little")):
                return bytes(data), size
        elif data.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise InputError(f"{name} is UTF-16 text. Save it as UTF-8.")
        elif data.startswith(b"\x1f\x8b"):
            raise InputError(f"{name} is compressed twice. Run gunzip on it once.")
        elif not data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"#"):
            raise InputError(f"{name} is not a VCF or BCF: it does not start with a ##fileformat line.")
        elif data.startswith(b"\xef\xbb\xbf#CHROM") and b"\n" in data:
            return bytes(data), data.index(b"\n") + 1
        elif line := _COLUMN_LINE.search(data, searched):
            return bytes(data), line.end()
        elif b"\r#CHROM" in data[searched:]:
            raise InputError(
                f"{name} ends its lines with carriage returns alone. Save it with Unix line ends."
            )
        elif re.search(rb"\n[^#\s]", data[max(searched - 1, 0) :]):
            raise InputError(f"{name} has no #CHROM line before its records, so its samples have no names.")
        if len(data) > MAX_HEADER_BYTES:
            raise InputError(f"{name} has a header of over {MAX_HEADER_BYTES >> 20} MB, which is the limit.")
    if re.search(rb"^#CHROM", data, re.MULTILINE):
        return bytes(data), len(data)
    raise stream.damaged("is cut off in its header")
