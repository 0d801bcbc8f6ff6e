"""The backend of a command with --server: the store's own methods, over the API."""

import gzip
import json
import ssl
import sys
from collections.abc import Collection, Iterable
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt
from tenacity.wait import wait_exponential, wait_random

from tracker.document import CaseKey, Run
from tracker.errors import ConflictError, InputError, NotFoundError, TooLargeError, TrackerError
from tracker.fields import RunId
from tracker.listings import MAX_LIMIT, Page, Renamed, Renaming, RunFilter, RunSummary, Stored
from tracker.redaction import without_credentials
from tracker.triage import Triage

ATTEMPTS = 6
_BACK_OFF = wait_exponential(0.5) + wait_random(0, 0.25)  # 16 s in all, which outlasts a restart
_LONGEST_WAIT_S = 30
_TIMEOUT = httpx.Timeout(150, connect=10)  # an upload may wait two minutes for its turn to write
_GZIP_FROM_BYTES = 2**16
_LONGEST_QUERY = 6000  # nginx takes 8 KiB
_ERRORS = {error.http_status: error for error in (InputError, NotFoundError, ConflictError, TooLargeError)}
_RUN_ID = TypeAdapter(RunId)
Answer = TypeVar("Answer", bound=BaseModel)


class _TransientError(Exception):
    """Worth another try. `unsent` means that the server cannot have acted on the request."""

    def __init__(self, cause: str, *, unsent: bool, retry_after: str = "") -> None:
        super().__init__(cause)
        self.unsent = unsent
        self.wait_s = min(int(retry_after), _LONGEST_WAIT_S) if retry_after.isdecimal() else 0


class Client:
    def __init__(self, url: str, token: str | None, attempts: int = ATTEMPTS) -> None:
        self._attempts = attempts
        self.name = _checked_url(url)
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("CTRACK_TOKEN has characters that no token has")
        self._http = httpx.Client(
            base_url=f"{self.name}/api/v1",
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=_TIMEOUT,
            auth=httpx.Auth(),  # or an entry in ~/.netrc could replace the token
        )

    def add_run(self, run: Run) -> bool:
        body, headers = run.to_json(), {}
        if len(body) > _GZIP_FROM_BYTES:
            body, headers = gzip.compress(body, compresslevel=1), {"Content-Encoding": "gzip"}
        return self._read(Stored, self._send("POST", "/runs", content=body, headers=headers)).created

    def get_run(self, run_id: str, details: bool | Collection[CaseKey] = True) -> Run:
        """Asked for the details of more cases than an address can name, it brings those of all."""
        query: dict[str, bool | str] = {"details": details is not False}
        if not isinstance(details, bool) and len(quote(cases := json.dumps(list(details)))) < _LONGEST_QUERY:
            query["cases"] = cases
        return self._read(Run, self._send("GET", _run_path(run_id), params=query))

    def get_document(self, run_id: str) -> Iterable[bytes]:
        if not (document := self._send("GET", _run_path(run_id)).content).startswith(b'{"schema":'):
            raise self._stranger()
        return [document]

    def list_runs(self, wanted: RunFilter) -> Page[RunSummary]:
        query = wanted.model_dump(exclude_defaults=True)
        return self._read(Page[RunSummary], self._send("GET", "/runs", params=query))

    def delete_run(self, run_id: str) -> None:
        self._expect_nothing(self._send("DELETE", _run_path(run_id), repeatable=False))

    def rename(self, change: Renaming) -> int:
        response = self._send("POST", "/renames", repeatable=False, content=change.model_dump_json())
        return self._read(Renamed, response).runs

    def list_triage(self) -> list[Triage]:
        found: list[Triage] = []
        query: dict[str, int | str] = {"limit": MAX_LIMIT}
        while True:
            page = self._read(Page[Triage], self._send("GET", "/triage", params=query))
            found += page.items
            if page.next is None:
                return found
            query["cursor"] = page.next

    def restore_triage(self, triage: Triage) -> None:
        self._expect_nothing(self._send("POST", "/triage", content=triage.model_dump_json()))

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, repeatable: bool = True, **request: Any) -> httpx.Response:
        def attempt() -> httpx.Response:
            try:
                return self._send_once(method, path, **request)
            except _TransientError as error:
                if repeatable or error.unsent:
                    raise
                raise TrackerError(
                    f"{self.name}: {error}. It may have been done; see `ctrack runs`."
                ) from None

        retrying = Retrying(
            retry=retry_if_exception_type(_TransientError),
            stop=stop_after_attempt(self._attempts),
            wait=lambda state: max(_BACK_OFF(state), _failure(state).wait_s),
            before_sleep=self._announce_retry,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _TransientError as error:
            tries = f" Gave up after {self._attempts} tries." * (self._attempts > 1)
            raise TrackerError(f"{self.name}: {error}.{tries}") from None

    def _send_once(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **request)
        except httpx.RequestError as error:
            cause = without_credentials(str(error)) or type(error).__name__
            if _is_caused_by(error, ssl.SSLCertVerificationError):
                raise TrackerError(f"{self.name}: {cause}. SSL_CERT_FILE names a CA to trust.") from None
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise _TransientError(cause, unsent=unsent) from None
        # It is read whole. Its stream refers back to it, so both bodies would wait for the cycle collector.
        response.stream = httpx.ByteStream(b"")
        if not response.is_success:
            raise self._refusal(response)
        return response

    def _refusal(self, response: httpx.Response) -> Exception:
        status, detail = response.status_code, _detail(response)
        answered = f"answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if status in (408, 429) or response.is_server_error:
            cause = f"{answered}: {detail}" if detail else answered
            wait = response.headers.get("retry-after", "")
            return _TransientError(cause, unsent=status in (408, 429, 503), retry_after=wait)
        if response.has_redirect_location:  # not followed, since the token is for this server alone
            target = without_credentials(str(response.url.join(response.headers["location"])))
            return TrackerError(f"{self.name} redirects to {target}; give --server the final address")
        if status in (401, 403):
            return TrackerError(f"{self.name} {answered}: {detail or 'no cause given'}. Check CTRACK_TOKEN.")
        if detail in (None, "Not Found"):
            hint = "a proxy limits the size of uploads" if status == 413 else "is that the server's address?"
            return TrackerError(f"{self.name} {answered}; {hint}")
        return _ERRORS.get(status, TrackerError)(detail)

    def _read(self, answer: type[Answer], response: httpx.Response) -> Answer:
        try:
            return answer.model_validate_json(response.content)
        except ValidationError:
            raise self._stranger() from None

    def _expect_nothing(self, response: httpx.Response) -> None:
        if response.status_code != 204:
            raise self._stranger()

    def _stranger(self) -> TrackerError:
        """A proxy's sign-in page answers 200 too, and must not pass for a stored run."""
        return TrackerError(f"{self.name} did not answer as a ctrack server of this version does")

    def _announce_retry(self, state: RetryCallState) -> None:
        wait = state.upcoming_sleep
        print(f"ctrack: {self.name}: {_failure(state)}. Trying again in {wait:.1f} s.", file=sys.stderr)


def _checked_url(url: str) -> str:
    usage = "--server is a URL such as https://ctrack.example.com; the token goes in CTRACK_TOKEN"
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        raise InputError(usage) from None
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query:
        raise InputError(usage)
    return str(parsed.copy_with(fragment=None)).rstrip("/").removesuffix("/api/v1")


def _run_path(run_id: str) -> str:
    try:
        return f"/runs/{_RUN_ID.validate_python(run_id)}"
    except ValidationError:
        raise NotFoundError(f"no run has the id {run_id[:130]!r}") from None


def _detail(response: httpx.Response) -> str | None:
    try:
        detail = str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return None
    return "".join(filter(str.isprintable, detail[:2000]))


def _failure(state: RetryCallState) -> _TransientError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, _TransientError)
    return error


def _is_caused_by(error: BaseException | None, kind: type[BaseException]) -> bool:
    return error is not None and (isinstance(error, kind) or _is_caused_by(error.__context__, kind))
