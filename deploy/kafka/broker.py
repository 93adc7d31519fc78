"""A real single-node Kafka broker on loopback, for development and tests.

Run this file for a broker on 127.0.0.1:9092, or use `with Broker(directory) as broker:` for one on
a free port. Maven fetches the jars once, into .cache/.
"""

import argparse
import base64
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Self

POM = Path(__file__).resolve().with_name("pom.xml")
CACHE = POM.parents[2] / ".cache" / "kafka"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
INSTALL = (
    "install Java 17+ and Maven: `sudo apt install default-jre-headless maven` on Debian or "
    "Ubuntu, `sudo dnf install java-latest-openjdk-headless maven` on Fedora, "
    "`brew install openjdk maven` on macOS"
)
# The quick compiler alone and the serial collector leave the cores to the workers.
JVM_FLAGS = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=WARN"]


class BrokerError(Exception):
    """The broker cannot run here. The message says what to do."""


def jars() -> Path:
    folder = CACHE / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        print("Fetching Kafka with Maven (once)...", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as partial:
            fetched = Path(partial) / "jars"
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={fetched}"]
            _run([_tool("mvn"), "-B", "-q", "-f", str(POM), COPY_JARS, *options])
            if not folder.exists():
                fetched.rename(folder)
    return folder


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Broker:
    """Keeps its data in `directory`, so it can be stopped and started again."""

    def __init__(
        self,
        directory: Path,
        port: int = 0,
        settings: dict[str, object] | None = None,
        listeners: Sequence[str] = (),
    ):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = directory / "broker.log"
        self._directory = directory
        controller = f"127.0.0.1:{free_port()}"
        self._settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(
                [f"PLAINTEXT://{self.address}", f"CONTROLLER://{controller}", *listeners]
            ),
            "log.dirs": (directory / "data").resolve().as_posix(),
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            **(settings or {}),
        }

    def start(self) -> None:
        java = [_tool("java"), *JVM_FLAGS, "-cp", str(jars() / "*")]
        if self._is_listening():
            raise BrokerError(f"{self.address} is in use; is a broker running already?")
        self._directory.mkdir(parents=True, exist_ok=True)
        config = self._directory / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in self._settings.items()))
        if not (self._directory / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            options = [f"--cluster-id={cluster}", f"--config={config}"]
            _run([*java, "kafka.tools.StorageTool", "format", *options])
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", str(config)], stdout=log, stderr=subprocess.STDOUT
            )
        deadline = time.monotonic() + 180
        while not self._is_listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise BrokerError(f"Kafka did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.2)

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _tool(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise BrokerError(f"`{name}` was not found; {INSTALL}")
    return path


def _run(command: list[str]) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if "UnsupportedClassVersionError" in result.stdout:
        raise BrokerError(f"this Java is too old for Kafka; {INSTALL}")
    if result.returncode:
        raise BrokerError(f"{Path(command[0]).name} failed:\n{result.stdout[-2000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a Kafka broker on 127.0.0.1.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, help="where it keeps its topics (under .cache/)")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Broker(options.data or CACHE / f"broker-{options.port}", options.port) as broker:
            print(f"Kafka is on {broker.address}. Ctrl-C stops it.", flush=True)
            broker.process.wait()
            raise BrokerError(f"Kafka stopped; see {broker.log}")
    except KeyboardInterrupt:
        pass
    except BrokerError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
