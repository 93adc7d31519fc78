"""Settings of the HTTP server, and the limits on a request."""

import ipaddress
import re
from dataclasses import dataclass, field

MAX_BODY = 1 << 20
MAX_EVENTS_BODY = 4 << 20
MAX_CANDIDATES = 10_000
MAX_ID_LENGTH = 2048
MAX_STREAMS = 500


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class ServeSettings:
    # Any address but loopback needs a token.
    host: str = "127.0.0.1"
    # 0 takes any free port.
    port: int = 8080
    # Asked for on every route but the probes. Give it as CLICKTIDE_SERVE_TOKEN.
    token: str | None = field(default=None, repr=False)
    # The names that a proxy in front of the server is reached by.
    allowed_hosts: tuple[str, ...] = ()
    # The share of first places that is drawn among all the candidates.
    exploration: float = 0.03

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise ValueError("port must be from 0 to 65535")
        if not 0 <= self.exploration <= 1:
            raise ValueError("exploration must be from 0 to 1")
        if self.token and not re.fullmatch(r"[!-~]+", self.token):
            raise ValueError("token must be printable ASCII, with no spaces")
