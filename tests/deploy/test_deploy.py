import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import jsonschema
import pytest
import typer
import yaml

from deploy.generate import DEPLOY, files
from gaspath.streaming.cli import build
from gaspath.streaming.kafka.client import Message
from gaspath.streaming.kafka.cluster import Topic
from gaspath.streaming.kafka.decoding import Decoder
from gaspath.streaming.kafka.messages import alert_message, dead_letter
from gaspath.streaming.kafka.publish import encode
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.topics import Topics
from gaspath.streaming.pipeline import Pipeline
from tests.streaming.worn_fleet import flights, model
from tests.tools import check, tool


def load(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text(encoding="utf-8")))


def parsed(arguments):
    """A gaspath command's options, as the real command line reads them."""
    command = typer.main.get_command(build()).commands[arguments[0]]
    return command.make_context(arguments[0], list(arguments[1:])).params


def test_outside_a_container_metrics_stay_on_loopback():
    assert parsed(["run", "--model", "fleet.model"])["metrics_host"] == "127.0.0.1"


def test_generated_files_are_current():
    stale = [path.name for path, text in files().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Run `make deploy`."


def test_prometheus_accepts_its_configuration_and_the_rules_pass_their_tests():
    check(tool("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    check(tool("promtool"), "test", "rules", DEPLOY / "prometheus/rules_test.yml")


def test_every_rule_has_a_runbook_and_a_test_in_which_it_fires():
    rules = {rule["alert"] for group in load("prometheus/rules.yml")[0]["groups"] for rule in group["rules"]}
    cases = [case for test in load("prometheus/rules_test.yml")[0]["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == rules
    assert set(re.findall(r"^## (\w+)$", (DEPLOY.parent / "docs/runbooks.md").read_text(), re.MULTILINE)) == rules


@pytest.fixture(scope="module")
def compose_config():
    plugin = shutil.which("docker") and subprocess.run(["docker", "compose", "version"], capture_output=True).stdout
    program = ["docker", "compose"] if plugin else [tool("docker-compose")]
    return [*program, "--file", DEPLOY / "compose.yaml", "--env-file", os.devnull, "--profile", "demo", "config"]


@pytest.fixture(scope="module")
def services(compose_config):
    environment = os.environ | {"GRAFANA_PASSWORD": "for-this-test"}
    return json.loads(check(*compose_config, "--format", "json", env=environment))["services"]


def test_compose_has_no_default_password(compose_config):
    done = subprocess.run(compose_config, env=os.environ | {"GRAFANA_PASSWORD": ""}, capture_output=True, text=True)
    assert done.returncode and "GRAFANA_PASSWORD" in done.stderr


def test_compose_publishes_on_loopback_only_and_mounts_files_that_exist(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    mounts = [volume for service in services.values() for volume in service["volumes"] if volume["type"] == "bind"]
    assert mounts and all(os.path.exists(mount["source"]) for mount in mounts)


def test_compose_runs_valid_commands_and_prometheus_looks_where_the_workers_listen(services):
    script = services["model"]["command"][0] + services["feed"]["command"][0]
    commands = [shlex.split(line)[1:] for line in script.splitlines() if line.startswith("gaspath")]
    assert len([parsed(command) for command in commands]) == 4
    (discovery,) = load("prometheus/prometheus.yml")[0]["scrape_configs"][0]["dns_sd_configs"]
    worker = parsed(services[discovery["names"][0]]["command"])
    assert (worker["metrics_host"], worker["metrics_port"]) == ("0.0.0.0", discovery["port"])


def test_the_kubernetes_manifests_fit_their_schemas_and_the_worker():
    check(sys.executable, "-m", "kubernetes_validate", "--strict", DEPLOY / "kubernetes/worker.yaml")
    deployment, (scaling,) = load("kubernetes/worker.yaml")[0], load("kubernetes/scaling.yaml")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    options, trigger = parsed(container["args"]), scaling["spec"]["triggers"][0]["metadata"]
    settings = KafkaSettings(topic_prefix=options["topic_prefix"])
    assert options["metrics_port"] == container["ports"][0]["containerPort"]
    assert scaling["spec"]["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    assert (trigger["topic"], trigger["consumerGroup"]) == (settings.records, settings.topic_prefix)
    assert scaling["spec"]["maxReplicaCount"] == settings.partitions


def test_asyncapi_describes_the_messages_that_are_sent():
    (api,) = load("asyncapi.yml")
    records, settings = flights()[0], KafkaSettings()
    topics = Topics(*[Topic(id="", partitions=1)] * 3, dead_letter_bytes=5000)

    def validate(channel, value=None, headers=None):
        (message,) = api["channels"][channel]["messages"].values()
        if value:
            jsonschema.Draft7Validator(message["payload"] | {"components": api["components"]}).validate(
                json.loads(value)
            )
        if headers:
            assert set(dict(headers)) == set(message["headers"]["properties"])

    examples = [json.dumps(example).encode() for example in api["components"]["schemas"]["Record"]["examples"]]
    assert not Decoder(model().profile).decode(examples, list).rejected
    for value in [*examples, encode(records, model().profile)[0]]:
        validate("records", value)
    alert = alert_message(Pipeline(model()).process(records).alerts[0], settings, topics)
    validate("alerts", alert.value, alert.headers)
    with pytest.raises(jsonschema.ValidationError):
        validate("alerts", b"{}")
    oversized = Message(partition=0, offset=0, key=None, value=b"x" * 9000, timestamp=0)
    validate("deadLetters", headers=dead_letter(oversized, "reason", settings, topics).headers)
