"""What sets each segment apart, and plain words for it.

What was chosen in the last round has an advantage in the next, so a segment keeps its name for as
long as the name fits.
"""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.arrays.state import State
from clicktide_core.audience.catalog import highest
from clicktide_core.audience.demographics import BAND_UNIT, BANDS, GENDERS, ages
from clicktide_core.audience.segments import Segments

_NOTABLE = 2  # traits, and likes
_ADVANTAGE = 1.6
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
        for segment, chosen in enumerate(self._chosen):
            for kind, size, merit, margin, count in (
                ("traits", traits, traits, _TRAIT_MARGIN, _NOTABLE),
                ("likes", likings, weighted, _LIKE_MARGIN, _NOTABLE),
                ("gender", genders, genders, _PEOPLE_MARGIN, 1),
                ("ages", runs, runs, _PEOPLE_MARGIN, 1),
            ):
                chosen[kind] = _choose(chosen[kind], size[segment] / margin, merit[segment], count)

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
            who, what = people + [_plain(trait) for trait in traits], list(map(_plain, likes))
            anyone = "everyone" if shares[segment] == 1 else "mixed audience"
            name = " and ".join(what) or ", ".join(who) or anyone
            name = name[0].upper() + name[1:]
            if any(name == other.name for other in portraits.values()):
                name += f" ({who[0] if who and what else segment})"
            description = "; ".join(filter(None, [", ".join(who) or anyone, ", ".join(what)]))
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


def _choose(held: list[int], sizes: Floats, merits: Floats, count: int) -> list[int]:
    """The best of those with a size over 1. Any that were held before keep their order."""
    advantage = np.ones(len(sizes))
    advantage[held] = _ADVANTAGE
    merits = np.where(sizes * advantage > 1, merits * advantage, 0)
    best = [each for each in highest(merits, count).tolist() if merits[each] > merits.max() / 3]
    return [each for each in held if each in best] + [each for each in best if each not in held]


def _plain(feature: str) -> str:
    """Such as "music" for "topic=music", where the value says enough by itself."""
    clicked = "clicked " if feature.startswith("clicked ") else ""
    field, has_value, value = feature.removeprefix(clicked).partition("=")
    if not has_value:
        return f"{clicked}high {field}"
    if value in ("true", "false"):
        return clicked + (field if value == "true" else f"not {field}")
    is_word = len(value) > 1 and not any(letter.isdigit() for letter in value)
    return clicked + (value if is_word else f"{field} {value}")
