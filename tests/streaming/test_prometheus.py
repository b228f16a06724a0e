"""A real worker on Apache Kafka, scraped by a real Prometheus with the shipped rules, in front of Alertmanager."""

import json
import math
import re
import subprocess
import sys
import time
import urllib.parse
import urllib.request
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from kafka import KafkaProducer

from gaspath.streaming.kafka.publish import publish
from gaspath.streaming.kafka.settings import KafkaSettings
from tests.broker import free_port
from tests.streaming.worn_fleet import flights, model
from tests.tools import check, tool

DEPLOY = Path(__file__).parents[2] / "deploy"
GASPATH = [sys.executable, "-c", "from gaspath.streaming.cli import main; main()"]


def get(address, path, **parameters):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{address}{path}?{urllib.parse.urlencode(parameters)}", timeout=60) as page:
        return page.read().decode()


def eventually(probe, what, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := probe():
                return found
        time.sleep(0.2)
    pytest.fail(f"Gave up waiting for {what}")


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    programs = tool("prometheus"), tool("prometheus-alertmanager", "alertmanager")
    folder = tmp_path_factory.mktemp("stack")
    worker, prometheus, alertmanager = (f"127.0.0.1:{free_port()}" for _ in range(3))
    settings = KafkaSettings(bootstrap_servers=broker, topic_prefix=f"test-{uuid.uuid4().hex[:12]}")
    model().save(folder / "fleet.model")

    # The shipped configuration, but faster and with this machine's addresses for Compose's names.
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager]}]
    (job,) = config["scrape_configs"]
    config["scrape_configs"] = [{"job_name": job["job_name"], "static_configs": [{"targets": [worker]}]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def values(expr):
        found = json.loads(get(prometheus, "/api/v1/query", query=expr))["data"]["result"]
        return [value for series in found if math.isfinite(value := float(series["value"][1]))]

    with ExitStack() as running:

        def start(*command):
            process = running.enter_context(subprocess.Popen(command, cwd=folder))
            running.callback(process.kill)

        kafka = ["--bootstrap-servers", broker, "--topic-prefix", settings.topic_prefix, "--partitions", "2"]
        start(*GASPATH, "run", "--model", "fleet.model", "--metrics-port", worker.split(":")[1], *kafka)
        start(
            programs[0],
            "--config.file=prometheus.yml",
            f"--web.listen-address={prometheus}",
            "--storage.tsdb.path=series",
        )
        start(
            programs[1],
            f"--config.file={DEPLOY / 'prometheus/alertmanager.yml'}",
            f"--web.listen-address={alertmanager}",
            "--cluster.listen-address=",
            "--storage.path=alerts",
        )
        eventually(lambda: values("gaspath_ready") == [1], "the worker to be scraped")

        records, faulty = flights()
        publish(records, model().profile, settings)
        producer = KafkaProducer(bootstrap_servers=broker)
        producer.send(settings.records, b"{broken").get(60)
        producer.close()
        eventually(lambda: values("sum(gaspath_records_total)") == [len(records) + 1], "every record to be counted")
        yield SimpleNamespace(
            worker=worker, prometheus=prometheus, alertmanager=alertmanager, values=values, faulty=faulty
        )


@pytest.mark.parametrize("name", ["fleet", "engine", "pipeline"])
def test_every_dashboard_query_returns_data(stack, name):
    board = json.loads((DEPLOY / f"grafana/dashboards/{name}.json").read_text())
    variables = {"$engine": min(stack.faulty), "$__rate_interval": "10m", "$__range": "1h"}
    queries = [target["expr"] for panel in board["panels"] for target in panel["targets"]]
    for variable, value in variables.items():
        queries = [query.replace(variable, value) for query in queries]
    assert len(queries) >= 8
    assert [query for query in queries if not stack.values(query)] == []


def test_the_engine_dashboard_offers_the_engines(stack):
    board = json.loads((DEPLOY / "grafana/dashboards/engine.json").read_text())
    series, label = board["templating"]["list"][-1]["query"].removeprefix("label_values(")[:-1].split(", ")
    offered = json.loads(get(stack.prometheus, f"/api/v1/label/{label}/values", **{"match[]": series}))["data"]
    assert len(offered) == 20 and stack.faulty < set(offered)


def test_faults_and_dead_letters_reach_their_receivers_in_alertmanager(stack):
    expected = {("GaspathEngineFault", engine, "engineers") for engine in stack.faulty}
    expected.add(("GaspathDeadLetters", None, "operators"))

    def arrived():
        alerts = json.loads(get(stack.alertmanager, "/api/v2/alerts"))
        found = {(a["labels"]["alertname"], a["labels"].get("engine_id"), a["receivers"][0]["name"]) for a in alerts}
        return expected <= found and found

    assert eventually(arrived, "the alerts") == expected


def test_the_rules_and_the_manual_name_the_series_that_the_worker_has(stack):
    page = get(stack.worker, "/metrics")
    check(tool("promtool"), "check", "metrics", input=page)
    served = set(re.findall(r"^# TYPE (gaspath_\w+)", page, re.MULTILINE))
    assert set(re.findall(r"gaspath_\w+", (DEPLOY / "prometheus/rules.yml").read_text())) <= served
    assert set(re.findall(r"gaspath_\w+", (DEPLOY.parent / "docs/operations.md").read_text())) == served
