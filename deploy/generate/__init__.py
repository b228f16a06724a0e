"""The files in deploy/ that are made from code. `make deploy` writes them."""

import json
from pathlib import Path

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.generate import dashboards
from deploy.generate.asyncapi import asyncapi
from deploy.generate.rules import rules

DEPLOY = Path(__file__).parents[1]


def files() -> dict[Path, str]:
    made = {}
    for name, document in (("prometheus/rules.yml", rules()), ("asyncapi.yml", asyncapi())):
        text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=120)
        made[DEPLOY / name] = f"# Made by `make deploy` from deploy/generate. Do not edit.\n{text}"
    for board in (dashboards.fleet, dashboards.engine, dashboards.pipeline):
        text = json.dumps(board().build(), cls=JSONEncoder, indent=1)
        made[DEPLOY / "grafana" / "dashboards" / f"{board.__name__}.json"] = f"{text}\n"
    return made
