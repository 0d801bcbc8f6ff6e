"""ctrack token"""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from tracker.cli import options
from tracker.errors import InputError

if TYPE_CHECKING:
    from tracker.store.database import Database

app = typer.Typer()
token = typer.Typer(no_args_is_help=True, help="Manage access to a server. Run it on the server's database.")
app.add_typer(token, name="token")
TokenName = Annotated[
    str, typer.Argument(metavar="NAME", help="Who or what uses it; the log shows this name.")
]


@token.command()
def create(
    name: TokenName,
    read_only: Annotated[bool, typer.Option("--read-only", help="It can change nothing.")] = False,
    db: options.Db = None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    from tracker.store import tokens

    with _open(db) as database:
        print(tokens.create_token(database, name, read_only))
        typer.echo(f"This token works for servers on {database.name}, and is not shown again.", err=True)


@token.command("list")
def list_tokens(db: options.Db = None) -> None:
    """List the tokens' names."""
    from tracker.reports.columns import print_columns
    from tracker.store import tokens

    with _open(db) as database:
        rows = [
            [found.name, "read-only" if found.read_only else "write", f"{found.created_at:%Y-%m-%d %H:%M}"]
            for found in tokens.list_tokens(database)
        ]
    if rows:
        print_columns(("Name", "Access", "Created (UTC)"), rows)
    else:
        typer.echo(f"No tokens in {database.name}.", err=True)


@token.command()
def revoke(name: TokenName, db: options.Db = None) -> None:
    """End a token at once, and sign out the browsers that used it."""
    from tracker.store import tokens

    with _open(db) as database:
        tokens.revoke_token(database, name)
    print(f"Revoked {name}.")


@token.command()
def sign_out_all(db: options.Db = None) -> None:
    """Sign out every browser, and end unused sign-in links. Tokens stay."""
    from tracker.display import counted
    from tracker.store import tokens

    with _open(db) as database:
        count = tokens.sign_out_all(database)
    print(f"Signed out {counted(count, 'browser')}.")


def _open(db: str | None) -> closing[Database]:
    import os

    from tracker.backend import database_url, server_url
    from tracker.store.database import Database

    # A token made in a new ./ctrack.db would be of no use on the server that was meant.
    if server_url(db, None) and not os.environ.get("CTRACK_DB"):
        raise InputError("CTRACK_SERVER is set, but tokens are managed in the server's database: give --db")
    return closing(Database(database_url(db)))
