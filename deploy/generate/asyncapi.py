"""The AsyncAPI description of the topics, from the types that read and write the messages."""

from typing import Any

import msgspec

from gaspath.streaming.alerts import Alert
from gaspath.streaming.kafka.decoding import EVENTS, FIELDS, MAX_BYTES

RECORD_FIELDS = {
    "engine_id": "If left out, the message's key stands in.",
    "cycle": "Flight number or sample index. Readings need this or `time`.",
    "time": "UTC, unless it names a zone.",
    "regime": "Such as `takeoff` or `cruise`.",
    "event": "May stand alone, or beside readings, before which it applies.",
    "sensor": "The sensor of a `sensor_change`.",
    "comment": "Of an event. An acknowledged alert carries it.",
}
ALERT_HEADERS = {
    "content-type": "`application/json`",
    "ce_specversion": "`1.0`",
    "ce_id": "`ID-REVISION`: unique to this message.",
    "ce_source": "`/gaspath/PREFIX`",
    "ce_type": "`gaspath.alert.KIND.STATE`",
    "ce_subject": "The engine's id.",
    "ce_time": "The record's time, if it has one.",
}
DEAD_LETTER_HEADERS = {
    "__connect.errors.topic": "The records topic.",
    "__connect.errors.partition": "Where the message was.",
    "__connect.errors.offset": "Where the message was.",
    "__connect.errors.connector.name": "The topic prefix.",
    "__connect.errors.stage": "`VALUE_CONVERTER`",
    "__connect.errors.exception.class.name": "`gaspath.InputError`",
    "__connect.errors.exception.message": "Why it was refused.",
    "gaspath.truncated.from.bytes": "The original size, if the message had to be cut to fit.",
}


def _record() -> dict[str, Any]:
    properties = {
        name: (msgspec.json.schema(kind) or {"type": "string"}) | {"description": RECORD_FIELDS[name]}
        for name, kind in FIELDS.items()
    }
    properties["event"]["enum"] = list(EVENTS)
    return {
        "type": "object",
        "description": "Each channel of the profile is a further field: a number, or null if it is missing. "
        f"Other fields are ignored. A message may have {MAX_BYTES} bytes.",
        "properties": properties,
        "examples": [
            {"engine_id": "B00017", "cycle": 42, "regime": "cruise", "Nf": 4420.4, "T48": 1958.6},
            {"engine_id": "B00017", "event": "wash"},
        ],
    }


def _headers(descriptions: dict[str, str]) -> dict[str, Any]:
    properties = {name: {"type": "string", "description": text} for name, text in descriptions.items()}
    return {"type": "object", "properties": properties}


def _channel(topic: str, description: str, name: str, **message: Any) -> dict[str, Any]:
    return {
        "address": f"{{prefix}}.{topic}",
        "description": description,
        "parameters": {"prefix": {"default": "gaspath", "description": "The value of --topic-prefix."}},
        "messages": {name: message},
    }


def asyncapi() -> dict[str, Any]:
    alert = Alert.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
    schemas = {"Record": _record(), **alert.pop("$defs"), "Alert": alert}

    def keyed(schema: str) -> dict[str, Any]:
        key = {"type": "string", "description": "The engine's id, so that its messages stay in order."}
        return {"payload": {"$ref": f"#/components/schemas/{schema}"}, "bindings": {"kafka": {"key": key}}}

    channels = {
        "records": _channel("records", "One snapshot or event of one engine per message.", "record", **keyed("Record")),
        "alerts": _channel(
            "alerts",
            "One revision of one episode per message. Read with isolation.level=read_committed.",
            "alert",
            headers=_headers(ALERT_HEADERS),
            **keyed("Alert"),
        ),
        "deadLetters": _channel(
            "dead-letters",
            "Records that could not be assessed, with their original key and value.",
            "deadLetter",
            headers=_headers(DEAD_LETTER_HEADERS),
            contentType="application/octet-stream",
        ),
    }
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "gaspath",
            "version": "1",
            "description": "The topics as a worker sees them. PREFIX.state is private to the workers.",
            "license": {"name": "Apache-2.0"},
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": channels,
        "operations": {
            name: {"action": "receive" if name == "records" else "send", "channel": {"$ref": f"#/channels/{name}"}}
            for name in channels
        },
        "components": {"schemas": schemas},
    }
