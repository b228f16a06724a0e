"""The model file: a zip of NumPy arrays and a JSON manifest, with a format version and a checksum.

Loading runs no code from the file: it can only name classes of this package that are marked `Stored`.
"""

import hashlib
import importlib
import io
import json
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile

FORMAT_VERSION = 1
MAX_BYTES = 2**30
_PACKAGE = "gaspath.models."


class Stored:
    """Marks a class whose attributes are its whole state.

    They may be numeric arrays, JSON values, a profile, other `Stored` objects, and lists and dicts of those.
    Attributes that start with an underscore are caches, and are left out. The module, class and attribute
    names are part of the file format.
    """


def checksum(model: Stored) -> str:
    """A digest of everything that `save` would write."""
    arrays: list[bytes] = []
    return _digest(_encode(model, arrays), arrays)


def save(model: Stored, path: str | Path) -> None:
    """Write the model, so that a reader finds either the old file or the whole new one."""
    arrays: list[bytes] = []
    tree = _encode(model, arrays)
    manifest = {"format": FORMAT_VERSION, "checksum": _digest(tree, arrays), "arrays": len(arrays), "model": tree}
    members = {"manifest.json": json.dumps(manifest).encode(), **{f"{i}.npy": a for i, a in enumerate(arrays)}}
    path = Path(path)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f"Cannot write the model to {path}: {error.strerror}. Choose another place.") from error


def load(path: str | Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than 1 GiB, the limit for a model. Check the path.")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {manifest['format']}, and this gaspath reads format {FORMAT_VERSION}. "
                    "Upgrade gaspath."
                )
            arrays = [archive.read(f"{i}.npy") for i in range(manifest["arrays"])]
        if _digest(manifest["model"], arrays) != manifest["checksum"]:
            raise ValueError("its checksum is wrong")
        return _decode(manifest["model"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. `gaspath train` makes one.") from error
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a gaspath model, or is damaged ({error}). Copy it again, or make one with `gaspath train`."
        ) from error


def _digest(tree: Any, arrays: list[bytes]) -> str:
    digest = hashlib.sha256(json.dumps(tree, sort_keys=True).encode())
    for array in arrays:
        digest.update(array)
    return digest.hexdigest()


def _encode(value: Any, arrays: list[bytes]) -> Any:
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        arrays.append(buffer.getvalue())
        return {"array": len(arrays) - 1}
    if isinstance(value, Stored):
        name = f"{type(value).__module__.removeprefix(_PACKAGE)}:{type(value).__name__}"
        kept = {key: item for key, item in sorted(vars(value).items()) if not key.startswith("_")}
        return {"class": name, **_encode(kept, arrays)}
    if isinstance(value, Profile):
        return {"profile": value.model_dump(mode="json", exclude_defaults=True)}
    if isinstance(value, dict):
        return {"items": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(node: Any, arrays: list[bytes]) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return np.load(io.BytesIO(arrays[node["array"]]), allow_pickle=False)
    if "profile" in node:
        return Profile(**node["profile"])
    items = {key: _decode(item, arrays) for key, item in node["items"].items()}
    if "class" not in node:
        return items
    model: Stored = object.__new__(_stored_class(node["class"]))
    vars(model).update(items)
    return model


def _stored_class(name: str) -> type:
    module, _, attribute = name.partition(":")
    found = None
    if (
        re.fullmatch(r"[a-z][a-z0-9_.]*", module)
        and (Path(__file__).parent / f"{module.replace('.', '/')}.py").exists()
    ):
        found = getattr(importlib.import_module(_PACKAGE + module), attribute, None)
    if not (isinstance(found, type) and issubclass(found, Stored)):
        raise ValueError(f"it holds an unknown part, {name!r}")
    return found
