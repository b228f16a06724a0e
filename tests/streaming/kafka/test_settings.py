import pytest

from gaspath.models.errors import InputError
from gaspath.streaming.kafka.settings import KafkaSettings


def test_a_password_comes_from_a_file_and_is_never_shown(tmp_path, monkeypatch):
    (tmp_path / "password").write_text("s3cret\n")
    monkeypatch.setenv("GASPATH_SASL_PASSWORD_FILE", str(tmp_path / "password"))
    settings = KafkaSettings(security_protocol="SASL_SSL", sasl_username="u")
    assert settings.security({"sasl_password": "password"}) == {"password": "s3cret"}
    assert "s3cret" not in f"{settings} {settings!r} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        ({"sasl_username": "u", "sasl_password": "s3cret"}, "Set it to SASL_SSL"),
        ({"ssl_ca_file": __file__}, "Set it to SASL_SSL"),
        ({"security_protocol": "SASL_SSL", "sasl_password": "s3cret"}, "GASPATH_SASL_USERNAME"),
        ({"security_protocol": "SSL", "ssl_ca_file": "absent.pem"}, "GASPATH_SSL_CA_FILE"),
        ({"bootstrap_servers": "user:s3cret@localhost:9092"}, "HOST:PORT"),
        ({"topic_prefix": "a b"}, "GASPATH_TOPIC_PREFIX"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_a_remedy(values, remedy):
    with pytest.raises(InputError, match=remedy) as error:
        KafkaSettings(**values)
    assert "s3cret" not in str(error.value)
