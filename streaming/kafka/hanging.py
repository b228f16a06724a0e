"""Ends the transactions that the broker has left hanging.

Kafka 4.3 drops a transaction's end markers for partitions that have no leader at that moment, as while their only
replica shuts down. The transaction is over, yet its messages hold up every read_committed reader for good.
"""

import logging
from contextlib import suppress

from gaspath.models.errors import InputError
from gaspath.streaming.kafka.cluster import Cluster, Unended

log = logging.getLogger(__name__)

OFFSETS = "__consumer_offsets"
_COMMITS = {"CompleteCommit": True, "Ongoing": True, "CompleteAbort": False, "Empty": False}
"""By the coordinator's state. A worker's producer ends at its first abort, so its earlier transactions committed."""


def end_hanging(cluster: Cluster, name: str) -> None:
    """Those of the worker `name`, which must be between transactions, and of workers that have left the group."""
    if not (unended := _unended(cluster)):
        return
    workers, others = name.rpartition(".")[0], cluster.members() - {name}
    transactions = cluster.transactions({part.producer for part in unended})
    # What is still open at the same offset, after its coordinator has moved on, will never end by itself.
    for part in unended & _unended(cluster):
        owner, state, partitions = transactions.get(part.producer, ("", "", set()))
        ours = owner.rpartition(".")[0] == workers and owner not in others
        if ours and state in _COMMITS and part.partition not in partitions:
            place = f"{part.partition.topic}, partition {part.partition.partition}"
            log.warning("Kafka left a transaction of %s hanging on %s. Ending it.", owner, place)
            try:
                cluster.end_transaction(part, _COMMITS[state])
            except InputError:
                log.error("Readers of %s are held up until this user is given Alter on the cluster.", place)


def _unended(cluster: Cluster) -> set[Unended]:
    settings, found = cluster.settings, set()
    for topic in (settings.alerts, settings.dead_letters, settings.state, OFFSETS):
        with suppress(InputError):  # It takes the right to read the topic.
            found |= cluster.unended(topic)
    return found
