"""Settings of the stages."""

from dataclasses import dataclass, field, replace
from typing import Self

from clicktide_core.alerts.settings import AlertSettings
from clicktide_core.audience.settings import AudienceSettings
from clicktide_core.buckets.settings import BucketSettings
from clicktide_core.clickmodels.settings import RelevanceSettings
from clicktide_core.stream.windows import StreamSettings


@dataclass(frozen=True)
class PipelineSettings(StreamSettings, AudienceSettings):
    relevance: RelevanceSettings = field(default_factory=RelevanceSettings)
    buckets: BucketSettings = field(default_factory=BucketSettings)
    alerts: AlertSettings = field(default_factory=AlertSettings)

    def without_alerts(self) -> Self:
        return replace(self, alerts=AlertSettings(watch=False))

    def __post_init__(self) -> None:
        StreamSettings.__post_init__(self)
        AudienceSettings.__post_init__(self)
