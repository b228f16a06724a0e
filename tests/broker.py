"""One Apache Kafka node on loopback, for the tests, the benchmarks and `make kafka`. It needs Java 17+ and Maven."""

import argparse
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from base64 import urlsafe_b64encode
from pathlib import Path

VERSION = "4.3.2"
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion><groupId>gaspath</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>"""


def missing():
    """Why no broker can run here, or None."""
    absent = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    return f"Apache Kafka needs Java 17+ and Maven; not on PATH: {', '.join(absent)}" if absent else None


def jars():
    """The folder of Kafka's jars, fetched on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gaspath"
    folder = cache / f"kafka-{VERSION}"
    if not folder.is_dir():
        print(f"Fetching Apache Kafka {VERSION} into {folder}", file=sys.stderr)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            Path(scratch, "pom.xml").write_text(POM)
            fetch = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run(fetch, cwd=scratch, check=True)
            if not folder.is_dir():
                Path(scratch, "jars").rename(folder)
    return folder


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Broker:
    """With `secure`, it also listens at `secure_address` for SASL/PLAIN and SCRAM over TLS, as the user `gaspath`."""

    def __init__(self, folder, port=None, secure=False):
        self.folder, self.port = Path(folder), port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = self.folder / "broker.log"
        self.folder.mkdir(parents=True, exist_ok=True)
        controller = f"127.0.0.1:{free_port()}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            "log.cleaner.backoff.ms": 1000,
            # A killed node may come back only once its lease has run out.
            "broker.session.timeout.ms": 5000,
            "broker.heartbeat.interval.ms": 500,
        }
        users = []
        if secure:
            self.secure_address, self.password = f"127.0.0.1:{free_port()}", secrets.token_hex(12)
            self.certificate = self.folder / "certificate.pem"
            settings["listeners"] += f",SASL_SSL://{self.secure_address}"
            settings |= self._security()
            users = ["--add-scram", f"SCRAM-SHA-512=[name=gaspath,password={self.password}]"]
        self.properties = self.folder / "server.properties"
        self.properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        if not (self.folder / "data").exists():
            cluster = "A" + urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]
            storage = self._java("kafka.tools.StorageTool", "format", "-t", cluster, "-c", self.properties, *users)
            subprocess.run(storage, check=True, stdout=subprocess.DEVNULL)

    def _security(self):
        store = self.folder / "keys.p12"
        keytool = ["keytool", "-keystore", store, "-storepass", self.password, "-alias", "broker"]
        generate = ["-genkeypair", "-keyalg", "RSA", "-dname", "CN=localhost", "-ext", "SAN=IP:127.0.0.1"]
        for action in (generate, ["-exportcert", "-rfc", "-file", self.certificate]):
            subprocess.run([*keytool, *action], check=True, capture_output=True)
        module = "org.apache.kafka.common.security.{} required {};"
        return {
            "ssl.keystore.location": store,
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.password": self.password,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": module.format(
                "plain.PlainLoginModule", f'user_gaspath="{self.password}"'
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": module.format("scram.ScramLoginModule", ""),
        }

    def _java(self, *arguments):
        small = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        return ["java", *small, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars()}/*", *arguments]

    def start(self):
        from kafka import KafkaAdminClient
        from kafka.errors import KafkaError

        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._java("kafka.Kafka", self.properties), stdout=log, stderr=log)
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(("127.0.0.1", self.port)).close()
                with KafkaAdminClient(bootstrap_servers=self.address) as admin:
                    if admin.describe_cluster()["brokers"]:
                        return self
            except (OSError, KafkaError):
                pass
            time.sleep(0.2)
        self.kill()
        raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()[-3000:]}")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if reason := missing():
        sys.exit(reason)
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            sys.exit(f"Port {port} is in use. Choose another with --port.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gaspath-kafka-") as folder, Broker(folder, port) as broker:
        print(f"Kafka is listening on {broker.address}. Ctrl-C stops it and deletes its topics.", flush=True)
        try:
            broker.process.wait()
        except KeyboardInterrupt:
            return
        sys.exit(f"Kafka stopped:\n{broker.log.read_text()[-3000:]}")


if __name__ == "__main__":
    main()
