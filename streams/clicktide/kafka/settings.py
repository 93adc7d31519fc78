"""Settings of the worker and its topics."""

from dataclasses import dataclass, field
from datetime import timedelta

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
LOG_FORMATS = ("auto", "json", "text")


@dataclass(frozen=True)
class KafkaSettings:
    # The input. With none given, it is APP.events.
    topics: tuple[str, ...] = ()
    # Of APP.events, where Clicktide creates it.
    partitions: int = 4
    # Of the topics that Clicktide creates. -1 is the cluster's default.
    replication: int = -1
    # How often live input is committed and passed on.
    commit_every: timedelta = timedelta(milliseconds=200)
    # A stage is saved after this much work, which is about what a recovery has to do again. A
    # large state waits for a second of work for each 50 MB.
    snapshot_after: timedelta = timedelta(seconds=5)
    # A stage with little work is saved this often, so that its inbox can be trimmed.
    snapshot_every: timedelta = timedelta(minutes=5)
    # How long a dead worker keeps its partitions.
    session_timeout: timedelta = timedelta(seconds=6)
    # How long to wait for the broker, at the start and for each commit.
    timeout: timedelta = timedelta(seconds=30)
    # An input partition is paused when it is this many records ahead of the learner.
    max_ahead: int = 500_000
    # Go on where Kafka's retention has deleted input that was never read, instead of stopping.
    skip_deleted_input: bool = False
    # Make `topics` the input of an app that had others. Workers with the former list then stop.
    change_topics: bool = False

    # By default, TLS is on as soon as a certificate or SASL is set. It always checks host names.
    tls: bool | None = None
    # The authorities to trust, as a PEM file. By default, the system's.
    tls_ca: str | None = None
    # The client's own certificate, as a PEM file, where the broker asks for one.
    tls_cert: str | None = None
    # Its private key, unless that is in the same file.
    tls_key: str | None = None
    # The password of that key, if it has one.
    tls_key_password: str | None = field(default=None, repr=False)
    # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
    sasl_mechanism: str | None = None
    # The SASL user.
    sasl_username: str | None = None
    # Give it as a variable or in a file: other users of the machine can see a command line.
    sasl_password: str | None = field(default=None, repr=False)

    @property
    def uses_tls(self) -> bool:
        implied = bool(self.tls_ca or self.tls_cert or self.sasl_mechanism)
        return implied if self.tls is None else self.tls

    def __post_init__(self) -> None:
        if self.partitions < 1:
            raise ValueError("partitions must be at least 1")
        if self.replication < 1 and self.replication != -1:
            raise ValueError("replication must be at least 1, or -1 for the cluster's default")
        if self.max_ahead < 1:
            raise ValueError("max_ahead must be at least 1")
        for name in ("commit_every", "snapshot_every", "session_timeout", "timeout"):
            if getattr(self, name) <= timedelta(0):
                raise ValueError(f"{name} must be above 0")
        sasl = self.sasl_mechanism, self.sasl_username, self.sasl_password
        if any(sasl) and not all(sasl):
            raise ValueError("SASL needs all of sasl_mechanism, sasl_username and sasl_password")
        if self.sasl_mechanism and self.sasl_mechanism not in SASL_MECHANISMS:
            raise ValueError(f"sasl_mechanism is one of {', '.join(SASL_MECHANISMS)}")
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        if self.tls is False and (self.tls_ca or self.tls_cert):
            raise ValueError("tls is off, so tls_ca and tls_cert would not be used")


@dataclass(frozen=True)
class MonitorSettings:
    # Where a worker serves /metrics, /healthz and /readyz. With no port, it does not listen.
    port: int | None = None
    # The address to listen on. Those routes show no event, id or secret, and ask for no token.
    host: str = "127.0.0.1"
    # json, text, or auto: text on a terminal, and JSON elsewhere.
    log_format: str = "auto"

    def __post_init__(self) -> None:
        if self.port is not None and not 0 <= self.port <= 65535:
            raise ValueError("port must be from 0 to 65535")
        if not self.host:
            raise ValueError("host must not be empty")
        if self.log_format not in LOG_FORMATS:
            raise ValueError(f"log_format is one of {', '.join(LOG_FORMATS)}")
