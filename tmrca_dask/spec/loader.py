"""YAML to validated models, with every problem reported at once."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed, quoted, suggestion
from tmrca_dask.spec.document import Document, Path, Problem, read_document

ModelType = TypeVar("ModelType", bound=BaseModel)

_MOST_SHOWN = 40
_OTHER_NAMES = {
    "vcf": "genomes",
    "mu": "mutation_rate",
    "ne": "effective_size",
    "nsel": "carriers",
    "nanc": "panel",
}
"""What the papers and startmrca call our keys, where spelling would suggest nothing or the wrong one."""
_WRONG_SHAPE = {
    "string_type": "text",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "keys with values, indented below it",
    "model_type": "keys with values, indented below it",
    "model_attributes_type": "keys with values, indented below it",
}
_NUMBERS = {
    "int_parsing": "a whole number, such as 1000000 or 1e6",
    "int_from_float": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number without a unit, such as 0.5 or 1e-8",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}


def load_yaml(url: str, model: type[ModelType]) -> ModelType:
    return validate(read_document(url), model, {"folder": posixpath.dirname(url)})


def validate(
    document: Document, model: type[ModelType], context: Mapping[str, Any], others: Iterable[Problem] = ()
) -> ModelType:
    """`others` are problems that span several keys, to be reported with the model's own."""
    problems, data = [*document.problems, *others], document.top.value
    try:
        instance = model.model_validate(data, context=context)
    except ValidationError as error:
        explained = {problem.path for problem in problems}
        errors = [(path, found) for path, found in _relevant(error.errors(), data) if path not in explained]
        problems += _explain(errors[:_MOST_SHOWN], model, data)
        raise refusal(document, problems, unseen=len(errors[_MOST_SHOWN:])) from None
    if problems:
        raise refusal(document, problems)
    return instance


def refusal(document: Document, problems: Sequence[Problem], unseen: int = 0) -> InputError:
    source, top = document.source, document.top
    placed = sorted(
        ((found.line or top.line_of(found.path), found) for found in problems), key=lambda at: at[0] or 0
    )
    lines = []
    for line, found in placed[:_MOST_SHOWN]:
        path = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{listed([key])}" for key in found.path)
        parts = (f"line {line}" if line else "", path.removeprefix("."), found.message)
        text = ": ".join(filter(None, parts))
        lines.append(text if text.endswith((".", "?")) else f"{text}.")
    if len(lines) == 1:
        return InputError(storage.redact(f"{source}{', ' if placed[0][0] else ': '}{lines[0]}"))
    total = len(problems) + unseen
    more = [f"and {total - len(lines):,} more."] if total > len(lines) else []
    return InputError(storage.redact("\n  ".join([f"{source} has {total:,} problems:", *lines, *more])))


def _relevant(errors: Sequence[ErrorDetails], data: Any) -> list[tuple[Path, ErrorDetails]]:
    """Each error with its keys. Where a value may take several forms, only those of the nearest form."""
    forms: dict[Path | None, dict[Any, list[tuple[Path, ErrorDetails]]]] = {}
    for error in errors:
        path: Path = ()
        value, fork, form = data, None, None
        for step, key in enumerate(error["loc"], 1):
            is_item = isinstance(value, list | tuple) and isinstance(key, int) and key < len(value)
            if is_item or (isinstance(value, Mapping) and key in value):
                path, value = (*path, key), value[key]
            elif error["type"] == "missing" and step == len(error["loc"]):
                path = (*path, key)
            elif fork is None and isinstance(key, str) and key != "[key]":
                fork, form = path, key
        forms.setdefault(fork, {}).setdefault(form, []).append((path, error))

    def distance(found: list[tuple[Path, ErrorDetails]]) -> tuple[bool, int]:
        return all(error["type"] in _WRONG_SHAPE for _, error in found), len(found)

    return [error for choices in forms.values() for error in min(choices.values(), key=distance)]


def _explain(errors: Sequence[tuple[Path, ErrorDetails]], model: type[BaseModel], data: Any) -> list[Problem]:
    problems = [Problem(path, _message(path, error, model, data)) for path, error in errors]
    # A misspelled key is one problem, though it also leaves a key missing.
    return [
        problem
        for problem, (path, error) in zip(problems, errors, strict=True)
        if error["type"] != "missing"
        or not any(
            other.path[:-1] == path[:-1] and f"mean {path[-1]!r}" in other.message for other in problems
        )
    ]


def _message(path: Path, error: ErrorDetails, model: type[BaseModel], data: Any) -> str:
    kind, value = error["type"], error["input"]
    if kind == "extra_forbidden":
        return _unknown_key(path, model, data)
    if kind == "missing":
        meaning = _keys(path[:-1], model, data).get(str(path[-1]), "")
        return f"this key is required. {' '.join(meaning.split())}".strip()
    if kind in ("value_error", "assertion_error"):
        return str(error["ctx"]["error"])
    if kind == "dict_type":  # A profile's options may hold a password, so they are never repeated.
        return f"it should be {_WRONG_SHAPE[kind]}"
    found = "a list" if isinstance(value, list) else "a mapping" if isinstance(value, dict) else quoted(value)
    if kind in _WRONG_SHAPE or kind in _NUMBERS:
        quote = (
            ". Put quotation marks round it" if kind == "string_type" and not isinstance(value, list) else ""
        )
        return f"it should be {(_WRONG_SHAPE | _NUMBERS)[kind]}, not {found}{quote}"
    if kind in ("too_short", "string_too_short") and not value:
        return "it is empty. Give a value, or remove the key"
    text = re.sub(r"^(Input|String|List|Value)", "it", error["msg"])
    choices = re.findall(r"'([^']+)'", error["msg"]) if kind == "literal_error" else []
    return f"{text}, not {found}.{suggestion(str(value), choices)}"


def _unknown_key(path: Path, model: type[BaseModel], data: Any) -> str:
    key, known = str(path[-1]), _keys(path[:-1], model, data)
    if len(path) > 1 and key in model.model_fields:
        return "unknown key here. It belongs at the top level, with no indentation"
    if (ours := _OTHER_NAMES.get(key.lower(), "")) in known:
        return f"unknown key. Did you mean {ours!r}?"
    longer = [name for name in known if key.lower() in name.split("_") or name.startswith(key.lower())]
    nearest = suggestion(key, known) or (suggestion(longer[0], longer) if longer else "")
    return f"unknown key.{nearest or ' The keys here are ' + ', '.join(known)}"


def _keys(path: Path, model: type[BaseModel], data: Any) -> dict[str, str]:
    """The keys that may stand at a path, with their meanings."""
    models, named_entries = [model], False
    for key in path:
        data = data[key]
        fields = [
            field
            for one in models
            for name, field in one.model_fields.items()
            if key == (field.alias or name)
        ]
        if fields and not named_entries:
            models = [inner for field in fields for inner in _models_within(field.annotation)]
            named_entries = get_origin(fields[0].annotation) is dict
        else:
            named_entries = False
        kind = data.get("kind") if isinstance(data, Mapping) else None
        kinds = [one for base in models for one in base.__subclasses__() if "kind" in one.model_fields]
        models = [one for one in kinds if kind in get_args(one.model_fields["kind"].annotation)] or models
    return {
        field.alias or name: field.description or ""
        for one in models
        for name, field in one.model_fields.items()
    }


def _models_within(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_within(argument)
