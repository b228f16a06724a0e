"""The consumer-group worker."""

import gc
import logging
import time
import uuid
from contextlib import closing

import numpy as np

from gaspath.models.errors import InputError
from gaspath.models.records import Records
from gaspath.streaming.fleet import Fleet
from gaspath.streaming.kafka.client import KafkaFailure, client_name
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.session import Session
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.metrics import Metrics
from gaspath.streaming.pipeline import Pipeline

log = logging.getLogger(__name__)

RESERVED_BYTES = 2 << 30


class Worker:
    """Runs a fresh pipeline on its share of the records topic, with each alert delivered exactly once."""

    def __init__(
        self, pipeline: Pipeline, settings: KafkaSettings | None = None, metrics: Metrics | None = None
    ) -> None:
        if len(pipeline.fleet):
            raise InputError("A worker takes its engines from the state topic. Give it a new Pipeline.")
        self.settings = settings or KafkaSettings()
        self.metrics = metrics or Metrics(pipeline)
        self.name = f"{self.settings.topic_prefix}.worker.{uuid.uuid4().hex[:12]}"
        """Its client id in the group, and its transactional id."""
        self._stopping = False

    def stop(self) -> None:
        """Make `run` commit, leave the group and return. Safe in a signal handler and from another thread."""
        self._stopping = True

    def run(self) -> None:
        """Until `stop`. Once it has reached the cluster, it waits out Kafka's failures; any other error ends it."""
        settings, metrics = self.settings, self.metrics
        log.info("Worker %s reads %s with %s.", self.name, settings.records, client_name(settings))
        _warm_up(metrics.pipeline)
        # A full garbage collection would hold alerts for 100 ms to visit the libraries' objects, which never go.
        gc.collect()
        gc.freeze()
        try:
            self._run_sessions()
        finally:
            gc.unfreeze()

    def _run_sessions(self) -> None:
        settings, metrics = self.settings, self.metrics
        with metrics.lock:
            _reserve(metrics.pipeline.fleet)
        connected = False
        while not self._stopping:
            try:
                with closing(Cluster(settings)) as cluster:
                    connected = True
                    Session(cluster, self.name, metrics, lambda: self._stopping).run()
            except KafkaFailure as failure:
                if not connected:
                    raise
                log.warning("%s. Going back to the last commit.", str(failure).rstrip("."))
                metrics.aborted()
                metrics.beat()
                time.sleep(0.5)
            finally:
                metrics.ready = False


def _reserve(fleet: Fleet) -> None:
    """Pages cost nothing until they are written. Growing by copies would hold a large fleet's state twice."""
    rows = min(
        fleet.max_engines, RESERVED_BYTES // sum(np.dtype((f.dtype, f.shape)).itemsize for f in fleet.fields.values())
    )
    fleet.state = {name: np.empty((rows, *f.shape), f.dtype) for name, f in fleet.fields.items()}


def _warm_up(pipeline: Pipeline) -> None:
    """Compile or load the kernels now, rather than while partitions and scrapes wait for this worker."""
    spare = Pipeline(pipeline.monitor, pipeline.profile)
    spare.process(Records.of(np.ones((1, len(pipeline.profile.channels)))))
    spare.standings()
    # Once glibc has freed a block this large it keeps smaller ones, instead of mapping each batch's arrays anew.
    np.empty(24 << 20, np.uint8)
