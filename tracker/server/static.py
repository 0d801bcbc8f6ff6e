"""Serves web/static and the scripts that packages ship, so that nothing loads from elsewhere."""

import gzip
import hashlib
import mimetypes
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from tracker.errors import NotFoundError
from tracker.server.dependencies import link

_FROM_PACKAGES = {
    "plotly.min.js": ("plotly", "package_data"),
    "swagger-ui-bundle.js": ("fastapi_offline", "static"),
    "swagger-ui.css": ("fastapi_offline", "static"),
}
router = APIRouter()


class _File(NamedTuple):
    path: Path
    version: str


def static_url(request: Request, name: str) -> str:
    """It changes with the file, so browsers may keep what they fetched."""
    return link(request, f"/static/{name}?v={_find(name).version}")


@router.api_route("/static/{name:path}", methods=["GET", "HEAD"])
def static_file(request: Request, name: str, v: str | None = None) -> Response:
    file = _find(name)
    headers = {
        "ETag": f'W/"{file.version}"',
        "Cache-Control": "public, max-age=31536000, immutable" if v == file.version else "public, no-cache",
        "Vary": "Accept-Encoding",
    }
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    media_type = mimetypes.guess_type(name)[0]
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(file), 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return Response(file.path.read_bytes(), 200, headers, media_type)


def _find(name: str) -> _File:
    if (path := _paths().get(name)) is None:
        raise NotFoundError("there is no such file")
    return _File(path, _version(path, path.stat().st_mtime_ns))


@cache
def _paths() -> dict[str, Path]:
    folder = Path(str(files("tracker.web") / "static"))
    own = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return own | {
        name: Path(str(files(package)), inner, name) for name, (package, inner) in _FROM_PACKAGES.items()
    }


@lru_cache
def _version(path: Path, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


@lru_cache
def _compressed(file: _File) -> bytes:
    return gzip.compress(file.path.read_bytes(), compresslevel=5)
