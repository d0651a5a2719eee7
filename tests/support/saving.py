"""The ways that people, Windows, R and spreadsheets save one table."""

import bz2
import codecs
import csv
import gzip
import io
from dataclasses import dataclass
from types import SimpleNamespace

from hypothesis import strategies as st


@dataclass(frozen=True)
class Style:
    separator: str = "\t"
    padded: bool = False
    quoted: bool = False
    newline: str = "\n"
    encoding: str = "utf-8"
    packing: str = "plain"
    comment: bool = False
    empty_rows: bool = False
    empty_column: bool = False
    final_newline: bool = True

    def save(self, path, rows):
        separator = self.separator
        text = io.StringIO()
        quoting = csv.QUOTE_ALL if self.quoted else csv.QUOTE_MINIMAL
        csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
        lines = text.getvalue().splitlines()
        if self.padded and not any(separator in str(cell) for row in rows for cell in row):
            lines = [line.replace(separator, separator + " ") for line in lines]
        if self.empty_column:
            lines = [line + separator for line in lines]
        if self.empty_rows:
            lines = [*lines[:2], separator * (len(rows[0]) - 1), "  ", *lines[2:], "", ""]
        if self.comment:
            lines = ["# Saved by Zoë; see the notes, please", *lines]
        saved = self.newline.join(lines) + self.newline * self.final_newline
        data = codecs.BOM_UTF16_BE + saved.encode("utf-16-be") if self.encoding == "utf-16-be" else None
        data = data or saved.encode(self.encoding)
        path.write_bytes({"plain": bytes, "gzip": gzip.compress, "bzip2": bz2.compress}[self.packing](data))
        return str(path)


styles = st.builds(
    Style,
    separator=st.sampled_from(["\t", " ", ",", ";"]),
    padded=st.booleans(),
    quoted=st.booleans(),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    packing=st.sampled_from(["plain", "gzip", "bzip2"]),
    comment=st.booleans(),
    empty_rows=st.booleans(),
    empty_column=st.booleans(),
    final_newline=st.booleans(),
)

scraps = st.lists(
    st.sampled_from(
        [*'\n\n\n\t\t ,;"#:.-', "1", "2", "0", "100", "2000", "1e-8", "1e400", "0.5", "chr2", "rs7", "A",
         "s1", "s2", "é", "pos", "cM", "chr", "start", "end", "rate", "sample", "pop", "allele", "variant",
         "nan", "9" * 25]
    ),
    max_size=30,
).map("".join)  # fmt: skip
"""Text that is nearly a table."""


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return str(path)


def headers(contigs=None, build=None, samples=()):
    """What side files need to know of the genomes' headers."""
    return SimpleNamespace(samples=tuple(samples), contigs=contigs or {}, build=build)
