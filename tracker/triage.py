"""What people said about an alert, in a form that survives a move to an empty database."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from tracker.document import Cache, CaseKey, Result
from tracker.errors import refusing_invalid
from tracker.fields import Name, Param, RunId, Time

TriageState = Literal["open", "acknowledged", "expected", "fixed"]


def _check_link(link: str) -> str:
    parts = urlsplit(link)
    is_web = parts.scheme in ("http", "https") and parts.hostname
    if link and not (is_web and link.isprintable() and " " not in link):
        raise ValueError("a link is an http:// or https:// address, without spaces")
    return link


Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000, pattern=r"^[^\x00]*$")]
Link = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2_000), AfterValidator(_check_link)]


class TriagedSeries(BaseModel):
    model_config = ConfigDict(extra="forbid")

    workload: Name
    params: dict[Name, Param]
    device: Name
    backend: Name
    mode: Name
    cache: Cache
    metric: Name

    @property
    def case(self) -> CaseKey:
        return Result(**self.model_dump(exclude={"metric"})).key


class Triage(BaseModel):
    """One line of an export. It finds its alert as re-analysis does: by shared series, within five points."""

    model_config = ConfigDict(extra="forbid")

    kind: Literal["triage"] = "triage"
    track: Name
    machine: Name
    environment: Name | None = Field(description="Null on a track ordered by version")
    run: RunId = Field(description="The first bad run")
    time: Time
    sort_key: str = Field(pattern=r"^([0-9a-f]{2}){1,100}$", description="Its place, even if the run is gone")
    series: list[TriagedSeries] = Field(min_length=1)
    state: TriageState
    overrules: Literal["fixed", "closed"] | None = Field(
        None, description="The automatic state that held when a person chose another"
    )
    note: Note | None = None
    link: Link | None = None


def parse_triage(text: bytes) -> Triage:
    with refusing_invalid():
        return Triage.model_validate_json(text)
