"""What sets each segment apart, and plain words for it.

What was chosen in the last round has an advantage in the next, so a segment keeps its name for as
long as the name fits.
"""

import heapq
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.arrays.state import State
from clicktide_core.audience.demographics import BAND_UNIT, BANDS, GENDERS, ages
from clicktide_core.audience.segments import Segments

_NOTABLE = 2  # traits, and likes
_ADVANTAGE = 2.5
_LONGEST = 20  # characters of a field or a value
_TRAIT_MARGIN = 0.12  # how much commoner than overall a trait must be
_PEOPLE_MARGIN = 0.18  # and a gender or a run of ages
_LIKE_MARGIN = 0.04  # in log-odds
_RUNS = [(first, last) for first in range(BANDS) for last in range(first, BANDS)]
_IN_RUN = np.array([[first <= band <= last for first, last in _RUNS] for band in range(BANDS)])


class Portrait(NamedTuple):
    name: str
    description: str
    traits: list[str]
    likes: list[str]


class Portraits:
    def __init__(self, count: int) -> None:
        # For each segment, the numbers of its choices of each kind.
        self._chosen: list[dict[str, list[int]]] = [
            {"traits": [], "likes": [], "gender": [], "ages": []} for _ in range(count)
        ]

    def update(
        self, segments: Segments, likings: Floats, weighted: Floats, age_and_gender: Ints
    ) -> None:
        traits = segments.traits - segments.partition.shares @ segments.traits
        traits[:, age_and_gender] = 0
        people = segments.people.reshape(len(traits), -1, BAND_UNIT)
        genders = _excess(people.sum(axis=1)[:, 1:3], np.eye(2), people.sum(axis=(1, 2)))
        runs = _excess(people.sum(axis=2)[:, 1 : BANDS + 1], _IN_RUN, people.sum(axis=(1, 2)))
        runs -= 0.01 * _IN_RUN.sum(axis=0)  # of two that fit alike, the narrower says more
        for segment, chosen in enumerate(self._chosen):
            for kind, size, merit, margin, count in (
                ("traits", traits, traits, _TRAIT_MARGIN, _NOTABLE),
                ("likes", likings, weighted, _LIKE_MARGIN, _NOTABLE),
                ("gender", genders, genders, _PEOPLE_MARGIN, 1),
                ("ages", runs, runs, _PEOPLE_MARGIN, 1),
            ):
                # Runs of ages overlap, so a loose one would hold out against a good one for ever.
                advantage = 1.1 if kind == "ages" else _ADVANTAGE
                sizes = size[segment] / margin
                chosen[kind] = _choose(chosen[kind], advantage, sizes, merit[segment], count)

    def draw(self, shares: Floats, users: list[str], items: list[str]) -> dict[int, Portrait]:
        """By segment, given the names of the columns."""
        portraits: dict[int, Portrait] = {}
        for segment in np.flatnonzero(shares).tolist():
            chosen = self._chosen[segment]
            traits = [users[column] for column in chosen["traits"] if users[column]]
            likes = [items[column] for column in chosen["likes"] if items[column]]
            people = [GENDERS[each] for each in chosen["gender"]]
            if chosen["ages"]:
                people = [f"{(*people, 'people')[0]} {ages(*_RUNS[chosen['ages'][0]])}"]
            news = [trait for trait in traits if trait.removeprefix("clicked ") not in likes]
            who = people + list(map(_plain, news)) or list(map(_plain, traits))
            what = list(map(_plain, likes))
            anyone = "everyone" if shares[segment] == 1 else "mixed audience"
            name = " and ".join(what) or (*who, anyone)[0]
            name = name if len(name) <= 2 * _LONGEST else (what or who)[0]
            name = name[0].upper() + name[1:]
            if any(name == other.name for other in portraits.values()):
                name += f" ({who[0] if who and what else segment})"
            description = "; ".join(filter(None, [", ".join(who) or anyone, ", ".join(what)]))
            if not who and not what and shares[segment] < 1:
                description = "no marked traits or tastes"
            portraits[segment] = Portrait(name, description, people + traits, likes)
        return portraits

    def snapshot(self) -> State:
        return {"chosen": [dict(chosen) for chosen in self._chosen]}

    def restore(self, state: State) -> None:
        self._chosen = [dict(chosen) for chosen in state["chosen"]]


def _excess(counts: Ints, sets: Array, sizes: Ints) -> Floats:
    """How much commoner each set of classes is in each segment, if most there are in it."""
    known, inside = counts.sum(axis=1, keepdims=True), counts @ sets.astype(np.float64)
    shares = inside / np.maximum(known, 1)
    typical = (shares > 0.5) & (known >= 0.3 * sizes[:, None]) & (known >= 10)
    return np.where(typical, shares - inside.sum(axis=0) / max(known.sum(), 1), 0)


def _choose(
    held: list[int], advantage: float, sizes: Floats, merits: Floats, count: int
) -> list[int]:
    """The best of those with a size over 1. Any that were held before keep their order."""
    worth = {}
    for each in np.flatnonzero(sizes > 1 / advantage).tolist():
        if each in held or sizes[each] > 1:
            worth[each] = merits[each] * (advantage if each in held else 1)
    best = heapq.nlargest(count, worth, key=worth.__getitem__)
    best = [each for each in best if worth[each] > worth[best[0]] / (2 * advantage)]
    return [each for each in held if each in best] + [each for each in best if each not in held]


def _plain(feature: str) -> str:
    """Such as "music" for "topic=music", where the value says enough by itself."""
    clicked = "clicked " if feature.startswith("clicked ") else ""
    field, has_value, value = feature.removeprefix(clicked).partition("=")
    is_word = len(value) > 1 and not any(letter.isdigit() for letter in value)
    field, value = _shortened(field, _LONGEST), _shortened(value, _LONGEST if is_word else 12)
    if not has_value:
        return f"{clicked}high {field}"
    if value in ("true", "false"):
        return clicked + (field if value == "true" else f"not {field}")
    return clicked + (value if is_word else f"{field} {value}")


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
