"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Db = Annotated[
    str | None,
    Option("--db", metavar="URL", help="Database. Default: CTRACK_DB, else sqlite:///ctrack.db."),
]
Server = Annotated[
    str | None,
    Option("--server", metavar="URL", help="A ctrack server, with CTRACK_TOKEN. Default: CTRACK_SERVER."),
]
Config = Annotated[
    Path | None, Option("--config", metavar="FILE", help="Default: ./ctrack.toml, if there is one.")
]
Json = Annotated[bool, Option("--json", help="Print only JSON, one object a line.")]

Track = Annotated[
    str | None,
    Option("--track", metavar="NAME", help="Default: pr-N in a pull request, else the branch, else main."),
]
Order = Annotated[
    Literal["time", "version"] | None, Option("--order", help="How a new track is ordered. Default: time.")
]
EnvironmentName = Annotated[
    str | None,
    Option("--environment", metavar="NAME", help="A name that outlives upgrades, such as nightly."),
]
MachineName = Annotated[
    str | None, Option("--machine", metavar="NAME", help="The kind of hardware that took the measurements.")
]
CommitSha = Annotated[str | None, Option("--commit", metavar="SHA", help="The commit that was measured.")]
CommitTime = Annotated[
    str | None, Option("--commit-time", metavar="TIME", help="When that commit was made, in ISO 8601.")
]
