import os
import uuid

import pytest

from tests.broker import Broker, missing


@pytest.fixture(scope="session")
def own_broker(tmp_path_factory):
    """A `Broker` that a test may restart, with a TLS and SASL listener."""
    if reason := missing():
        pytest.skip(reason)
    with Broker(tmp_path_factory.mktemp("kafka"), secure=True) as node:
        yield node


@pytest.fixture(scope="session")
def broker(request):
    """The address of Apache Kafka. GASPATH_TEST_BROKER names one that is already running."""
    return os.environ.get("GASPATH_TEST_BROKER") or request.getfixturevalue("own_broker").address


@pytest.fixture
def prefix():
    """A topic prefix that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"
