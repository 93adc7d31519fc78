"""Linked lists in time order, inside an array of records with `ts`, `older` and `newer`.

A search starts from any node of the list. Callers keep the one that they used last, which makes
searches short even for the busiest key. -1 is no node.
"""

from clicktide_core.arrays.kernels import Records, inlined

NODE_FIELDS = [("ts", "i8"), ("older", "i4"), ("newer", "i4")]


@inlined
def neighbours(nodes: Records, start: int, ts: int) -> tuple[int, int]:
    """The last node at or before `ts`, and the first one after it."""
    if start < 0:
        return -1, -1
    before, after = start, nodes[start]["newer"]
    while before >= 0 and nodes[before]["ts"] > ts:
        before, after = nodes[before]["older"], before
    while after >= 0 and nodes[after]["ts"] <= ts:
        before, after = after, nodes[after]["newer"]
    return before, after


@inlined
def insert(nodes: Records, start: int, node: int) -> None:
    before, after = neighbours(nodes, start, nodes[node]["ts"])
    nodes[node]["older"], nodes[node]["newer"] = before, after
    if before >= 0:
        nodes[before]["newer"] = node
    if after >= 0:
        nodes[after]["older"] = node
