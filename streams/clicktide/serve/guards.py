"""Who may use the server.

Without a token it is on loopback, where the threat is a page from another site in the user's own
browser. Such a page either names its site in `Origin` and `Sec-Fetch-Site`, or has pointed its own
name at this address, which shows in `Host`. Other clients send none of that, and pass.
"""

import hmac
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import BasicAuth, web
from aiohttp.typedefs import Handler, Middleware

from clicktide.errors import UserError
from clicktide.serve.context import refusal
from clicktide.serve.settings import ServeSettings, is_loopback

_PROBES = ("/healthz", "/readyz")
_EVENT_TYPES = ("application/json", "application/x-ndjson", "application/jsonl")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def check_exposure(settings: ServeSettings) -> None:
    if not settings.token and not is_loopback(settings.host):
        raise UserError(
            f"listening on {settings.host!r} needs a token; put one in CLICKTIDE_SERVE_TOKEN"
        )


def guard(settings: ServeSettings) -> Middleware:
    allowed = {_name_in(f"//{host}") for host in settings.allowed_hosts} - {""}

    @lru_cache(maxsize=64)
    def is_own(host: str) -> bool:
        return is_loopback(name := _name_in(f"//{host}")) or name in allowed

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in _PROBES:
            return await handler(request)
        headers = request.headers
        if not settings.token and not is_own(headers.get("Host", "localhost")):
            raise refusal(web.HTTPForbidden, "that Host is not in serve.allowed_hosts")
        if "Origin" in headers or "Sec-Fetch-Site" in headers or "Referer" in headers:
            _check_browser(request, allowed)
        if settings.token and not _has_token(headers.get("Authorization", ""), settings.token):
            error = refusal(web.HTTPUnauthorized, "give the token: Authorization: Bearer TOKEN")
            error.headers["WWW-Authenticate"] = 'Basic realm="Clicktide: the password is the token"'
            raise error
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.extend(_HEADERS)


def _name_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _check_browser(request: web.Request, allowed: set[str]) -> None:
    headers, is_read = request.headers, request.method in ("GET", "HEAD")
    source = headers.get("Origin", None if is_read else headers.get("Referer"))
    is_foreign = source is not None and not (
        f"{source.partition('://')[2]}/".startswith(f"{request.host}/")
        or _name_in(source) in allowed
    )
    is_link = is_read and headers.get("Sec-Fetch-Dest") == "document" and request.path == "/"
    if is_foreign or not (
        is_link or headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
    ):
        raise refusal(web.HTTPForbidden, "pages of other sites cannot use this server")
    # A form cannot send these types, and a script elsewhere would have to ask first.
    if not is_read and request.content_type not in _EVENT_TYPES:
        raise refusal(web.HTTPUnsupportedMediaType, "a browser must post application/json")


def _has_token(authorization: str, token: str) -> bool:
    """As a bearer token, or as the password of any user, which a browser asks for by itself."""
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() != "bearer":
        try:
            given = BasicAuth.decode(authorization).password
        except ValueError:
            return False
    return given.isascii() and hmac.compare_digest(given.strip(), token)
