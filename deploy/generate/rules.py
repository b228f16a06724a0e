"""Prometheus's alerting rules. Each has a section in docs/runbooks.md and a case in rules_test.yml."""

from typing import Any

from gaspath.streaming.fleet_metrics import DAY, RETIRED_DAYS, SILENT_DAYS

LAG_RECORDS = 10_000
HANDOVER = "2m"
"""An engine's series lapse while its partition moves between workers. Its alerts must not resolve meanwhile."""


def rule(name: str, expr: str, summary: str, severity: str | None, audience: str, wait: str = "0s") -> dict[str, Any]:
    return {
        "alert": name,
        "expr": expr,
        "for": wait,
        "labels": {"audience": audience} | ({"severity": severity} if severity else {}),
        "annotations": {"summary": summary, "runbook": f"docs/runbooks.md#{name.lower()}"},
    }


def open_alerts(kinds: str) -> str:
    series = f'gaspath_engine_open_alerts{{kind=~"{kinds}", acknowledged="false"}}'
    return f"max by (engine_id, kind, severity, subject) (max_over_time({series}[{HANDOVER}]))"


def rose(counter: str, window: str) -> str:
    """increase() alone misses what a new worker counted before its first scrape."""
    return f"sum(increase({counter}[{window}]) > 0 or ({counter} > 0 unless {counter} offset {window}))"


def rules() -> dict[str, Any]:
    last_report = f"max by (engine_id) (max_over_time(gaspath_engine_last_report_timestamp_seconds[{HANDOVER}]))"
    about = "Engine {{ $labels.engine_id }}: {{ $labels.kind }} ({{ $labels.subject }})."
    engines = [
        rule("GaspathEngineFault", open_alerts("fault|anomaly|limit"), about, None, "engineers"),
        rule("GaspathEngineAdvisory", open_alerts("deterioration|data_quality"), about, None, "engineers"),
        rule(
            "GaspathEngineSilent",
            f"time() - {last_report} > {SILENT_DAYS * DAY} < {RETIRED_DAYS * DAY}",
            "Engine {{ $labels.engine_id }} has not reported for {{ $value | humanizeDuration }}.",
            "warning",
            "engineers",
        ),
        rule(
            "GaspathAlertsUnlisted",
            "sum(gaspath_unlisted_open_alerts) > 0",
            "{{ $value }} open alerts are past the cap on series and show only on the alert topic.",
            "warning",
            "engineers",
        ),
    ]
    pipeline = [
        rule(
            "GaspathNoWorkers",
            'absent(gaspath_ready{job="gaspath"} == 1)',
            "No worker is ready: no engine is being monitored.",
            "critical",
            "operators",
            wait="5m",
        ),
        rule(
            "GaspathWorkerDown",
            'up{job="gaspath"} == 0',
            "Worker {{ $labels.instance }} does not answer.",
            "warning",
            "operators",
            wait="5m",
        ),
        rule(
            "GaspathWorkerNotReady",
            "gaspath_ready == 0",
            "Worker {{ $labels.instance }} is up but not processing.",
            "warning",
            "operators",
            wait="10m",
        ),
        rule(
            "GaspathLagging",
            f"sum(gaspath_lag_records) > {LAG_RECORDS}",
            "The workers are {{ $value | humanize }} records behind.",
            "warning",
            "operators",
            wait="10m",
        ),
        rule(
            "GaspathDeadLetters",
            rose("gaspath_dead_letters_total", "15m"),
            "Messages went to the dead-letter topic in the last 15 minutes.",
            "warning",
            "operators",
        ),
        rule(
            "GaspathRecordsMissed",
            rose("gaspath_missed_offsets_total", "1h"),
            "Records expired from the topic before they were assessed.",
            "critical",
            "operators",
        ),
        rule(
            "GaspathEngineMisplaced",
            rose("gaspath_misplaced_records_total", "1h"),
            "An engine's records arrive on more than one partition.",
            "warning",
            "operators",
        ),
    ]
    return {"groups": [{"name": "gaspath-engines", "rules": engines}, {"name": "gaspath-pipeline", "rules": pipeline}]}
