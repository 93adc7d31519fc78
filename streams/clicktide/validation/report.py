"""A log's check as JSON values, and as lines of text."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import msgspec

from clicktide.logs import Log, MostlyRejectedError
from clicktide.logs.files.sources import Source
from clicktide.logs.settings import FIELDS
from clicktide.logs.tables.layout import Layout
from clicktide.validation.census import Census
from clicktide.validation.concerns import concerns_of
from clicktide_core.stream.windows import StreamSettings

FAULTS_SHOWN = 20
FILES_SHOWN = 10
UNUSED = "unused"


def check(log: Log, settings: StreamSettings) -> dict[str, Any]:
    census, error = Census(settings), None
    try:
        for events in log.batches(fail_early=False):
            census.add(events)
    except MostlyRejectedError as refusal:
        error = str(refusal)
    census.close(log.rejected)
    totals = census.tally.totals
    span = census.span and dict(zip(("first", "last"), map(_iso, census.span), strict=True))
    return {
        "valid": not (log.rejected or error),
        "error": error,
        "files": [_describe(log, source) for source in log.sources],
        "span": span,
        "counts": census.tally.counts | {n: totals[n] for n in ("user_events", "item_events")},
        "ignored": log.account.skipped,
        "features": census.features,
        "not_found": log.not_found,
        "faults": [
            {"where": log.where(origin), "reason": reason} for origin, reason in sorted(log.faults)
        ],
        "warnings": [concern._asdict() for concern in concerns_of(census, log.where)],
    }


def _iso(ts: int) -> str:
    return f"{datetime.fromtimestamp(ts // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _describe(log: Log, source: Source) -> dict[str, Any]:
    rows, columns = "events", {}
    if layout := log.layouts.get(source):
        rows = "events" if layout.clicks else f"{layout.kind}s"
        meanings = _meanings(layout)
        columns = {name: meanings.get(name, UNUSED) for name in log.columns[source]}
    elif source.format == "jsonl":
        columns = _json_fields(log, source)
    return {"name": source.name, "format": source.format, "rows": rows, "columns": columns}


def _meanings(layout: Layout) -> dict[str, str]:
    meanings = _meanings(layout.clicks) if layout.clicks else {}
    for owner, features in (
        ("user", layout.user),
        ("item", layout.item),
        ("context", layout.context),
    ):
        meanings |= {column: f"{owner} feature {name}" for name, column in features.items()}
    return meanings | {column: role for role, column in layout.roles.items()}


def _json_fields(log: Log, source: Source) -> dict[str, str]:
    """Of the first records."""
    mapped: dict[str, dict[str, None]] = {}
    for rule in (log.settings.columns, *log.settings.events.values()):
        for role, path in rule.items():
            inner = path if role == "when" else path.values() if isinstance(path, dict) else [path]
            for each in inner:
                for name in (each, each.partition(".")[0]):
                    mapped.setdefault(name, {})["type" if role == "when" else role] = None
    fields: dict[str, str] = {}
    for record in islice(next(source.lines(), ([], None))[0], 2_000):
        try:
            names = msgspec.json.decode(record, type=dict[str, msgspec.Raw])
        except (ValueError, msgspec.DecodeError, RecursionError):
            continue
        for name in list(names)[: 200 - len(fields)]:
            own = name.replace(" ", "").lower()
            fields[name] = ", ".join(mapped.get(name, ())) or (own if own in FIELDS else UNUSED)
    return fields


def lines_of(report: dict[str, Any]) -> Iterator[str]:
    shown = None
    for file in report["files"][:FILES_SHOWN]:
        yield f"{file['name']}: {file['format']}, {file['rows']}"
        if file["columns"] != shown:
            shown = file["columns"]
            used = {name: meaning for name, meaning in shown.items() if meaning != UNUSED}
            width = max(map(len, used), default=0)
            yield from (f"  {name:{width}}  {meaning}" for name, meaning in used.items())
            if unused := [name or "(unnamed)" for name in shown if name not in used]:
                yield f"  unused: {', '.join(unused)}"
    if len(report["files"]) > FILES_SHOWN:
        yield f"and {len(report['files']) - FILES_SHOWN:,} more files"
    yield ""
    if span := report["span"]:
        yield f"Time span: {span['first']} to {span['last']}"
    counts = report["counts"] | ({"ignored": report["ignored"]} if report["ignored"] else {})
    yield from (
        f"  {n.replace('_', ' '):17}{count:>12,}" for n, count in counts.items() if n != "late"
    )
    for owner, fields in report["features"].items():
        listing = ", ".join(f"{name} ({form})" for name, form in fields.items())
        yield f"{owner.title()} features: {listing}"
    yield ""
    for fault in report["faults"][:FAULTS_SHOWN]:
        yield f"Rejected {fault['where']}: {fault['reason']}"
    if (more := counts["rejected"] - FAULTS_SHOWN) > 0:
        yield f"Rejected {more:,} more."
    if report["not_found"]:
        yield f"Named in the settings, but not in the log: {', '.join(report['not_found'])}"
    yield from (f"Warning: {warning['message']}" for warning in report["warnings"])
    if report["error"]:
        yield f"A replay would fail: {report['error']}"
    elif report["valid"]:
        yield "Every record is valid."
