"""Keeps secrets out of what is stored and printed."""

import re

# A token can stand as the user name, and a query can hold a key, so both go. People leave the
# characters of a password unescaped, so after "user:" everything up to the last @ goes.
_URL = re.compile(
    r"""(?P<scheme>\b[a-z][a-z0-9+.-]{0,30}://)
    (?:[^\s/:]*:\S*@|[^\s/]*@)?
    (?P<rest>[^\s?#'"]*)
    (?:[?#][^\s'"]*)?""",
    re.IGNORECASE | re.VERBOSE,
)


def without_credentials(text: str) -> str:
    """Drop the user, password, query and fragment of every URL in the text."""
    return _URL.sub(r"\g<scheme>\g<rest>", text)
