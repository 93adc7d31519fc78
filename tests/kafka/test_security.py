"""TLS and SASL, on a broker of their own with a certificate that is made for the test."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from clicktide.errors import UserError
from clicktide.kafka.cluster import with_cluster
from clicktide.kafka.publish import prepare_topic, publish
from clicktide.settings import load_settings
from deploy.kafka.broker import Broker, free_port
from tests.kafka.rig import KafkaApp

PASSWORD = "open-sesame-4711"
MODULE = "org.apache.kafka.common.security.{0}.{1}LoginModule required"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    cert, key, both = (folder / name for name in ("cert.pem", "key.pem", "both.pem"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext"
    arguments = "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert
    subprocess.run([*request.split(), *arguments], check=True, capture_output=True)
    both.write_text(key.read_text() + cert.read_text())
    sasl, mutual = (f"127.0.0.1:{free_port()}" for _ in range(2))
    jaas = "listener.name.sasl_ssl.{}.sasl.jaas.config"
    settings = {
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,"
        "SSL:SSL,SASL_SSL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": cert,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        jaas.format("plain"): MODULE.format("plain", "Plain") + f' user_me="{PASSWORD}";',
        jaas.format("scram-sha-256"): MODULE.format("scram", "Scram") + ";",
        jaas.format("scram-sha-512"): MODULE.format("scram", "Scram") + ";",
    }
    listeners = [f"SASL_SSL://{sasl}", f"SSL://{mutual}"]
    with Broker(folder, settings=settings, listeners=listeners) as broker:
        admin = AdminClient({"bootstrap.servers": broker.address})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion("me", info, PASSWORD.encode())
            admin.alter_user_scram_credentials([user])["me"].result()
        yield SimpleNamespace(open=broker.address, sasl=sasl, mutual=mutual, cert=cert, key=key)


def send_one(broker, **kafka):
    flags = {"broker": broker, **{f"kafka.{name}": str(value) for name, value in kafka.items()}}
    record = 0, None, b'{"type": "view", "ts": 1700000000000, "item": "a"}'

    async def send(cluster):
        return await publish(cluster, await prepare_topic(cluster), [[record]])

    return with_cluster(load_settings(flags=flags), send)


def login(mechanism, password=PASSWORD):
    return {"sasl_mechanism": mechanism, "sasl_username": "me", "sasl_password": password}


def test_every_way_in_works_and_no_secret_is_logged(secured, tmp_path):
    for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"):
        assert send_one(secured.sasl, tls_ca=secured.cert, **login(mechanism)) == 1
    send_one(secured.mutual, tls_ca=secured.cert, tls_cert=secured.cert, tls_key=secured.key)

    settings = {f"kafka_{name}": value for name, value in login("SCRAM-SHA-512").items()}
    with KafkaApp(secured.sasl, "clicktide", tmp_path) as app:
        app.config["bootstrap.servers"] = secured.open
        worker = app.start_worker(kafka_tls_ca=secured.cert, quiet_after="1s", **settings)
        app.wait_for_counts(views=4)
        log = app.workers[worker]
        app.stop(worker)
    assert PASSWORD not in log.read_text()
    assert all(json.loads(line)["message"] for line in log.read_text().splitlines())


def test_each_mistake_gets_its_own_message(secured):
    trusted = {"tls_ca": secured.cert}
    for broker, settings, message in [
        (secured.sasl, trusted | login("PLAIN", "wrong-secret"), "refused the SASL user"),
        (secured.sasl, trusted | login("SCRAM-SHA-256", "wrong-secret"), "refused the SASL user"),
        (secured.sasl, login("PLAIN"), "is not trusted"),
        (secured.sasl.replace("127.0.0.1", "localhost"), trusted, "is not trusted"),
        (secured.sasl, {}, "check that kafka.tls"),
        (secured.mutual, trusted, "check that kafka.tls"),
        (secured.open, login("PLAIN"), "check that kafka.tls"),
        (secured.mutual, {"tls_ca": "missing.pem"}, "cannot use kafka.tls_ca"),
    ]:
        with pytest.raises(UserError, match=message) as refusal:
            send_one(broker, **settings)
        assert "secret" not in str(refusal.value)
        assert PASSWORD not in str(refusal.value)
