"""YAML as plain values with their lines, read as people mean it and within limits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import problem, quoted
from tmrca_dask.core.text import check_decoded, read_text

MAX_BYTES = 5_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000
"""With every alias expanded, and likewise `MAX_BYTES`."""

Path = tuple[str | int, ...]

_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels."
_TOO_LARGE = (
    f"with its aliases expanded, it passes the limit of {MAX_VALUES:,} values or {MAX_BYTES:,} bytes. "
    "Put a long list of variants in a file of its own."
)
_WORD_TAG = "?"
_PLAIN_TAGS = (_WORD_TAG, *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map")))
_WORDS = {"true": True, "false": False, "null": None, "~": None}
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?", re.ASCII)


@dataclass
class Node:
    value: Any
    line: int
    children: dict[str | int, "Node"] = field(default_factory=dict)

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
    return parse_document(read_text(url, MAX_BYTES).replace("\u00a0", " "), url)


def parse_document(text: str, source: str) -> Document:
    try:
        documents = list(yaml.compose_all(text, _Composer))
    except RecursionError:
        raise problem(source, _TOO_DEEP) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_problem(source, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise problem(source, "this line holds a control character. Remove it.", line) from None
    reader = _Reader(source)
    nodes = [node for found in documents if (node := reader.node(found, ())).value is not None]
    if not nodes:
        raise problem(source, "it is empty.")
    if len(nodes) > 1:
        raise problem(source, "a second document starts here. Remove the `---` above.", nodes[1].line)
    return Document(source, nodes[0], reader.problems)


class _Composer(yaml.composer.Composer, yaml.CBaseLoader):
    """Resolves no plain word to a type. Its recursion is Python's, as libyaml's would overflow the stack."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return _WORD_TAG if kind is yaml.ScalarNode else super().resolve(kind, value, implicit)


def _syntax_problem(url: str, text: str, error: yaml.MarkedYAMLError) -> InputError:
    lines = text.split("\n")
    number = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    opened = error.context_mark.line if error.context_mark else number
    fence = next((at for at, line in enumerate(lines[: number + 1]) if line.startswith("```")), None)
    if "nesting depth" in str(error.problem):
        return problem(url, _TOO_DEEP, number + 1)
    if "undefined alias" in str(error.problem):
        mend = "Put quotation marks round a value that starts with *."
        return problem(url, f"no anchor above is called {str(error.problem).split()[-1]}. {mend}", number + 1)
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
    """Turns composed nodes into values, and counts what aliases expand to as it goes."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.problems: list[Problem] = []
        self.values = self.size_bytes = 0

    def node(self, found: Any, path: Path) -> Node:
        line = found.start_mark.line + 1
        self.values += 1
        self.size_bytes += len(found.value)
        if len(path) > MAX_DEPTH:
            raise problem(self.source, _TOO_DEEP, line)
        if self.values > MAX_VALUES or self.size_bytes > MAX_BYTES:
            raise problem(self.source, _TOO_LARGE, line)
        if found.tag not in _PLAIN_TAGS:
            self.problems.append(
                Problem(path, f"tags such as {quoted(found.tag)} are not read. Remove it", line)
            )
        if isinstance(found, yaml.MappingNode):
            children = self.children(found, path)
            return Node({key: child.value for key, child in children.items()}, line, children)
        if isinstance(found, yaml.SequenceNode):
            children = {at: self.node(item, (*path, at)) for at, item in enumerate(found.value)}
            return Node([item.value for item in children.values()], line, children)
        check_decoded(found.value, self.source, line)
        if path and not found.value and not found.style:
            mend = "Put a space after the colon" if ":" in str(path[-1]) else "Give one, or remove the line"
            self.problems.append(Problem(path, f"it has no value. {mend}", line))
        return Node(found.value if found.style or found.tag != _WORD_TAG else _scalar(found.value), line)

    def children(self, mapping: Any, path: Path) -> dict[str | int, Node]:
        own: dict[str | int, Node] = {}
        merged: dict[str | int, Node] = {}
        for key_node, value_node in mapping.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise problem(self.source, "a key must be a word. Put quotation marks round the value.", line)
            check_decoded(key, self.source, line)
            self.size_bytes += len(key)
            child = self.node(value_node, (*path, key))
            if key == "<<" and not key_node.style:
                for source in child.children.values() if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise problem(
                            self.source, "`<<` takes the alias of a mapping, as in `<<: *name`.", line
                        )
                    merged = source.children | merged
            elif key in own:
                message = f"it is given twice, here and on line {own[key].line}. Keep one"
                self.problems.append(Problem((*path, key), message, line))
            else:
                own[key] = Node(child.value, line, child.children)
        return merged | own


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
