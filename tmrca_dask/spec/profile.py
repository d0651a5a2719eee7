"""A profile says where a job runs. It holds no science, so it never changes a result."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tmrca_dask.core import storage
from tmrca_dask.core.model import JobPath, Model, Whole

BATCH_KINDS = ("slurm", "pbs", "sge", "lsf", "htcondor")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(
    r"(\d+(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)"
)
# Only options known to describe resources are recorded: any other may hold a token under any name.
_RECORDED_OPTIONS = frozenset(
    {"cores", "memory", "processes", "queue", "walltime", "interface", "disk", "image"}
)
_COUNT_OPTIONS = ("cores", "processes", "job_cpu", "ncpus")

_SECRET_NAME = r"key|secret|token|passw|credential"
# To the command's end, as HTCondor's quoting hides where a value stops.
_SECRET_ASSIGNMENT = re.compile(rf"(?im)((?:{_SECRET_NAME})[\w-]{{0,40}}=).*?(?=; |$)")


def _secrets(value: Any, name: str = "") -> Iterator[str]:
    """The texts held, at any depth, under a name that suggests a credential."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets(item, f"{name}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, name)
    elif len(str(value)) > 4 and re.search(_SECRET_NAME, name, re.IGNORECASE):
        yield str(value)


def _seconds(value: Any) -> float:
    match = _DURATION.fullmatch(str(value).strip().lower())
    if not match:
        raise ValueError("give a time with its unit, such as 90s, 30m or 12h")
    return float(match[1]) * _UNIT_SECONDS[match[2][0]]


Seconds = Annotated[float, BeforeValidator(_seconds, json_schema_input_type=str), Field(gt=0)]


class Keys(Model):
    """The TLS files that an existing scheduler expects of its clients."""

    ca_file: JobPath
    cert: JobPath
    key: JobPath | None = None


class Profile(Model):
    kind: Literal[
        "local", "slurm", "pbs", "sge", "lsf", "htcondor", "kubernetes", "gateway", "existing", "custom"
    ] = "local"
    """Where workers come from."""
    workers: Annotated[Whole, Field(ge=1, le=100_000)] | None = None
    """The most workers at once, each on one core. `--workers` overrides it."""
    options: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Passed to dask-jobqueue, the gateway or the cluster class."""
    driver: dict[str, Any] = Field(default_factory=dict, repr=False)
    """For `tmrca submit`: the options in which the driver's job differs from a worker's."""
    address: str | None = Field(default=None, repr=False)
    """Of the existing scheduler or the gateway."""
    scheduler_file: JobPath | None = None
    """Written by an existing scheduler, in place of its address."""
    keys: Keys | None = None
    gateway: dict[str, Any] = Field(default_factory=dict, repr=False)
    """The `gateway` section of Dask's configuration, such as `proxy_address` and `auth`."""
    cluster_class: str | None = Field(default=None, pattern=r"^\w+(\.\w+)+$")
    """For `kind: custom`, such as `dask_cloudprovider.aws.EC2Cluster`."""
    tls: bool = True
    """False lets anyone who can reach the cluster's ports run code as you."""
    dashboard: str | None = Field(default=None, pattern=r"^\S*:\d+$")
    """Where to serve Dask's dashboard, such as `127.0.0.1:8787`. It has no password."""
    wait: Seconds | None = None
    """How long to go on without any worker. By default 24h in a batch queue, and 15m elsewhere."""

    @field_validator("kind", mode="before")
    @classmethod
    def _any_case(cls, kind: Any) -> Any:
        return kind.lower() if isinstance(kind, str) else kind

    @field_validator("options", "driver")
    @classmethod
    def _read_quoted_counts(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {
            key: int(value) if key.replace("-", "_") in _COUNT_OPTIONS and str(value).isdecimal() else value
            for key, value in options.items()
        }

    @model_validator(mode="before")
    @classmethod
    def _check_options_are_nested(cls, given: Any) -> Any:
        if isinstance(given, dict) and (astray := sorted(_RECORDED_OPTIONS & given.keys())):
            raise ValueError(f"`{astray[0]}` belongs under `options`")
        return given

    @model_validator(mode="after")
    def _check_keys_fit_kind(self) -> Self:
        started_here = ("local", "kubernetes", "custom", *BATCH_KINDS)
        kinds_by_key = {
            "options": ("kubernetes", "gateway", "custom", *BATCH_KINDS),
            "driver": BATCH_KINDS,
            "address": ("existing", "gateway"),
            "scheduler_file": ("existing",),
            "keys": ("existing",),
            "gateway": ("gateway",),
            "cluster_class": ("custom",),
            "tls": started_here,
            "dashboard": started_here,
        }
        for key, kinds in kinds_by_key.items():
            if key in self.model_fields_set and self.kind not in kinds:
                raise ValueError(
                    f"`{key}` does nothing with `kind: {self.kind}`. It is for {', '.join(kinds)}"
                )
        if self.kind == "existing" and bool(self.address) == bool(self.scheduler_file):
            raise ValueError("`kind: existing` needs either `address` or `scheduler_file`")
        if self.kind == "custom" and not self.cluster_class:
            raise ValueError(
                "`kind: custom` needs `cluster_class`, such as dask_cloudprovider.aws.EC2Cluster"
            )
        return self

    @property
    def is_batch(self) -> bool:
        return self.kind in BATCH_KINDS

    @property
    def wait_seconds(self) -> float:
        return self.wait or (86400 if self.is_batch else 900)

    def redact(self, text: str) -> str:
        """A job script or a library's message, without the credentials that a profile may put there."""
        for secret in _secrets([self.options, self.driver, self.gateway]):
            text = text.replace(secret, "***")
        return _SECRET_ASSIGNMENT.sub(r"\1***", storage.redact(text))

    def recordable(self) -> dict[str, Any]:
        """What provenance and logs may hold of this profile: nothing that could be a credential."""
        record = self.model_dump(include={"kind", "workers", "cluster_class", "tls"}, exclude_none=True)
        if self.address:
            record["address"] = storage.redact(self.address)
        if self.options:
            record["options"] = {
                key: value if key in _RECORDED_OPTIONS else "***" for key, value in self.options.items()
            }
        return record


def load_profile(url: str | None) -> Profile:
    """The profile in a YAML file. With none, this machine's cores."""
    if url is None:
        return Profile()
    from tmrca_dask.spec.loader import load_yaml

    return load_yaml(url, Profile)
