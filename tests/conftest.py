"""Fixtures for the tests that need a real Kafka. Where it cannot start, they fail."""

import uuid

import pytest

from deploy.kafka.broker import Broker
from tests.kafka.rig import KafkaApp


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def kafka_app(broker, tmp_path):
    """An app with a name of its own, whose processes end with the test."""
    with KafkaApp(broker.address, f"test-{uuid.uuid4().hex[:8]}", tmp_path) as app:
        yield app
