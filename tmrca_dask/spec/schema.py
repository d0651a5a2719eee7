"""A JSON Schema of job files, made from the models, so that editors can check and complete them."""

from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from tmrca_dask.analyses.registry import params_types
from tmrca_dask.core.model import Model, OneOrMore
from tmrca_dask.spec.job import Job

_NUMBER_AS_TEXT = {"type": "string", "pattern": r"^[0-9][0-9_]*(\.[0-9]*)?([eE][+-]?[0-9]+)?$"}
"""Some editors take 1_000_000 or 1e-8 for text."""


class _AsWritten(GenerateJsonSchema):
    """Admits what the models convert, as well as what they hold."""

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().function_before_schema(schema)
        if schema["function"]["function"] is get_args(OneOrMore)[1].func:
            return {"anyOf": [found, found["items"]]}
        return found

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return super().int_schema(schema) | _NUMBER_AS_TEXT | {"type": ["integer", "string"]}

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return super().float_schema(schema) | _NUMBER_AS_TEXT | {"type": ["number", "string"]}

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def job_schema() -> dict[str, Any]:
    kinds = params_types()
    models: list[type[Model]] = [Job, *kinds.values()]
    references, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_AsWritten
    )
    definitions = schema["$defs"]
    job = definitions.pop("Job")
    definitions.pop("Params")
    # With `if` rather than `oneOf`, an editor reports only on the kind that was chosen.
    analysis = {
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(kinds)}},
        "allOf": [
            {"if": {"properties": {"kind": {"const": kind}}}, "then": references[model, "validation"]}
            for kind, model in kinds.items()
        ],
    }
    job["properties"]["analyses"]["additionalProperties"] = analysis
    return {"$schema": _AsWritten.schema_dialect, **job, "title": "tmrca-dask job", "$defs": definitions}
