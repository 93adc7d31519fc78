"""Settings of preferences from clicks, and of the rankers trained on them."""

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from clicktide_core.clickmodels.settings import MODEL_NAMES

METHODS = ("editorial", "order", "aggregate", "sampling")
REACH = 100  # ranks either way, so that a long page does not cost its square


class Rule(NamedTuple):
    """Some clicks beat the items, clicked or not, in a span of ranks around them."""

    above: int = 0
    below: int = 0
    last_click_only: bool = False
    beats_clicks: bool = False


RULES = {
    "skip-above": Rule(above=REACH),
    "last-skip-above": Rule(above=REACH, last_click_only=True),
    "earlier-click": Rule(REACH, REACH, last_click_only=True, beats_clicks=True),
    "skip-previous": Rule(above=1),
    "skip-next": Rule(below=1),
    # Alone, the rules that look up the page teach a ranker to reverse it. This is their balance.
    "skip-below": Rule(below=REACH),
}


@dataclass(frozen=True)
class RankerSettings:
    # That give pairs by order, or "all". These three hold every other rule's pairs, each once.
    rules: tuple[str, ...] = ("skip-above", "earlier-click", "skip-below")
    # Whose relevance gives aggregate pairs. It learns the bias only from items that change rank.
    # Others also fit it to how clicks bunch on a page, and so overrate the items shown low.
    click_model: str = "pbm"
    confidence: float = 0.99  # that an aggregate pair's winner is the more relevant
    partners: int = 50  # the most lower items that an item is paired with, by relevance or label
    sampling: str = "position"  # draw clicks by their worth, or at "random"
    samples: int = 0  # positives to draw, and as many negatives; 0 is one for each click
    max_age: timedelta = timedelta(0)  # leave out pages this much older than the last; 0 keeps all
    not_judged: float = -1  # the label of a feature line that has no judgment
    relevant_from: float = 1  # the lowest label that counts as relevant
    click_weight: float | None = None  # of a clicked query against a judged one; else validated
    penalty: float = 20  # on the squares of the scaled features' weights
    seed: int = 0  # of samples, folds and intervals

    def __post_init__(self) -> None:
        choices = {
            "rules": ("all", *RULES),
            "click_model": MODEL_NAMES,
            "sampling": ("position", "random"),
        }
        given = {
            "rules": self.rules or ("",),
            "click_model": [self.click_model],
            "sampling": [self.sampling],
        }
        for name, allowed in choices.items():
            if wrong := [each for each in given[name] if each not in allowed]:
                raise ValueError(f"{name} takes {', '.join(allowed)}, not {wrong[0]!r}")
        for name, low, high in (
            ("confidence", 0.5, 0.999999),
            ("partners", 1, 10_000),
            ("samples", 0, 10**12),
            ("click_weight", 0, 10**6),
            ("penalty", 1e-6, 10**6),
            ("seed", 0, 2**63),
        ):
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise ValueError(f"{name} must be from {low:g} to {high:g}")
        if not self.relevant_from > 0 or self.max_age < timedelta(0):
            raise ValueError("relevant_from must be above 0, and max_age at least 0")

    @property
    def rule_names(self) -> list[str]:
        return [name for name in RULES if name in self.rules or "all" in self.rules]
