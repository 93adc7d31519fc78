"""Settings of the audience models."""

import math
from dataclasses import dataclass, field
from datetime import timedelta

SCHEMES = ("emp", "gender", "age-gender", "tensor", "soft", "personal")


def _check_range(section: object, name: str, low: int, high: int) -> None:
    if not low <= getattr(section, name) <= high:
        raise ValueError(f"{name} must be from {low} to {high}")


@dataclass(frozen=True)
class FeatureSettings:
    min_users: int = 10  # a user feature is admitted once this many users have had it
    min_items: int = 2  # and an item feature once this many items have
    max_user_features: int = 2048  # past these caps, features in use replace idle ones
    max_item_features: int = 256
    half_life: timedelta = timedelta(days=30)  # of a click, in its user's behaviour features

    def __post_init__(self) -> None:
        _check_range(self, "min_users", 1, 1_000_000_000)
        _check_range(self, "min_items", 1, 1_000_000_000)
        _check_range(self, "max_user_features", 1, 16_384)
        _check_range(self, "max_item_features", 1, 2048)
        if self.half_life < timedelta(seconds=1):
            raise ValueError("half_life must be at least a second")


@dataclass(frozen=True)
class TensorSettings:
    prior_variance: float = 1.0  # the largest that an entry of W may have; less is learned

    def __post_init__(self) -> None:
        if not 0 < self.prior_variance < math.inf:
            raise ValueError("prior_variance must be a number above 0")


@dataclass(frozen=True)
class CtrSettings:
    pooling: bool = True  # false gives each segment filters that know only its own traffic
    top: int = 20  # how many items of each segment are reported

    def __post_init__(self) -> None:
        _check_range(self, "top", 1, 1000)


@dataclass(frozen=True)
class SegmentSettings:
    count: int = 5  # how many segments there are, at most
    sample: int = 4096  # how many users the segments are made from

    def __post_init__(self) -> None:
        _check_range(self, "count", 1, 20)
        _check_range(self, "sample", 100, 65_536)


@dataclass(frozen=True)
class AudienceSettings:
    schemes: tuple[str, ...] = ("tensor",)  # those that run beside `emp`, or "all"
    active_window: timedelta = timedelta(hours=6)  # after an item's last view or item event
    max_users: int = 10_000_000  # past these caps, those not seen for longest are forgotten
    max_items: int = 1_000_000
    features: FeatureSettings = field(default_factory=FeatureSettings)
    tensor: TensorSettings = field(default_factory=TensorSettings)
    ctr: CtrSettings = field(default_factory=CtrSettings)
    segments: SegmentSettings = field(default_factory=SegmentSettings)

    def __post_init__(self) -> None:
        for name in self.schemes:
            if name not in (*SCHEMES, "all"):
                raise ValueError(f"there is no scheme {name!r}; use {', '.join(SCHEMES)} or all")
        if self.active_window <= timedelta(0):
            raise ValueError("active_window must be longer than 0")
        _check_range(self, "max_users", 100, 1_000_000_000)
        _check_range(self, "max_items", 100, 1_000_000_000)

    @property
    def scheme_names(self) -> tuple[str, ...]:
        """The schemes that run, `emp` first."""
        chosen = {"emp", *(SCHEMES if "all" in self.schemes else self.schemes)}
        return tuple(name for name in SCHEMES if name in chosen)

    @property
    def main_scheme(self) -> str:
        """The one that speaks for all, where only one can."""
        return "tensor" if "tensor" in self.scheme_names else self.scheme_names[-1]
