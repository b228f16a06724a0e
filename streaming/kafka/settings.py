"""Where Kafka is and how to sign in. What is not given comes from GASPATH_* variables."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from gaspath.models.errors import InputError


class KafkaSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GASPATH_", env_ignore_empty=True, hide_input_in_errors=True)

    bootstrap_servers: str = "localhost:9092"
    topic_prefix: str = Field("gaspath", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    kafka_client: Literal["confluent-kafka", "kafka-python"] | None = None
    """By default confluent-kafka where it is installed."""
    partitions: int = Field(12, ge=1, le=10_000)
    """Of the topics that do not exist yet."""
    connect_timeout: float = Field(10, gt=0)
    session_timeout: float = Field(6, ge=1)
    """Seconds of silence after which a worker's partitions go to another. Brokers accept 6 or more by default."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: FilePath | None = None
    ssl_ca_file: FilePath | None = None
    ssl_cert_file: FilePath | None = None
    ssl_key_file: FilePath | None = None
    ssl_key_password: SecretStr | None = None
    ssl_key_password_file: FilePath | None = None

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f"GASPATH_{str(name).upper()}: " for name in problem["loc"])
            raise InputError(f"{place}{problem['msg'].removeprefix('Value error, ')}.") from None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for server in self.bootstrap_servers.split(","):
            if not re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d{1,5})?", server.strip()):
                raise ValueError("Give --bootstrap-servers as HOST:PORT, with commas between several")
        self.sasl_password = _secret(self.sasl_password, self.sasl_password_file)
        self.ssl_key_password = _secret(self.ssl_key_password, self.ssl_key_password_file)
        sasl, tls = "SASL" in self.security_protocol, "SSL" in self.security_protocol
        if sasl and not (self.sasl_username and self.sasl_password):
            raise ValueError("SASL needs GASPATH_SASL_USERNAME, and GASPATH_SASL_PASSWORD or its _FILE")
        # Ignoring these would leave open a connection that the user believes is protected.
        if (self.sasl_password and not sasl) or ((self.ssl_ca_file or self.ssl_cert_file) and not tls):
            raise ValueError(
                f"GASPATH_SECURITY_PROTOCOL is {self.security_protocol}, which would ignore the password or "
                "certificate that is set. Set it to SASL_SSL, or to SSL for certificates alone"
            )
        return self

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.bootstrap_servers.split(",")]

    @property
    def records(self) -> str:
        return f"{self.topic_prefix}.records"

    @property
    def alerts(self) -> str:
        return f"{self.topic_prefix}.alerts"

    @property
    def dead_letters(self) -> str:
        return f"{self.topic_prefix}.dead-letters"

    @property
    def state(self) -> str:
        return f"{self.topic_prefix}.state"

    def security(self, names: dict[str, str]) -> dict[str, str]:
        """The security settings that apply, secrets revealed, under a client's own `names` for them."""
        sasl = "SASL" in self.security_protocol
        values = {theirs: getattr(self, ours) for ours, theirs in names.items() if sasl or not ours.startswith("sasl")}
        return {k: v.get_secret_value() if isinstance(v, SecretStr) else str(v) for k, v in values.items() if v}


def _secret(given: SecretStr | None, file: Path | None) -> SecretStr | None:
    try:
        return SecretStr(file.read_text(encoding="utf-8-sig").rstrip("\r\n")) if file else given
    except (OSError, UnicodeDecodeError):
        raise ValueError(f"Cannot read {file} as UTF-8 text. Check its permissions and content") from None
