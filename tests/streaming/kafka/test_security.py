import pytest

from gaspath.streaming.kafka.settings import KafkaSettings


@pytest.fixture
def secure(own_broker, tmp_path):
    (tmp_path / "password").write_text(own_broker.password + "\n")
    return {
        "bootstrap_servers": own_broker.secure_address,
        "security_protocol": "SASL_SSL",
        "sasl_username": "gaspath",
        "sasl_password_file": tmp_path / "password",
        "ssl_ca_file": own_broker.certificate,
    }


def test_workers_and_publishers_sign_in_over_tls_and_log_no_secret(rig_at, own_broker, secure, fleet, caplog):
    rig = rig_at(own_broker.address)
    plain, rig.settings = rig.settings, KafkaSettings(**rig.settings.model_dump(exclude_unset=True) | secure)
    with caplog.at_level("INFO"):
        rig.publish(fleet)
    rig.settings = plain
    worker = rig.start(**secure, sasl_mechanism="SCRAM-SHA-512")
    rig.check()
    assert own_broker.password not in worker.log + worker.get("/metrics") + caplog.text


@pytest.mark.parametrize("kafka_client", ["kafka-python"])
@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"sasl_password_file": "", "sasl_password": "wr0ng-secret"}, "authentication"),
        ({"ssl_ca_file": ""}, "certificate verify failed"),
    ],
)
def test_a_wrong_password_or_an_unknown_certificate_is_named(rig_at, own_broker, secure, wrong, cause):
    result = rig_at(own_broker.address).command("event", "A", "wash", **secure | wrong, connect_timeout=2)
    assert result.returncode == 2
    assert cause in result.stderr.lower()
    assert "wr0ng-secret" not in result.stderr
    assert own_broker.password not in result.stderr
