"""Shares the partitions among the workers, by their load and with as few moves as it can.

An input partition moves for nothing, and a shard for the price of a restore. The learner never
leaves a live owner. It cannot be split, so once there are enough workers its owner has no shard.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from aiokafka import TopicPartition
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)

from clicktide.kafka.cluster import name_of
from clicktide.kafka.topics import Topics

# Each stage's share of the CPU, roughly.
INTAKE, SHARDS, LEARNER = 0.5, 0.3, 0.2
WORKERS_TO_SPARE_THE_LEARNER = 4


def share_out(
    members: Iterable[str],
    owners: Mapping[str, str],
    inputs: list[str],
    shards: list[str],
    learner: list[str],
) -> dict[str, list[str]]:
    """Each member's partitions. `owners` says who has a partition now."""
    stages = (learner, LEARNER), (shards, SHARDS), (inputs, INTAKE)
    weights = {name: share / len(names) for names, share in stages for name in names}
    held: dict[str, list[str]] = {member: [] for member in sorted(members)}

    def load(member: str) -> float:
        return sum(weights[name] for name in held[member])

    def may_have(name: str) -> list[str]:
        is_barred = name in shards and len(held) >= WORKERS_TO_SPARE_THE_LEARNER
        return [member for member in held if not (is_barred and set(learner) & set(held[member]))]

    def shards_of(member: str) -> list[str]:
        return [name for name in held[member] if name in shards]

    def by_shards(member: str) -> tuple[int, float]:
        """Shards are evened out by their number, since they hold the memory too."""
        return len(shards_of(member)), load(member)

    # The learner comes first in both rounds.
    for name in weights:
        if owners.get(name) in may_have(name):
            held[owners[name]].append(name)
    for name in weights:
        if not any(name in names for names in held.values()):
            held[min(may_have(name), key=by_shards if name in shards else load)].append(name)

    while shards:
        ranked = sorted(may_have(shards[0]), key=by_shards)
        fewest, most = ranked[0], ranked[-1]
        if len(shards_of(most)) - len(shards_of(fewest)) < 2:
            break
        held[most].remove(name := shards_of(most)[-1])
        held[fewest].append(name)

    while givers := [member for member in held if any(name in inputs for name in held[member])]:
        busiest, idlest = max(givers, key=load), min(held, key=load)
        name = next(name for name in reversed(held[busiest]) if name in inputs)
        if load(busiest) - load(idlest) <= weights[name] + 1e-9:
            break
        held[busiest].remove(name)
        held[idlest].append(name)
    return held


class Claim(msgspec.Struct):
    """What a member tells the group's leader. One that was away claims from an old round."""

    round: int = 0
    partitions: list[str] = []


class StickyAssignor:
    """An assignment strategy, as aiokafka calls one."""

    name = "clicktide"

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._claim = Claim()

    def metadata(self, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
        return ConsumerProtocolMemberMetadata(0, list(topics), msgspec.json.encode(self._claim))

    def on_assignment(self, assignment: ConsumerProtocolMemberAssignment) -> None:
        self._claim = Claim(int(assignment.user_data), list(map(name_of, assignment.partitions())))

    def assign(
        self, cluster: Any, members: Mapping[str, ConsumerProtocolMemberMetadata]
    ) -> dict[str, ConsumerProtocolMemberAssignment]:
        claims = {
            member: msgspec.json.decode(metadata.user_data, type=Claim)
            for member, metadata in members.items()
        }
        by_age = sorted(claims, key=lambda member: claims[member].round)
        owners = {name: member for member in by_age for name in claims[member].partitions}
        # While the input topics are being changed, only those that every member reads are dealt.
        common = set.intersection(*(set(metadata.subscription) for metadata in members.values()))
        partitions = {
            name_of(partition := TopicPartition(topic, number)): partition
            for topic in sorted(common)
            for number in sorted(cluster.partitions_for_topic(topic) or ())
        }
        inputs, shards, learner = (
            [name for name, partition in partitions.items() if partition.topic in topics]
            for topics in (
                self._topics.inputs,
                [self._topics.shard_inbox],
                [self._topics.learner_inbox],
            )
        )
        this_round = str(claims[by_age[-1]].round + 1).encode()
        assignments = {}
        for member, names in share_out(members, owners, inputs, shards, learner).items():
            numbers: dict[str, list[int]] = {}
            for topic, number in map(partitions.__getitem__, names):
                numbers.setdefault(topic, []).append(number)
            assignments[member] = ConsumerProtocolMemberAssignment(
                0, sorted(numbers.items()), this_round
            )
        return assignments
