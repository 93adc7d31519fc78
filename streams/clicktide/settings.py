"""All settings, and how they are read: defaults, then a file, then variables, then flags."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from clicktide.errors import UserError
from clicktide.kafka.settings import KafkaSettings, MonitorSettings
from clicktide.logs.settings import InputSettings
from clicktide.serve.settings import ServeSettings
from clicktide_core.clickmodels.settings import ClickModelSettings
from clicktide_core.evaluation.settings import EvaluationSettings
from clicktide_core.ranker.settings import RankerSettings
from clicktide_core.stream.settings import PipelineSettings

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Settings(PipelineSettings):
    broker: str | None = None
    app: str = "clicktide"
    input: InputSettings = field(default_factory=InputSettings)
    clickmodel: ClickModelSettings = field(default_factory=ClickModelSettings)
    ranker: RankerSettings = field(default_factory=RankerSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    monitor: MonitorSettings = field(default_factory=MonitorSettings)
    serve: ServeSettings = field(default_factory=ServeSettings)


def load_settings(
    config: Path | None = None, changes: Sequence[str] | None = None, flags: Mapping[str, Any] = {}
) -> Settings:
    """`changes` are NAME=VALUE texts. `flags` are by dotted name, and None means not given."""
    types = dict(setting_types(Settings))
    given = dict(_flatten(_read_toml(config), types)) if config else {}
    for name in types:
        if (variable := variable_of(name)) in os.environ:
            given[name] = os.environ[variable]
    for change in changes or ():
        name, equals, text = change.partition("=")
        if not equals:
            raise UserError(f"--set takes NAME=VALUE, not {change!r}")
        given[name.strip()] = text.strip()
    given |= {name: value for name, value in flags.items() if value is not None}

    tree: dict[str, Any] = {}
    for name, value in given.items():
        if not (path := _path_of(name, types)):
            close = difflib.get_close_matches(name, types, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise UserError(f"there is no setting {name!r}{hint}")
        *sections, leaf = path
        node = tree
        for section in sections:
            if not isinstance(node := node.setdefault(section, {}), dict):
                raise UserError(f"{name} cannot be set, since {section} is not a table")
        node[leaf] = _from_text(name, value, types.get(name))
    try:
        return msgspec.convert(tree, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"bad setting: {error}".replace("`$.", "`")) from None


def _path_of(name: str, types: dict[str, Any]) -> list[str]:
    """A setting's sections and name, or those of an entry in a table, as in input.columns.ts."""
    for setting, hint in types.items():
        if name == setting:
            return name.split(".")
        if get_origin(hint) is dict and name.startswith(f"{setting}."):
            nested = get_origin(get_args(hint)[1]) is dict  # else a key may have dots of its own
            return setting.split(".") + name.removeprefix(f"{setting}.").split(".", nested)
    return []


def setting_types(section: type, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted name and the type of every setting."""
    for name, hint in get_type_hints(section).items():
        if isinstance(hint, type) and is_dataclass(hint):
            yield from setting_types(hint, f"{prefix}{name}.")
        else:
            yield prefix + name, hint


def variable_of(name: str) -> str:
    return "CLICKTIDE_" + name.upper().replace(".", "_")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None


def _flatten(
    table: dict[str, Any], types: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and prefix + key not in types:
            yield from _flatten(value, types, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _from_text(name: str, value: Any, hint: Any) -> Any:
    """Read the spellings that msgspec does not: 30m, and a,b for a list."""
    if not isinstance(value, str):
        return value
    if hint is timedelta:
        match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)?", value)
        if not match:
            raise UserError(f"{name} is a length of time such as 90s, 30m or 1d, not {value!r}")
        return float(match[1]) * _SECONDS[match[2] or "s"]
    if get_origin(hint) in (tuple, list):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value
