"""The few kinds of Grafana panel that the dashboards are made of."""

from typing import NamedTuple

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import BigValueGraphMode, DataSourceRef, SortOrder, TooltipDisplayMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from gaspath.models.stages import Status

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
COLOURS = {Status.NORMAL: "green", Status.ANOMALY: "orange", Status.FAULT: "red"}
STATUS_NAMES = model.ValueMap(
    {str(s.value): model.ValueMappingResult(text=s.name.lower(), color=COLOURS.get(s, "gray")) for s in Status}
)
ENGINE_LINK = "/d/gaspath-engine?var-engine=${__value.raw:percentencode}&${datasource:queryparam}&${__url_time_range}"


class Column(NamedTuple):
    title: str
    expr: str
    unit: str = "none"
    decimals: int = 0


def board(title: str, uid: str, since: str, *panels: dashboard.Panel) -> dashboard.Dashboard:
    siblings = dashboard.DashboardLink("gaspath").type(model.DashboardLinkType.DASHBOARDS).tags(["gaspath"])
    siblings.build().placement = None  # The SDK's default hides the links in a menu.
    built = (
        dashboard.Dashboard(f"gaspath: {title}")
        .uid(f"gaspath-{uid}")
        .tags(["gaspath"])
        .time(f"now-{since}", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number).datasource(SOURCE))
    return built


def query(expr: str, position: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).ref_id(chr(ord("A") + position)).expr(expr)


def thresholds(colour: str = "text", above: float | None = None) -> dashboard.ThresholdsConfig:
    steps = [model.Threshold(color="text")] + ([] if above is None else [model.Threshold(above, colour)])
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def number(title: str, expr: str, unit: str = "none", if_any: str | None = None) -> stat.Panel:
    """One current value, in the colour `if_any` unless it is zero."""
    panel = stat.Panel().title(title).span(4).height(4).unit(unit).graph_mode(BigValueGraphMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.thresholds(thresholds(if_any, 1) if if_any else thresholds()).with_target(query(expr).instant())


def lines(title: str, series: dict[str, str], unit: str = "none", about: str = "") -> timeseries.Panel:
    """`series` maps a legend to its query."""
    panel = timeseries.Panel().title(title).description(about).span(12).height(8).unit(unit)
    panel.legend(common.VizLegendOptions().show_legend(True))
    panel.tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.DESCENDING))
    for position, (legend, expr) in enumerate(series.items()):
        panel.with_target(query(expr, position).legend_format(legend).range())
    return panel


def status_timeline(title: str, expr: str) -> statetimeline.Panel:
    panel = statetimeline.Panel().title(title).span(24).height(4).mappings([STATUS_NAMES])
    fixed = dashboard.FieldColor().mode(model.FieldColorModeId.FIXED)  # Under thresholds, Grafana shows no mappings.
    return panel.color_scheme(fixed).with_target(query(expr).legend_format("status").range())


def rows(title: str, labels: dict[str, str], *columns: Column) -> table.Panel:
    """A row for each combination of `labels` (label -> heading). A column without a title gives only its labels."""
    panel = table.Panel().title(title).span(24).height(8).filterable(True)
    headings = dict(labels)
    for position, column in enumerate(columns):
        expr = f"max by ({', '.join(labels)}) ({column.expr})"
        panel.with_target(query(expr, position).instant().format(PromQueryFormat.TABLE))
        if column.title:
            headings["Value" if len(columns) == 1 else f"Value #{chr(ord('A') + position)}"] = column.title
            shown = {"unit": column.unit, "decimals": column.decimals}
            panel.override_by_name(column.title, [model.DynamicConfigValue(*pair) for pair in shown.items()])
    if "engine_id" in labels:
        link = {"title": "Open this engine", "url": ENGINE_LINK}
        panel.override_by_name(labels["engine_id"], [model.DynamicConfigValue("links", [link])])
    steps = {
        "merge": {},
        "filterFieldsByName": {"include": {"names": list(headings)}},
        "organize": {"renameByName": headings, "indexByName": {name: i for i, name in enumerate(headings)}},
    }
    return panel.transformations([model.DataTransformerConfig(name, options=how) for name, how in steps.items()])
