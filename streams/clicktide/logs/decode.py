"""JSON records to `Events`. A record ends as one row or one fault, whatever the others hold."""

from collections.abc import Sequence

import numpy as np

from clicktide.logs import times, words
from clicktide.logs.canonical import canonical
from clicktide.logs.faults import Decoded, Fault
from clicktide.logs.records import walk
from clicktide.logs.records.block import Block
from clicktide.logs.records.tidy import Tidier
from clicktide.logs.records.tokens import SCRATCH
from clicktide.logs.settings import TYPES, InputSettings
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.names import Names
from clicktide_core.events import FEATURE, LINK, ROW, Events

__all__ = ["Decoded", "Decoder", "Fault"]

MAX_REASON = 200
MOST_SLOTS = 1 << 15  # of the walk's set of names, which then still fits the CPU's cache
_STAND_IN = b'{"type":"user","ts":0,"user":0,"features":{}}'  # keeps a bad record's place
_SKIPPED = ""  # in place of a reason


class Decoder:
    """`user_names` and `id_names` say whether those keys get their text in `Events.names`."""

    def __init__(
        self, settings: InputSettings, user_names: bool = True, id_names: bool = False
    ) -> None:
        self._settings = settings
        self._named = user_names, id_names
        self.tidier = Tidier(settings)

    def decode(
        self, records: Sequence[bytes | None], origins: Ints, now: int, topic: str | None = None
    ) -> Decoded:
        """Rows and faults in the order of `records`. `now` is the wall clock."""
        usual = words.type_for(topic, self._settings.types)
        block = records if isinstance(records, Block) else Block.of(records)
        reasons = block.past_limits()
        chosen = range(len(block)) if self.tidier.changes_events else block.invalid()
        if chosen or reasons:
            block = self._tidied(block, chosen, usual, reasons)
        events, stamps, problems = self._walk(block, usual)
        if np.count_nonzero(problems):
            odd = np.flatnonzero(problems == walk.ODD).tolist()
            block = self._tidied(block, odd, usual, reasons) if odd else block
            if set(odd) - reasons.keys():
                events, stamps, problems = self._walk(block, usual)

        good = (stamps >= 0) & (stamps <= now + times.DAY) & (problems == walk.FINE)
        events.rows["origin"] = origins
        if not reasons and np.count_nonzero(good) == len(good):
            events.rows["ts"] = stamps
            return Decoded(canonical(events), [])

        for i in np.flatnonzero(~good).tolist():
            reasons.setdefault(i, walk.REASONS.get(problems[i], f"`ts` {times.problem(stamps[i])}"))
        good[list(reasons)] = False
        events.rows["ts"] = np.where(good, stamps, 0)
        faults = [Fault(int(origins[i]), reasons[i]) for i in sorted(reasons) if reasons[i]]
        return Decoded(canonical(events[good].compact()), faults, len(reasons) - len(faults))

    def _tidied(
        self, block: Block, chosen: Sequence[int], usual: str | None, reasons: dict[int, str]
    ) -> Block:
        """With the chosen records rewritten, and a stand-in for each that has a reason."""
        records = list(block)
        for i in chosen:
            try:
                if i not in reasons and (tidied := self.tidier.tidy(records[i], usual)):
                    records[i] = tidied
                else:
                    reasons.setdefault(i, _SKIPPED)
            except ValueError as error:
                reasons[i] = str(error)[:MAX_REASON]
        for i in reasons:
            records[i] = _STAND_IN
        return Block.of(records)

    def _walk(self, block: Block, usual: str | None) -> tuple[Events, Floats, Ints]:
        """The events, their times, and what is wrong with each."""
        text = bytearray().join([bytes(SCRATCH), block.text, b"\0"])  # the walk writes in it
        data, count = np.frombuffer(text, np.uint8), len(block)
        # Each entry of a list takes two bytes or more. Memory that is never written costs nothing.
        most = len(data) // 2
        slots = min(MOST_SLOTS, 1 << len(data).bit_length())
        state, spans = np.zeros(walk.SEEN + slots, np.int64), np.empty(3 * most, np.int64)
        shown, pool = np.empty(most, np.int64), np.empty(most, np.int64)
        rows, features = np.zeros(count, ROW), np.empty(most, FEATURE)
        stamps, problems = np.empty(count), np.empty(count, np.int64)
        starts, kind = SCRATCH + block.starts, TYPES.index(usual) if usual else -1
        outputs = rows, shown, pool, features, stamps, problems
        walk.walk(data, starts, state, spans, *outputs, kind, *self._named)

        n_links, n_pool, n_features, n_names, n_text = state[walk.N_LINKS : walk.PROBLEM].tolist()
        links = np.zeros(n_links, LINK)
        links["item"] = shown[:n_links]
        features = raw(features)[:n_features].copy().view(FEATURE)
        keys, offsets = np.empty(n_names, np.int64), np.empty(n_names + 1, np.int64)
        names = Names(keys, offsets, np.empty(n_text, np.uint8))
        walk.copy_names(data, spans, keys, offsets, names.text)
        if 2 * n_names >= slots:  # the set filled up, so later names may repeat
            names = Names.from_spans(names.text, offsets[:-1], offsets[1:])[1]

        stamps = times.from_numbers(stamps, self._settings)
        if len(spelled := rows["delay"].nonzero()[0]):
            edges = rows["ts"][spelled], rows["delay"][spelled]
            stamps[spelled], rows["delay"] = times.from_spans(data, *edges, self._settings), 0
        return Events(rows, links, pool[:n_pool].copy(), features, names), stamps, problems
