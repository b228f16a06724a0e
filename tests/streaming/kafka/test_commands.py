import json
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import load_profile
from gaspath.models.records import Records
from gaspath.models.training import fit_monitor
from gaspath.streaming.alerts import Alert
from gaspath.streaming.api import replay
from gaspath.streaming.files import read
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.follow import read_alerts
from gaspath.streaming.kafka.history import read_topic
from gaspath.streaming.kafka.publish import encode, publish, send_event
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.topics import partition_of
from tests.broker import free_port
from tests.streaming.kafka.rig import GASPATH, by_engine, until


def test_cmapss_through_kafka_gives_the_alerts_of_replay_across_a_restart(rig_at, broker, data, tmp_path):
    profile, source = load_profile("cmapss"), data / "cmapss" / "train_FD002.txt.gz"
    records = read(source, profile, interleave=True).records
    odd = np.array([int(engine) % 2 == 1 for engine in records.engines])[records.engine]
    monitor = fit_monitor(records.take(odd & (records.stamp[:, 0] <= 50)), profile)
    monitor.save(tmp_path / "model")
    expected = replay(source, monitor)
    rig = rig_at(broker, tmp_path / "model")

    counted = {}
    # Two thirds in, many engines have an alert open.
    for part in (slice(2 * len(records) // 3), slice(2 * len(records) // 3, None)):
        rig.publish(records.take(part))
        worker = rig.start()
        rig.drain()
        until(lambda worker=worker: worker.metric("records_total") == len(rig.sent[-1]), "every record to be counted")
        for status in expected.assessments["status"].unique():
            counted[status] = counted.get(status, 0) + worker.metric("records_total", status=status)
        worker.stop()
    assert len(expected.alerts) > 260
    assert by_engine(rig.alerts()) == by_engine(expected.alerts)
    assert counted == dict(expected.assessments["status"].value_counts().rows())


@pytest.mark.parametrize("kafka_client", ["kafka-python"])
def test_publish_run_event_and_alerts_work_together(rig, tmp_path):
    rig.command("simulate", "--out", tmp_path / "fleet.csv")
    worker = rig.start().says("Ready")
    assert worker.get("/readyz") == worker.get("/healthz") == "OK\n"
    assert rig.command("publish", tmp_path / "fleet.csv", "--model", rig.model).returncode == 0
    rig.drain()
    alerts = rig.alerts()
    assert by_engine(alerts) == by_engine(replay(tmp_path / "fleet.csv", rig.model).alerts)
    assert len(rig.command("alerts", "--no-follow").stdout.splitlines()) == len(alerts)

    engine = next(a.engine_id for a in {a.id: a for a in alerts}.values() if a.state != "cleared")
    with (tmp_path / "followed").open("w") as file:
        follower = subprocess.Popen([*GASPATH, "alerts", "--json"], env=rig.environment(), stdout=file)
    try:
        assert rig.command("event", engine, "acknowledge", "--comment", "Borescope on Monday").returncode == 0
        until(lambda: "Monday" in (tmp_path / "followed").read_text(), "the acknowledgement")
    finally:
        follower.kill()
        follower.wait()
    (line, *_) = [line for line in (tmp_path / "followed").read_text().splitlines() if "Monday" in line]
    assert (json.loads(line)["engine_id"], json.loads(line)["state"]) == (engine, "acknowledged")


def test_a_time_range_is_read_without_touching_the_group(rig, cut):
    moments = []
    for records in cut(3):
        time.sleep(0.01)
        moments.append(datetime.now(UTC))
        time.sleep(0.01)
        rig.publish(records)
        rig.send(rig.settings.records, [(None, b"broken", 0)])
    batches = list(read_topic(rig.settings, rig.monitor.profile, moments[1], moments[2]))
    values = np.concatenate([records.values for records, _ in batches])
    assert sorted(values.tolist()) == sorted(rig.sent[1].values.tolist())
    assert [place for _, rejected in batches for place, *_ in rejected] == [f"{rig.settings.records}[0]"]
    assert not list(read_topic(rig.settings, rig.monitor.profile, datetime.now(UTC)))
    assert not rig.offsets()


@pytest.mark.parametrize("kafka_client", ["confluent-kafka"])
def test_replay_from_the_topic_gives_the_alerts_of_a_file(rig, fleet, tmp_path):
    rig.publish(fleet)
    assert rig.command("replay", "--from-topic", "--model", rig.model, "--alerts", tmp_path / "a.jsonl").returncode == 0
    alerts = map(Alert.model_validate_json, (tmp_path / "a.jsonl").read_text().splitlines())
    assert by_engine(alerts) == by_engine(replay(fleet, rig.model).alerts)
    assert not rig.offsets()


def test_speed_paces_records_by_their_times(rig):
    values = np.ones((3, len(rig.monitor.profile.channels)))
    times = np.datetime64("2027-01-01T00:00") + np.array([0, 1, 3])
    publish(Records.of(values, time=times), rig.monitor.profile, rig.settings, speed=300)
    first, second, third = [message.timestamp for message in rig.messages(rig.settings.records)]
    assert first + 50 < second < third
    assert third - first > 450
    with pytest.raises(InputError, match="these have none"):
        publish(Records.of(values), rig.monitor.profile, rig.settings, speed=300)


def test_an_event_follows_its_engine_and_a_mistyped_id_is_refused(rig, fleet):
    topic, one = rig.settings.records, fleet.take(fleet.engine == 0)
    with pytest.raises(InputError, match="no topic"):
        send_event("E00000", "wash", rig.settings)
    rig.publish(fleet.take(fleet.engine == 1))
    with closing(Cluster(rig.settings)) as cluster:
        elsewhere = (partition_of(b"E00000", cluster.topic(topic)) + 1) % 4
    rig.send(topic, [(b"E00000", value, elsewhere) for value in encode(one, rig.monitor.profile)])
    send_event("E00000", "wash", rig.settings)  # Only the unread records know it.
    rig.start()
    rig.drain()
    send_event("E00000", "wash", rig.settings)  # Only the state does.
    with pytest.raises(InputError, match=r"Did you mean 'E00001'\?"):
        send_event("e00001", "wash", rig.settings)
    assert [(m.key, m.partition) for m in rig.messages(topic) if b"wash" in m.value] == 2 * [(b"E00000", elsewhere)]


def test_an_unknown_event_is_refused_before_it_is_sent():
    with pytest.raises(InputError, match="wash, shop_visit"):
        send_event("A", "polish")


@pytest.mark.parametrize("kafka_client", ["kafka-python"])
def test_a_broker_that_is_not_there_is_named(rig_at):
    address = f"127.0.0.1:{free_port()}"
    worker = rig_at(address, connect_timeout=0.5).start()
    assert worker.ends() == 2
    assert f"Cannot connect to Kafka at {address}" in worker.log


def test_a_mistyped_prefix_is_not_taken_for_no_alerts(broker):
    with pytest.raises(InputError, match="no topic typo"):
        list(read_alerts(KafkaSettings(bootstrap_servers=broker, topic_prefix="typo")))
