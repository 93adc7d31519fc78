"""A log: files or frames of events, in order of time."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from clicktide.errors import UserError
from clicktide.logs.faults import LINE_BITS, Fault
from clicktide.logs.files.paths import expand
from clicktide.logs.files.sources import Source
from clicktide.logs.order.sealed import Record, to_records
from clicktide.logs.reading import Account, Pass
from clicktide.logs.settings import FIELDS, InputSettings
from clicktide.logs.tables import layout as layouts
from clicktide.logs.tables.layout import Layout
from clicktide.logs.tables.survey import Survey
from clicktide.logs.words import plain
from clicktide_core.events import Events


class Log:
    """`paths`, `users` and `items` are files, folders, patterns, "-", or polars or pandas frames.

    `progress` is called with the name of a stage and the share of it that is done. The `account`
    starts anew with each pass, and is complete at its end. If most records were rejected, the pass
    raises `UserError`.
    """

    def __init__(
        self,
        paths: Any,
        settings: InputSettings,
        users: Any = None,
        items: Any = None,
        user_names: bool = False,
        id_names: bool = False,
        progress: Callable[[str, float], None] | None = None,
    ) -> None:
        self.settings = settings
        self.progress = progress or (lambda stage, share: None)
        self._named = user_names, id_names
        sides = {r: expand(t) for r, t in (("user", users), ("item", items)) if t is not None}
        self.sources: list[Source] = []
        self.layouts: dict[Source, Layout] = {}
        self.columns: dict[Source, list[str]] = {}
        for given in expand(paths, besides=[file for files in sides.values() for file in files]):
            self._add(given, None)
        for role, files in sides.items():
            for given in files:
                self._add(given, role)
        self._check_tables()
        self.survey = Survey(self.layouts, settings)
        self.account = Account()

    def _add(self, given: Any, side: str | None) -> None:
        source = Source(
            given, len(self.sources), self.settings, None if side else self.settings.format
        )
        self.sources.append(source)
        if source.is_table:
            name, settings = source.name, self.settings
            if side:
                schema = source.schema(layouts.side_header_test(side, settings))
                layout = layouts.side_layout(name, schema, side, settings)
            else:
                schema = source.schema(layouts.header_test(settings))
                layout = layouts.log_layout(name, schema, settings)
            layouts.check(name, schema, layout)
            self.columns[source], self.layouts[source] = schema.names, layout
        elif side:
            raise UserError(f"{source.name} is not a table; give {side} events as a log")

    def _check_tables(self) -> None:
        """What only all the files together can show."""
        tables = [source for source in self.logs if source in self.layouts]
        for role, name in self.settings.columns.items() if tables else ():
            in_json = role in FIELDS and len(tables) < len(self.logs)
            if not (in_json or any(layouts.named(c, name) for c in self.columns.values())):
                listing = layouts.listing(self.columns[tables[0]])
                raise UserError(f"{tables[0].name} has no column {name!r} for {role}; {listing}")
        kinds = {self.layouts[s].kind if s in self.layouts else "any" for s in self.logs}
        for source in tables:
            layout = self.layouts[source]
            if layout.kind == "view":
                is_whole = layout.roles.keys() & {"clicked", "type"} or kinds - {"view"}
            else:
                is_whole = kinds - {"click"}
            if not is_whole and layout.kind not in self.settings.types.values():
                raise UserError(
                    f"{source.name} has no clicked column; name it with --column clicked=NAME, or"
                    " give views and clicks as two tables, and the second as"
                    f" --set input.types.FILE=click ({layouts.listing(self.columns[source])})"
                )

    @property
    def logs(self) -> list[Source]:
        """The sources with times: all but the tables of users and items."""
        sides = {source for source, layout in self.layouts.items() if "ts" not in layout.roles}
        return [source for source in self.sources if source not in sides]

    @property
    def files(self) -> list[Path]:
        return [source.path for source in self.sources if source.path]

    @property
    def unused_columns(self) -> list[str]:
        unused: dict[str, None] = {}
        for source, layout in self.layouts.items():
            used = set(layout.used)
            unused |= dict.fromkeys(name for name in self.columns[source] if name not in used)
        return list(unused)

    @property
    def not_found(self) -> list[str]:
        """Columns and paths that the settings name, and the last pass did not meet."""
        settings, columns = self.settings, {plain(c) for cs in self.columns.values() for c in cs}
        listed = (*settings.user_features, *settings.item_features, *settings.context_features)
        names = [*(listed if self.layouts else ()), *sorted(self.account.unseen_paths or ())]
        return [name for name in names if plain(name) not in columns]

    @property
    def rejected(self) -> int:
        return self.account.rejected.total()

    @property
    def faults(self) -> list[Fault]:
        """The first ones."""
        return self.account.faults

    def where(self, origin: int) -> str:
        """The file and line of a row or a fault."""
        return self.sources[origin >> LINE_BITS].where(origin)

    def batches(self, fail_early: bool = True) -> Iterator[Events]:
        """The good events, as `Events.sorted` orders them and otherwise by file and line.

        A log that is mostly rejected fails as soon as that is known, or else at its end.
        """
        return Pass(self, *self._named).sorted(fail_early)

    def records(self) -> Iterator[list[Record]]:
        """The log for Kafka. Bad lines and rows are there too, for the worker to reject."""
        return map(to_records, Pass(self, True, True, sealing=True).sorted(fail_early=False))
