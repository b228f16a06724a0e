"""`gaspath run` in a process of its own, with at most one fault planted in its Kafka client."""

import os
import signal
import sys
from itertools import count

from gaspath.streaming.cli import main
from gaspath.streaming.kafka.client import KafkaFailure, client
from gaspath.streaming.kafka.settings import KafkaSettings


def strike(action, target):
    if hasattr(target, "flush"):
        target.flush()  # What was sent must be in the log for the test to mean anything.
    print(f"Planted fault: {action}", file=sys.stderr, flush=True)
    if action in ("kill", "freeze"):
        os.kill(os.getpid(), signal.SIGKILL if action == "kill" else signal.SIGSTOP)
    else:
        raise KafkaFailure("planted") if action == "fail" else ZeroDivisionError("planted")


def plant(action, when, place, nth):
    kind, method = place.split(".")
    owner = getattr(client(KafkaSettings()), kind)
    original, calls = getattr(owner, method), count(1)

    def wrapped(self, *arguments):
        due = next(calls) == int(nth)
        if due and when == "before":
            strike(action, self)
        result = original(self, *arguments)
        if due and when == "after":
            strike(action, self)
        return result

    setattr(owner, method, wrapped)


def launch(fault, environment, log):
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    if fault:
        plant(*fault.split())
    sys.argv = ["gaspath", "run"]
    main()
