"""The config file that `tune` writes."""

from dataclasses import fields
from datetime import timedelta
from typing import Any

import msgspec
import tomli_w

from clicktide.settings import Settings
from clicktide_core.stream.settings import PipelineSettings


def config_text(settings: Settings, prior_variance: float, segments: int) -> str:
    """The choice, with the settings of the log and the models that it was made under."""
    names = [*(each.name for each in fields(PipelineSettings)), "input", "evaluation"]
    given, usual = (
        msgspec.to_builtins(
            {name: getattr(each, name) for name in names}, builtin_types=[timedelta]
        )
        for each in (settings, Settings())
    )
    changes = _changes(given, usual)
    changes.setdefault("tensor", {})["prior_variance"] = prior_variance
    changes.setdefault("segments", {})["count"] = segments
    return "# Chosen by clicktide tune. Use it with --config.\n\n" + tomli_w.dumps(changes)


def _changes(given: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for name, value in given.items():
        if value == usual.get(name):
            continue
        if isinstance(value, timedelta):
            changes[name] = value.total_seconds()
        else:
            changes[name] = _changes(value, usual.get(name, {})) if type(value) is dict else value
    return changes
