"""The three Grafana dashboards."""

from grafana_foundation_sdk.builders import common, dashboard
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import GraphThresholdsStyleMode

from deploy.generate.panels import SOURCE, STATUS_NAMES, Column, board, lines, number, rows, status_timeline, thresholds
from gaspath.streaming.fleet_metrics import RETIRED_DAYS, SILENT_DAYS

ENGINE = {"engine_id": "Engine"}
ALERT = {"severity": "Severity", "kind": "Kind", "subject": "What", "acknowledged": "Acknowledged"}


def fleet() -> dashboard.Dashboard:
    silent = [f'sum(gaspath_silent_engines{{longer_than="{days}d"}})' for days in (SILENT_DAYS, RETIRED_DAYS)]
    watch_list = (
        rows(
            "Watch list",
            ENGINE,
            Column("Status", "gaspath_engine_status"),
            Column("Score", "gaspath_engine_score", decimals=2),
            Column("Open alerts", "sum by (engine_id, instance) (gaspath_engine_open_alerts)"),
            Column("Wear rate", "gaspath_engine_wear_rate", decimals=1),
            Column("Cycles to a limit", 'min by (engine_id) (gaspath_engine_cycles_to_limit{bound="estimate"})'),
            Column("Remaining cycles", 'gaspath_engine_remaining_cycles{bound="estimate"}'),
            Column("Silent for", "time() - gaspath_engine_last_report_timestamp_seconds", "s"),
        )
        .description("Each worker's worst, most worn and silent engines. A score above 1 is flagged.")
        .height(14)
        .override_by_name("Status", [model.DynamicConfigValue("mappings", [STATUS_NAMES])])
        .override_by_name("Status", [model.DynamicConfigValue("custom.cellOptions", {"type": "color-text"})])
        .sort_by([common.TableSortByFieldState().display_name("Score").desc(True)])
    )
    raised = 'sum by (kind) (increase(gaspath_alerts_total{state="raised"}[1h]))'
    return board(
        "fleet",
        "fleet",
        "24h",
        number("Engines", "sum(gaspath_engines)"),
        number("Critical alerts", 'sum(gaspath_open_alerts{severity="critical"})', if_any="red"),
        number("Warnings", 'sum(gaspath_open_alerts{severity="warning"})', if_any="orange"),
        number("Alerts not listed below", "sum(gaspath_unlisted_open_alerts)", if_any="orange"),
        number(f"Silent for {SILENT_DAYS} to {RETIRED_DAYS} days", " - ".join(silent), if_any="orange"),
        number("Records in 24 hours", "round(sum(increase(gaspath_records_total[24h])))", "short"),
        rows("Open alerts", ENGINE | ALERT, Column("", "gaspath_engine_open_alerts")),
        watch_list,
        lines("Engines by latest status", {"{{status}}": "sum by (status) (gaspath_engines)"}),
        lines("Alerts raised in the past hour", {"{{kind}}": raised}),
    )


def engine() -> dashboard.Dashboard:
    def of(name: str, by: str = "") -> str:
        """The engine's series, unbroken when another worker takes it over."""
        return f'max by ({by}) (gaspath_engine_{name}{{engine_id="$engine"}})'

    deviation = of("deviation", "regime, sensor, unit")
    sigmas = f"{deviation} / on (regime, sensor) max by (regime, sensor) (gaspath_sensor_noise)"
    score = (
        lines("Score", {"score": of("score")}, about="Above 1 is flagged.")
        .thresholds(thresholds("red", 1))
        .thresholds_style(common.GraphThresholdsStyleConfig().mode(GraphThresholdsStyleMode.DASHED))
    )
    needs_limit = "For sensors that have a limit in the profile."
    choice = (
        dashboard.QueryVariable("engine")
        .label("Engine")
        .datasource(SOURCE)
        .query("label_values(gaspath_engine_status, engine_id)")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    return board(
        "engine",
        "engine",
        "7d",
        number("Silent for", f"time() - {of('last_report_timestamp_seconds')}", "s").height(5),
        rows("Open alerts", ALERT, Column("", 'gaspath_engine_open_alerts{engine_id="$engine"}')).span(20).height(5),
        status_timeline("Status", of("status")),
        score,
        lines("Deviations, in standard deviations of noise", {"{{sensor}} {{regime}}": sigmas}),
        lines("Deviations, in each sensor's unit", {"{{sensor}} {{regime}} ({{unit}})": deviation}),
        lines("Margin to a limit", {"{{sensor}} ({{unit}})": of("margin", "sensor, unit")}, about=needs_limit),
        lines("Cycles to a limit", {"{{sensor}} {{bound}}": of("cycles_to_limit", "sensor, bound")}, about=needs_limit),
        lines(
            "Remaining cycles, with a 90% interval",
            {"{{bound}}": of("remaining_cycles", "bound")},
            about="For a model trained with --run-to-failure.",
        ),
    ).with_variable(choice)


def pipeline() -> dashboard.Dashboard:
    def rate(name: str, by: str = "") -> str:
        return f"sum by ({by}) (rate({name}[$__rate_interval]))"

    def in_range(name: str) -> str:
        return f"round(sum(increase(gaspath_{name}_total[$__range])))"

    def quantiles(name: str) -> dict[str, str]:
        buckets = rate(f"gaspath_{name}_seconds_bucket", "le")
        return {f"p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in (50, 99)}

    # Restores are rare and mostly come before a worker's first scrape, where rate() cannot see them.
    restore = "gaspath_restore_duration_seconds_sum / gaspath_restore_duration_seconds_count"
    return board(
        "pipeline",
        "pipeline",
        "3h",
        number("Workers ready", "sum(gaspath_ready)"),
        number("Lag", "sum(gaspath_lag_records)", "short"),
        number("Dead letters", in_range("dead_letters"), if_any="orange"),
        number("Aborted transactions", in_range("aborted_transactions")),
        number("Offsets missed since start", "sum(gaspath_missed_offsets_total)", if_any="red"),
        number("Misplaced records", in_range("misplaced_records"), if_any="orange"),
        lines("Records per second", {"{{status}}": rate("gaspath_records_total", "status")}, "short"),
        lines("Lag by partition", {"{{partition}}": "max by (partition) (gaspath_lag_records)"}, "short"),
        lines("Record-to-alert latency", quantiles("alert_latency"), "s"),
        lines("Commit time", quantiles("commit_duration"), "s"),
        lines("Mean restore time", {"{{instance}}": restore}, "s"),
        lines("Engines by worker", {"{{instance}}": "sum by (instance) (gaspath_engines)"}),
        lines("Memory", {"{{instance}}": 'process_resident_memory_bytes{job="gaspath"}'}, "bytes"),
        lines("CPU", {"{{instance}}": rate('process_cpu_seconds_total{job="gaspath"}', "instance")}, "percentunit"),
        rows(
            "Models",
            {"instance": "Worker", "model_id": "Model", "profile": "Profile"},
            Column("", "gaspath_model_info"),
        ),
    )
