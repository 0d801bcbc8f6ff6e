"""Links into a repository's web pages, from the remote that an upload names."""

import re

_HOST = r"(?P<host>[A-Za-z0-9][A-Za-z0-9.-]*)"
_PATH = r"(?P<path>[\w.~-][\w.~/-]*?)(?:\.git)?/?"
_REMOTES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?P<scheme>https?)://(?:[^/@]*@)?{_HOST}(?P<port>:\d+)?/{_PATH}",
        rf"(?:ssh|git)://(?:[^/@]*@)?{_HOST}(?::\d+)?/{_PATH}",
        rf"[\w.-]+@{_HOST}:/?{_PATH}",
    )
]
_SHA = re.compile(r"[0-9a-fA-F]{4,64}")


def web_address(remote: str | None) -> str | None:
    """Always http or https. None for a folder, or for anything else that is no remote."""
    for pattern in _REMOTES if remote and len(remote) < 500 else ():
        if found := pattern.fullmatch(remote or ""):
            parts = found.groupdict()
            return (
                f"{parts.get('scheme', 'https')}://{parts['host']}{parts.get('port') or ''}/{parts['path']}"
            )
    return None


def commits_url(remote: str | None, head: str | None, base: str | None = None) -> str | None:
    """One commit, or the range up to it, as GitHub, GitLab and Gitea all address them."""
    address = web_address(remote)
    if not address or not head or not all(map(_SHA.fullmatch, (head, base or head))):
        return None
    return f"{address}/compare/{base}...{head}" if base and base != head else f"{address}/commit/{head}"
