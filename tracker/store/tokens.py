"""Tokens, sign-in links and signed-in browsers. Each is a random secret, of which only a hash is kept.

The secrets have 256 random bits, so a fast hash without salt is as safe as a slow one.
"""

import hashlib
import secrets
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, ForeignKey, bindparam, delete, insert, select
from sqlalchemy.orm import Mapped, mapped_column

from tracker.errors import ConflictError, InputError, NotFoundError
from tracker.store.database import Database
from tracker.store.tables import Base

SECRET_PREFIX = "ctrack_"
LINK_LIFETIME = timedelta(hours=24)
SIGN_IN_LIFETIME = timedelta(days=30)


class TokenRow(Base):
    __tablename__ = "tokens"

    hash: Mapped[bytes] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    read_only: Mapped[bool]
    created_at: Mapped[datetime]


class LinkRow(Base):
    __tablename__ = "sign_in_links"

    hash: Mapped[bytes] = mapped_column(primary_key=True)
    expires_at: Mapped[datetime]


class SignInRow(Base):
    """A browser's cookie. It has the rights of the token that it came from, and ends with it."""

    __tablename__ = "sign_ins"

    hash: Mapped[bytes] = mapped_column(primary_key=True)
    # Null if it came from a link, which may write.
    token_hash: Mapped[bytes | None] = mapped_column(ForeignKey("tokens.hash", ondelete="CASCADE"))
    expires_at: Mapped[datetime]


class Token(NamedTuple):
    name: str
    read_only: bool
    created_at: datetime


class Grant(NamedTuple):
    name: str
    may_write: bool


_TOKEN_GRANT = select(TokenRow.name, TokenRow.read_only).where(TokenRow.hash == bindparam("hash"))
_COOKIE_GRANT = (
    select(TokenRow.name, TokenRow.read_only)
    .outerjoin_from(SignInRow, TokenRow)
    .where(SignInRow.hash == bindparam("hash"), SignInRow.expires_at > bindparam("now"))
)


def create_token(database: Database, name: str, read_only: bool = False) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= 100):
        raise InputError("a token's name is up to 100 printable characters")
    secret = _new_secret()
    row = {"hash": _hash(secret), "name": name, "read_only": read_only, "created_at": datetime.now(UTC)}
    with database.write() as connection:
        if connection.scalar(select(TokenRow.name).where(TokenRow.name == name)):
            raise ConflictError(f"a token named {name!r} exists; revoke it first, or choose another name")
        connection.execute(insert(TokenRow), row)
    return secret


def list_tokens(database: Database) -> list[Token]:
    query = select(TokenRow.name, TokenRow.read_only, TokenRow.created_at).order_by(TokenRow.created_at)
    with database.read() as connection:
        return [Token(*row) for row in connection.execute(query)]


def revoke_token(database: Database, name: str) -> None:
    with database.write() as connection:
        named = delete(TokenRow).where(TokenRow.name == name)
        if not (name.isprintable() and connection.execute(named).rowcount):
            # The message leaves it out, since it may be the token itself.
            raise NotFoundError("no token has that name; `ctrack token list` shows the names")


def token_grant(database: Database, secret: str) -> Grant | None:
    with database.read() as connection:
        row = connection.execute(_TOKEN_GRANT, {"hash": _hash(secret)}).one_or_none()
    return Grant(row.name, not row.read_only) if row else None


def cookie_grant(database: Database, secret: str, now: datetime) -> Grant | None:
    with database.read() as connection:
        row = connection.execute(_COOKIE_GRANT, {"hash": _hash(secret), "now": now}).one_or_none()
    return Grant(row.name or "sign-in link", not row.read_only) if row else None


def create_link(database: Database, now: datetime) -> str:
    secret = _new_secret()
    with database.write() as connection:
        connection.execute(delete(LinkRow).where(LinkRow.expires_at <= now))
        connection.execute(insert(LinkRow), {"hash": _hash(secret), "expires_at": now + LINK_LIFETIME})
    return secret


def sign_in_with_link(database: Database, secret: str, now: datetime) -> str | None:
    """Spends the link, in whichever server process, and returns a cookie's secret."""
    valid = (LinkRow.hash == _hash(secret), LinkRow.expires_at > now)
    with database.read() as connection:  # so that strangers never hold up a writer
        if connection.scalar(select(LinkRow.hash).where(*valid)) is None:
            return None
    with database.write() as connection:
        spent = connection.execute(delete(LinkRow).where(*valid)).rowcount
        return _sign_in(connection, None, now) if spent else None


def sign_in_with_token(database: Database, secret: str, now: datetime) -> str | None:
    if token_grant(database, secret) is None:
        return None
    with database.write() as connection:
        token_hash = connection.scalar(select(TokenRow.hash).where(TokenRow.hash == _hash(secret)))
        return _sign_in(connection, token_hash, now) if token_hash else None


def sign_out(database: Database, secret: str) -> None:
    with database.write() as connection:
        connection.execute(delete(SignInRow).where(SignInRow.hash == _hash(secret)))


def sign_out_all(database: Database) -> int:
    """Unused links end too. Returns how many browsers were signed in."""
    with database.write() as connection:
        connection.execute(delete(LinkRow))
        return connection.execute(delete(SignInRow)).rowcount


def _sign_in(connection: Connection, token_hash: bytes | None, now: datetime) -> str:
    secret = _new_secret()
    connection.execute(delete(SignInRow).where(SignInRow.expires_at <= now))
    row = {"hash": _hash(secret), "token_hash": token_hash, "expires_at": now + SIGN_IN_LIFETIME}
    connection.execute(insert(SignInRow), row)
    return secret


def _new_secret() -> str:
    return SECRET_PREFIX + secrets.token_hex(32)


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
