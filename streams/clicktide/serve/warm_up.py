"""Compiles or loads the kernels that a server uses, so that no request waits for a compiler.

Run as a module, it fills the kernel cache of a container image.
"""

from clicktide.kafka.rehearsal import rehearse
from clicktide.serve.ranking import Ranker, RankRequest
from clicktide.settings import Settings
from clicktide_core.buckets.settings import RANDOM, BucketSettings
from clicktide_core.stream.settings import PipelineSettings


def warm_up(settings: PipelineSettings) -> None:
    import river.drift  # noqa: F401  # the alerts would otherwise stop the server to import it

    split = BucketSettings(tuple(f"{name}=1" for name in (RANDOM, *settings.scheme_names)))
    ranker = Ranker(rehearse(settings), Settings(buckets=split))
    ranker.rank(RankRequest(user=1, items=[1, "\0"]))
    ranker.rank(RankRequest(query="q", explain=True))
    for bucket in ranker.bucket_names:
        ranker.rank(RankRequest(features={"age": 30}, bucket=bucket))


if __name__ == "__main__":
    warm_up(PipelineSettings())
