"""A client of Prometheus's range queries. No credential ever leaves it in a message."""

import base64
import os
import re
import time
from collections.abc import Sequence
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import orjson
import requests

from stream_dre.readers.batch import InputError
from stream_dre.readers.limits import MAX_DOCUMENT_BYTES
from stream_dre.readers.prometheus.answers import Series, is_answer, read_answer

_LONGEST_GET = 2000  # characters of a query; proxies refuse long addresses, and some refuse POST
_GRACE = 1.25  # times the time-out, so that Prometheus's own account of one comes first
_CHUNK_BYTES = 1 << 16
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+): *([!-~][ -~]*)", re.ASCII)
# VictoriaMetrics, known by this header, overwrites the points of its last 30 seconds with copies of
# the one before (-search.latencyOffset).
_VICTORIA_HEADER, _VICTORIA_LATENCY = "X-Server-Hostname", 30.0
# Its errors repeat the query and its parts, which would leave no room for their cause.
_VICTORIA_PREAMBLE = re.compile(r"^error when executing query=.*[\")]: ", re.DOTALL)


class Unavailable(OSError):
    """There was no answer, but there may be one later."""


class Refused(InputError):
    """The address, the credentials or the query is wrong."""


class TooMuch(InputError):
    """The query failed on this stretch of time, and may not on a shorter one."""


class TimedOut(TooMuch):
    """The stretch is too long, or else the server is too busy."""


class Answer(NamedTuple):
    """It `is_partial` if some store of the server's was not heard, as Thanos allows."""

    series: list[Series]
    warnings: list[str]
    is_partial: bool


class Server:
    """Prometheus, or anything with its query API. `name` is its address without credentials.

    >>> Server("https://me:secret@metrics.example/prometheus/").name
    'https://metrics.example/prometheus'
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        username: str | None = None,
        password: str | None = None,
        headers: Sequence[str] = (),
        ca: str | None = None,
        cert: str | None = None,
        key: str | None = None,
        timeout: float = 60.0,
    ) -> None:
        try:
            parts = urlsplit(url.strip())
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        # A stray @ is the end of a password that holds a / or a ?.
        if not is_address or "@" in parts.path + parts.query + parts.fragment:
            raise ValueError("prometheus must be an address such as http://localhost:9090")
        path = parts.path.rstrip("/").removesuffix("/api/v1")
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self._parameters = dict(parse_qsl(parts.query))
        self._timeout = timeout
        self._ahead = self._latency = 0.0
        username = username or unquote(parts.username or "")
        password = password or unquote(parts.password or "")
        self._headers = _headers(headers, _authorization((token or "").strip(), username, password))
        # A server may repeat a part of a header: a token without its scheme, or one of two tenants.
        secrets = [part for value in self._headers.values() for part in re.split("[ |]", value)]
        secrets += [password, *self._parameters.values()]
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        for setting, file in ("ca", ca), ("cert", cert), ("key", key):
            if file and not os.path.exists(file):
                raise ValueError(f"prometheus_{setting}: there is no file {file}")
        if key and not cert:
            raise ValueError("prometheus_key needs prometheus_cert")
        self._options: dict[str, Any] = {
            "verify": os.fspath(ca) if ca else True,
            "cert": (cert, key) if cert and key else cert,
            "headers": self._headers,
            "auth": self._authorize if "authorization" in self._headers else None,
            "timeout": _GRACE * timeout,
            "allow_redirects": False,
            "stream": True,
        }
        self._session = requests.Session()

    def close(self) -> None:
        self._session.close()

    def now(self) -> float:
        """The time by whichever clock is behind, since Prometheus answers for the future too."""
        return time.time() - self._ahead - self._latency

    def query_range(self, query: str, start: float, end: float, step: float) -> Answer:
        """The series at each step from `start` to `end` inclusive."""
        answer = self._ask(query, start, end, step)
        if answer["status"] != "success":
            cause = self._hide(_VICTORIA_PREAMBLE.sub("", str(answer.get("error"))))
            raise self._kind_of(answer, query)(f"{self.name} cannot answer {query:.200}: {cause}")
        texts = list(map(str, answer.get("warnings") or ()))
        texts += ["some storage nodes did not answer"] * bool(answer.get("isPartial"))
        # The query engine's own remarks start so. Any other warning is from the storage.
        is_partial = any(not text.startswith("PromQL ") for text in texts)
        warnings = [f"Prometheus warns: {self._hide(text)}" for text in texts]
        try:
            return Answer(read_answer(answer), warnings, is_partial)
        except InputError as error:
            raise Refused(f"{query:.200}: {self._hide(error)}") from None

    def _ask(self, query: str, start: float, end: float, step: float) -> dict[str, Any]:
        times = {"start": start, "end": end, "step": step, "timeout": self._timeout}
        form = {**self._parameters, "query": query} | {k: f"{v:.3f}" for k, v in times.items()}
        response, body = self._send(form)
        try:
            answer = orjson.loads(body)
        except orjson.JSONDecodeError:
            answer = None
        if not is_answer(answer):
            raise self._foreign(response)
        return answer

    def _kind_of(self, failure: dict[str, Any], query: str) -> type[Exception]:
        kind = str(failure.get("errorType"))
        if kind != "422":
            kinds = {"bad_data": Refused, "execution": TooMuch, "timeout": TimedOut}
            return kinds.get(kind, Unavailable)
        # VictoriaMetrics calls all three so. Only a wrong query also fails where there is no data.
        if "-search.maxQueryDuration" in str(failure.get("error")):
            return TimedOut
        return Refused if self._ask(query, 1, 1, 1).get("errorType") == kind else TooMuch

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Without an `auth`, requests would put a .netrc file's credentials in their place."""
        request.headers["Authorization"] = self._headers["authorization"]
        return request

    def _send(self, form: dict[str, str]) -> tuple[requests.Response, bytearray]:
        is_long = len(form["query"]) > _LONGEST_GET
        method, place = ("POST", "data") if is_long else ("GET", "params")
        options: dict[str, Any] = self._options | {place: form}
        url, body = f"{self.name}/api/v1/query_range", bytearray()
        deadline = time.monotonic() + self._options["timeout"]
        try:
            with self._session.request(method, url, **options) as response:
                if date := parsedate_tz(response.headers.get("Date", "")):
                    self._ahead = max(time.time() - mktime_tz(date) - 1, 0)  # it is cut to seconds
                if _VICTORIA_HEADER in response.headers:
                    self._latency = _VICTORIA_LATENCY
                for chunk in response.iter_content(_CHUNK_BYTES):
                    body += chunk
                    if len(body) > MAX_DOCUMENT_BYTES:
                        raise TooMuch(f"{self.name} sent over {MAX_DOCUMENT_BYTES >> 20} MiB")
                    if time.monotonic() > deadline:
                        raise requests.ReadTimeout
        except requests.ReadTimeout:
            message = f"{self.name} did not answer in {self._timeout:g} s (prometheus_timeout)"
            raise TimedOut(message) from None
        except requests.RequestException as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            message = f"cannot reach {self.name}: {self._hide(cause)}"
            if "CERTIFICATE_VERIFY_FAILED" in message:
                raise Refused(f"{message}; give its authority with --prometheus-ca") from None
            raise Unavailable(message) from None
        return response, body

    def _foreign(self, response: requests.Response) -> Exception:
        """The error for an answer that is not the API's. Its body could hold anything."""
        status = response.status_code
        message = f"{self.name} answered HTTP {status}"
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return Refused(
                f"{message}: check the credentials (prometheus_token, or prometheus_username "
                "and prometheus_password), and any tenant (prometheus_header)"
            )
        if response.is_redirect:
            target = self._hide(response.headers["Location"].partition("?")[0].rpartition("@")[2])
            return Refused(f"{message}, a redirect to {target}, which is not followed")
        if status == HTTPStatus.GATEWAY_TIMEOUT:
            return TimedOut(message)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            return Unavailable(message)
        return Refused(f"{message}, and not as Prometheus's API does: check the address")

    def _hide(self, message: object) -> str:
        """Text from elsewhere, as one short line that repeats no secret."""
        text = str(message)
        for secret in self._secrets:
            text = text.replace(secret, "...")
        return "".join(letter if letter.isprintable() else " " for letter in text[:300])


def _headers(lines: Sequence[str], authorization: str) -> dict[str, str]:
    headers = {"authorization": authorization} if authorization else {}
    for line in lines:
        if not (header := _HEADER.fullmatch(line.strip())):
            raise ValueError("prometheus_header must be ASCII text such as 'X-Scope-OrgID: shop'")
        if header[1].lower() in headers:
            raise ValueError("prometheus_header repeats a header, or the other credentials")
        headers[header[1].lower()] = header[2]
    return headers


def _authorization(token: str, username: str, password: str) -> str:
    if token and (username or password):
        raise ValueError("give Prometheus a token, or a user name and password, but not both")
    if not (token.isascii() and token.isprintable()):
        raise ValueError("prometheus_token must be one line of ASCII")
    if username or password:
        return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
    return token and f"Bearer {token}"
