"""YAML as plain values with their lines, read as people mean it and within limits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import problem, quoted
from tmrca_dask.core.text import read_text

MAX_BYTES = 5_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000
"""With every alias expanded, and likewise `MAX_BYTES`."""

Path = tuple[str | int, ...]

_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels."
_WORDS = {"true": True, "false": False, "null": None, "~": None}
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?", re.ASCII)


@dataclass
class Node:
    value: Any
    line: int
    children: dict[str | int, "Node"] = field(default_factory=dict)
    values: int = 1
    size_bytes: int = 0
    depth: int = 0

    def line_of(self, path: Path) -> int | None:
        """The line of the last key on this path that the file has. None for the top level."""
        node = self
        for key in path:
            if key not in node.children:
                break
            node = node.children[key]
        return None if node is self else node.line


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str
    line: int | None = None


@dataclass(frozen=True)
class Document:
    source: str
    """What messages call it."""
    top: Node
    problems: Sequence[Problem] = ()
    """Those that did not stop the reading."""


def read_document(url: str) -> Document:
    # Text copied from a web page has no-break spaces, which YAML takes for letters.
    text = read_text(url, MAX_BYTES).replace("\u00a0", " ")
    if found := re.search("^[^#\n]*\ufffd", text, re.MULTILINE):
        raise problem(url, "this is not UTF-8. Save the file as UTF-8.", text.count("\n", 0, found.end()) + 1)
    reader = _Reader(url, yaml.parse(text, yaml.CSafeLoader))
    try:
        return Document(url, reader.document(), reader.problems)
    except yaml.MarkedYAMLError as error:
        raise _syntax_problem(url, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise problem(url, "this line holds a control character. Remove it.", line) from None


def _syntax_problem(url: str, text: str, error: yaml.MarkedYAMLError) -> InputError:
    lines = text.split("\n")
    number = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    opened = error.context_mark.line if error.context_mark else number
    fence = next((at for at, line in enumerate(lines[: number + 1]) if line.startswith("```")), None)
    if "nesting depth" in str(error.problem):
        return problem(url, _TOO_DEEP, number + 1)
    if fence is not None:
        return problem(url, "this is a Markdown code fence. Remove it, and the closing one.", fence + 1)
    if re.match(r" *\t", lines[number]):
        return problem(url, "this line is indented with a tab. YAML takes only spaces.", number + 1)
    if re.search(r'"[^"]*\\', lines[number]):
        mend = "Write paths with /, or in single quotation marks."
    elif re.search(r"(^|[:\-\[,] *)[*{]", lines[number]):
        mend = "Put quotation marks round a value that starts with * or {."
    else:
        mend = "Check the indentation, the brackets, the quotation marks and the space after each colon."
    begun = f" ({error.context}, from line {opened + 1})" if error.context and opened != number else ""
    return problem(url, f"this is not valid YAML: {error.problem}{begun}. {mend}", number + 1)


class _Reader:
    """Builds values from the parser's events, so that nothing is expanded before it has been counted."""

    def __init__(self, url: str, events: Iterator[Any]) -> None:
        self.url = url
        self.events = events
        self.anchors: dict[str, Node] = {}
        self.problems: list[Problem] = []
        self.values = self.size_bytes = 0

    def document(self) -> Node:
        top = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), ())
                if top is not None and node.value is not None:
                    raise problem(
                        self.url, "a second document starts here. Remove the `---` above.", node.line
                    )
                top = top or node
        if top is None or top.value is None:
            raise problem(self.url, "it is empty.")
        return top

    def node(self, event: Any, path: Path) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"no anchor above is called {quoted(event.anchor)}."
                raise problem(
                    self.url, f"{message} Put quotation marks round a value that starts with *.", line
                )
            node = self.anchors[event.anchor]
            self.count(node.values, node.size_bytes, len(path) + node.depth, line)
            return node
        before = self.values, self.size_bytes
        self.count(1, len(getattr(event, "value", "")), len(path), line)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self.problems.append(
                Problem(path, f"tags such as {quoted(event.tag)} are not read. Remove it", line)
            )
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value if event.style or event.tag else _scalar(event.value), line)
            if path and not event.value and not event.style:
                mend = (
                    "Put a space after the colon" if ":" in str(path[-1]) else "Give one, or remove the line"
                )
                self.problems.append(Problem(path, f"it has no value. {mend}", line))
        else:
            node = (
                self.mapping(path, line)
                if isinstance(event, yaml.MappingStartEvent)
                else self.list(path, line)
            )
            node.depth = 1 + max((child.depth for child in node.children.values()), default=0)
        node.values, node.size_bytes = self.values - before[0], self.size_bytes - before[1]
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def list(self, path: Path, line: int) -> Node:
        items: dict[str | int, Node] = {}
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items[len(items)] = self.node(event, (*path, len(items)))
        return Node([item.value for item in items.values()], line, items)

    def mapping(self, path: Path, line: int) -> Node:
        own: dict[str | int, Node] = {}
        merged: dict[str | int, Node] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key_line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise problem(
                    self.url, "a key must be a word. Put quotation marks round the value.", key_line
                )
            key = event.value
            self.count(0, len(key), len(path), key_line)
            child = self.node(next(self.events), (*path, key))
            if key == "<<" and not event.style:
                for source in child.children.values() if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise problem(
                            self.url, "`<<` takes the alias of a mapping, as in `<<: *name`.", key_line
                        )
                    merged = source.children | merged
            elif key in own:
                message = f"it is given twice, here and on line {own[key].line}. Keep one"
                self.problems.append(Problem((*path, key), message, key_line))
            else:
                own[key] = Node(child.value, key_line, child.children, depth=child.depth)
        children = merged | own
        return Node({key: child.value for key, child in children.items()}, line, children)

    def count(self, values: int, size_bytes: int, depth: int, line: int) -> None:
        self.values += values
        self.size_bytes += size_bytes
        if depth > MAX_DEPTH:
            raise problem(self.url, _TOO_DEEP, line)
        if self.values > MAX_VALUES or self.size_bytes > MAX_BYTES:
            raise problem(
                self.url,
                f"with its aliases expanded, it passes the limit of {MAX_VALUES:,} values or {MAX_BYTES:,} "
                "bytes. Put a long list of variants in a file of its own.",
                line,
            )


def _scalar(text: str) -> Any:
    """A number only where it would print back the same, so that `007` and `1e5` can still be names.

    The models read the other numbers from their text.
    """
    if not text or text.lower() in _WORDS:
        return _WORDS.get(text.lower())
    if found := _NUMBER.fullmatch(text):
        number = float(text) if found[1] else int(text)
        return number if str(number) == text else text
    return text
