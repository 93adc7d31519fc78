"""What a worker does before it joins: it founds the app, or checks that it fits the one there is.

A worker that does not fit stops here, so it never takes a partition from those that do.
"""

import asyncio
import logging
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from aiokafka import TopicPartition

from clicktide import snapshots
from clicktide.errors import UserError
from clicktide.kafka.charter import Charter, change_inputs, propose, read_charter
from clicktide.kafka.checkpoints import SnapshotStore
from clicktide.kafka.cluster import Cluster, name_of
from clicktide.kafka.replica import replica_state
from clicktide.kafka.stage import compute
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.settings import PipelineSettings
from clicktide_core.stream.shard import Shard

log = logging.getLogger(__name__)

Start = Literal["earliest", "latest"] | datetime


async def prepare(cluster: Cluster, start: Start, warm_start: Path | None) -> Charter:
    charter = await read_charter(cluster)
    if charter is None:
        charter = await _found(cluster, start, warm_start)
    elif warm_start and charter.snapshots:
        log.info("the app has had its warm start, so %s is not read", warm_start)
    if warm_start and not charter.snapshots:
        raise UserError(
            f"the app {cluster.settings.app!r} has begun already; --warm-start needs a new --app"
        )
    stored = msgspec.convert(charter.settings, PipelineSettings)
    await compute(_check_settings, stored, cluster.settings)

    topics = cluster.topics
    existing = {each.topic for each in await cluster.partitions(topics.internal)}
    if missing := topics.internal.keys() - existing:
        raise UserError(f"{min(missing)} was deleted with the app's state; start a new --app")
    await cluster.create(topics.own)
    await _check_topics(cluster)
    if cluster.settings.kafka.change_topics and set(charter.inputs) != set(topics.inputs):
        await cluster.create_inputs()
        charter = await change_inputs(cluster)
    check_inputs(cluster, charter)
    await cluster.create_inputs()
    await _warn_of_risks(cluster)
    return charter


def check_inputs(cluster: Cluster, charter: Charter) -> None:
    if set(charter.inputs) != set(cluster.topics.inputs):
        raise UserError(
            f"the app {cluster.settings.app!r} reads {', '.join(charter.inputs)}, not "
            f"{', '.join(cluster.topics.inputs)}; give every worker the same --topic list, or "
            "change the app's with --set kafka.change_topics=true"
        )


async def _found(cluster: Cluster, start: Start, warm_start: Path | None) -> Charter:
    topics, settings = cluster.topics, cluster.settings
    saved = await asyncio.to_thread(snapshots.load, warm_start) if warm_start else None
    if saved:
        await compute(_check_settings, snapshots.settings_of(saved), settings)
    await cluster.create(topics.own)
    await _check_topics(cluster)
    await cluster.create_inputs()
    stored = msgspec.to_builtins(snapshots.stage_settings(settings))
    charter = Charter(topics.inputs, stored, await _first_offsets(cluster, start))
    if saved:
        states = {TopicPartition(topics.learner_inbox, 0): saved["learner"]}
        states |= {TopicPartition(topics.shard_inbox, n): s for n, s in enumerate(saved["shards"])}
        manifests = {
            name_of(inbox): await SnapshotStore(cluster, inbox).write(
                replica_state(state, snapshots.settings_of(saved), {}), 0
            )
            for inbox, state in states.items()
        }
        charter = msgspec.structs.replace(charter, snapshots=manifests, seen=saved["seen"])
    return await propose(cluster, charter)


async def _first_offsets(cluster: Cluster, start: Start) -> dict[str, int]:
    if start == "earliest":
        return {}
    partitions = await cluster.partitions(cluster.topics.inputs)
    async with cluster.consumer() as consumer:
        offsets = await consumer.end_offsets(partitions)
        if isinstance(start, datetime):
            times = dict.fromkeys(partitions, max(int(start.timestamp() * 1000), 0))
            found = await consumer.offsets_for_times(times)
            offsets |= {each: first.offset for each, first in found.items() if first}
    return {name_of(each): offset for each, offset in offsets.items()}


def _check_settings(stored: PipelineSettings, settings: PipelineSettings) -> None:
    """The stages know which settings cannot change, so they are asked with an empty state."""
    if stored != snapshots.stage_settings(settings):
        for stage in (Shard, Learner):
            snapshots.restore(stage(settings), stage(stored).snapshot())


async def _check_topics(cluster: Cluster) -> None:
    topics = cluster.topics
    counts = Counter(each.topic for each in await cluster.partitions(topics.own))
    configs = await cluster.configs(topics.own)
    problems = []
    for name, layout in topics.own.items():
        # A stage is started for each partition of an inbox. Elsewhere, spare ones stay empty.
        is_inbox = name in topics.snapshots_of
        if counts[name] < layout.partitions or (is_inbox and counts[name] > layout.partitions):
            problems.append(f"{name} needs {layout.partitions} partitions, not {counts[name]}")
        if name not in configs:
            log.warning("cannot check the topic %s: that takes the right to DescribeConfigs", name)
        elif misfits := layout.misfits(configs[name]):
            problems.append(f"{name} needs {','.join(misfits)}")
    if problems:
        raise UserError(f"existing topics do not fit the app: {'; '.join(problems)}")


async def _warn_of_risks(cluster: Cluster) -> None:
    topics = cluster.topics
    wanted = max(cluster.settings.kafka.replication, min(await cluster.broker_count(), 2))
    copies = await cluster.replication()
    if weak := [name for name in topics.own if copies.get(name, wanted) < wanted]:
        log.warning("these topics have fewer than %d copies: %s", wanted, ", ".join(weak))
    for name, config in (await cluster.configs(topics.inputs)).items():
        if "compact" in config["cleanup.policy"]:
            log.warning("%s is compacted, so Kafka may drop events before they are read", name)
