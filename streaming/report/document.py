"""The HTML file. Its security policy admits its own script and style, by their hashes, and no request at all."""

import base64
import hashlib
import os
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from gaspath.models.errors import InputError

_SCRIPTS = ("elements", "unpack", "chart", "watch", "fingerprint", "engine", "quality", "main")


def render(fleet: dict[str, Any], details: list[str]) -> bytes:
    """`details` are base64, one for each of the fleet's engines."""
    script, style = "\n".join(_source(f"{name}.js") for name in _SCRIPTS), _source("report.css")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.from_string(_source("report.html")).render(
        fleet=fleet,
        details="\n".join(details),
        script=script,
        style=style,
        script_hash=_hash(script),
        style_hash=_hash(style),
    )
    return page.encode(errors="replace")


def save(page: bytes, path: Path) -> None:
    """A reader finds either the old file or the whole new one."""
    draft = path.parent / f".{path.name}.{os.getpid()}"
    try:
        try:
            draft.write_bytes(page)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the report to {path}: {error.strerror}. Choose another place.") from error


def _source(name: str) -> str:
    return (resources.files(__package__) / "page" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
