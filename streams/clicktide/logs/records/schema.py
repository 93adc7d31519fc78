"""The four events as JSON has them. `walk.py` takes a record only if it is plainly one of these."""

from typing import Annotated

from msgspec import Meta, Struct

from clicktide.logs.settings import MAX_PAGE, MAX_POOL, MAX_POSITION

Id = str | int
Scalar = str | bool | float | None
Features = dict[str, Scalar | list[Id]]


class Event(Struct, tag_field="type", kw_only=True, omit_defaults=True, gc=False):
    ts: float | str


class User(Event, tag="user", kw_only=True):
    user: Id
    features: Features


class Item(Event, tag="item", kw_only=True):
    item: Id
    title: Id | None = None
    active: bool | None = None
    features_only: bool | None = None
    features: Features | None = None


class View(Event, tag="view", kw_only=True):
    id: Id | None = None
    user: Id | None = None
    item: Id | None = None
    query: Id | None = None
    bucket: Id | None = None
    position: Annotated[int, Meta(ge=1, le=MAX_POSITION)] | None = None
    propensity: Annotated[float, Meta(ge=0, le=1)] | None = None
    items: Annotated[list[Id], Meta(max_length=MAX_PAGE)] | None = None
    pool: Annotated[list[Id], Meta(max_length=MAX_POOL)] | None = None
    features: Features | None = None
    context: dict[str, Scalar | list[Scalar]] | None = None


class Click(Event, tag="click", kw_only=True):
    id: Id | None = None
    user: Id | None = None
    item: Id
    view: Id | None = None


AnyEvent = User | Item | View | Click
EVENTS: dict[str | None, type] = {"user": User, "item": Item, "view": View, "click": Click}
"""By type. msgspec converts to a class several times faster than to the union."""
