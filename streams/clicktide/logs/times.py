"""The spellings of a time, and which times are believable."""

import math
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from clicktide.logs.settings import InputSettings
from clicktide_core.arrays.kernels import Bytes, Floats, Ints, inlined, loop
from clicktide_core.arrays.keys import NONE, hash_span, mix
from clicktide_core.arrays.table import Table

DAY = 86_400_000
SECONDS_BELOW = 1e11  # as milliseconds this is 1973, and as seconds the year 5138
FINER_FROM = 1e14  # as microseconds this is 1973
DAYS_BELOW, DAYS_TO_1970 = 1e5, 25_569  # as spreadsheets count them
AMBIGUOUS = -math.inf  # in place of a date whose day and month could be either way round

LONGEST = 80  # letters
_COLON, _POINT, _COMMA, _SPACE, _PLUS, _MINUS, _T, _Z, _ZERO = b":., +-TZ0"
_NUMBER = re.compile(r"\d+(\.\d+)?|\d\.\d{9,}[eE]\+?\d\d?")  # 1.77E+12 has lost its minutes
_GROUPED = re.compile(r"\d{1,3}([,.' \xa0\u202f])\d{3}(\1\d{3}){2,}")
_COMPACT = re.compile(r"(19|20)\d{6}(\d{4}(\d\d)?)?")
_LONG_OFFSET = re.compile(r":.*[+-]\d{5}")
_CLOCK = re.compile(
    r"(?:T|(?<=/\d{4}):|,? at |,?\s+)"
    r"(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\b\.?)?"
    r"\s*(?:Z|UTC|GMT)?\s*(?:([+-])(\d\d?):?(\d\d)?(?: [A-Z]{3,5}|\[.*\])?)?(?: \(.*\))?"
    r"(?=$|\s\d{4}$)",
    re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+|(?<=\d)(st|nd|rd|th)\b")


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def problem(stamp: float) -> str:
    """Why a time is not believable, to follow the name of its field."""
    if stamp == AMBIGUOUS:
        return "can be read several ways; say which with --set input.date_order=dmy, mdy or ymd"
    if stamp >= FINER_FROM:
        return "is over a day ahead of the clock; for finer units, set input.time_format=us or ns"
    if stamp > 0:
        return "is over a day ahead of the clock"
    return "is not epoch seconds or milliseconds, ISO 8601 or a usual date, from 1970 on"


def from_numbers(numbers: Floats, settings: InputSettings) -> Floats:
    """Epoch seconds or milliseconds, or the unit of `time_format`, as whole milliseconds."""
    if not (settings.time_format or np.count_nonzero(numbers < SECONDS_BELOW)):
        return np.floor(numbers)
    numbers = np.clip(numbers, -1, 1e30)
    # The microsecond makes up for fractions that a float holds as slightly less.
    stamps = np.where(numbers < SECONDS_BELOW, numbers * 1000 + 0.001, numbers)
    if settings.time_format == "days":
        days = np.round((numbers - DAYS_TO_1970) * DAY)
        stamps = np.where(numbers < DAYS_BELOW, days, stamps)
    elif settings.time_format in ("us", "ns"):
        finer = numbers / (1e3 if settings.time_format == "us" else 1e6)
        stamps = np.where(numbers >= FINER_FROM, finer, stamps)
    return np.floor(stamps)


def from_spans(text: Bytes, starts: Ints, stops: Ints, settings: InputSettings) -> Floats:
    """`from_texts` in bulk. Times that differ only in their seconds are read once."""
    count = len(starts)
    numbers, seconds = np.full(count, np.nan), np.zeros((count, 3), np.int64)
    keys = np.empty(count, np.int64)
    _take_apart(text, starts, stops, not settings.time_pattern, numbers, seconds, keys)
    stamps = from_numbers(numbers, settings)
    if len(spelled := np.flatnonzero(keys)):
        groups = Table().intern(keys[spelled])
        samples = np.empty(groups.max() + 1, np.int64)
        samples[groups] = spelled
        edges = np.column_stack([starts[samples], seconds[samples, :2], stops[samples]]).tolist()
        letters = text.data
        minutes = [
            b"00".join([letters[a:b], letters[c:d]] if b else [letters[a:d]]).decode()
            for a, b, c, d in edges
        ]
        stamps[spelled] = from_texts(minutes, settings)[groups] + seconds[spelled, 2]
    return stamps


@inlined
def _digits(text: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The number that starts here, and where it ends."""
    value = 0
    while at < stop and _ZERO <= text[at] <= _ZERO + 9:
        value, at = value * 10 + text[at] - _ZERO, at + 1
    return value, at


@inlined
def _seconds(text: Bytes, start: int, stop: int) -> tuple[int, int, int]:
    """Where the seconds of an HH:MM:SS.fff start and stop, and their milliseconds. Else zeros."""
    for colon in range(start + 8, stop - 5):
        if text[colon] == _COLON and text[colon - 3] in (_SPACE, _T, _COLON):
            second, end = _digits(text, colon + 4, stop)
            hour_end = _digits(text, colon - 2, stop)[1]
            minute_end = _digits(text, colon + 1, stop)[1]
            is_clock = hour_end == colon and minute_end == colon + 3 and text[minute_end] == _COLON
            if not is_clock or end != colon + 6 or second > 59:
                break
            millis = second * 1000
            if end + 1 < stop and text[end] in (_POINT, _COMMA):
                fraction, cut = _digits(text, end + 1, min(end + 4, stop))
                if cut == end + 1:
                    break
                millis += fraction * 10 ** (end + 4 - cut)
                end = _digits(text, cut, stop)[1]
            if end == stop or text[end] in (_SPACE, _Z, _PLUS, _MINUS):
                return colon + 4, end, millis
            break
    return 0, 0, 0


@loop
def _take_apart(
    text: Bytes, starts: Ints, stops: Ints, usual: bool, numbers: Floats, seconds: Ints, keys: Ints
) -> None:
    """Each span is a number, or has `seconds` and a key for the rest of it."""
    for i in range(len(starts)):
        start, stop = starts[i], stops[i]
        size, (number, end) = stop - start, _digits(text, start, stop)
        if usual and end == stop and 0 < size < 19 and size not in (8, 12, 14):  # not 20260304
            numbers[i], keys[i] = number, NONE
            continue
        at, end, millis = _seconds(text, start, stop) if usual and size <= LONGEST else (0, 0, 0)
        seconds[i, 0], seconds[i, 1], seconds[i, 2] = at, end, millis
        if at:
            keys[i] = mix(hash_span(text, start, at), hash_span(text, end, stop))
        else:
            keys[i] = hash_span(text, start, stop)


def from_texts(texts: list[str], settings: InputSettings) -> Floats:
    """Whole epoch milliseconds, NaN, or AMBIGUOUS."""
    pattern = settings.time_pattern
    read = np.array([_read(text.strip(), pattern, settings.date_order) for text in texts])
    numbers, stamps = read.reshape(-1, 2).T
    return np.where(np.isnan(numbers), np.floor(stamps + 0.0005), from_numbers(numbers, settings))


def _read(text: str, pattern: str | None, order: str | None) -> tuple[float, float]:
    """The number that the text is, or else its time in milliseconds."""
    if len(text) > LONGEST:
        return math.nan, math.nan
    if pattern:
        with suppress(ValueError, re.error):
            return math.nan, _millis(datetime.strptime(text, pattern))
    if ":" not in text:
        if _COMPACT.fullmatch(text):
            text = f"{text[:8]}T{text[8:] or '00'}"
        elif grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped[1], "")), math.nan
        elif _NUMBER.fullmatch(number := text.replace(",", ".")):
            return float(number), math.nan
    if _LONG_OFFSET.search(text):  # which Python would take for hours, minutes and seconds
        return math.nan, math.nan
    try:
        return math.nan, _millis(datetime.fromisoformat(text))
    except ValueError:
        return math.nan, _spelled(text, order)


def _millis(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000


def _spelled(text: str, order: str | None) -> float:
    """Nothing is guessed: a date with a part missing, or a zone such as CST, is no time."""
    if not (clock := _CLOCK.search(text)):
        return _day(text, order)
    hours, minutes, seconds, fraction, half, sign, zone_hours, zone_minutes = clock.groups("0")
    if int(hours) > (23 if half == "0" else 12) or int(minutes) > 59 or int(seconds) > 59:
        return math.nan
    hour = int(hours) if half == "0" else int(hours) % 12 + 12 * (half in "pP")
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    since = (hour * 60 + int(minutes) - zone) * 60 + float(f"{seconds}.{fraction}")
    return _day(text[: clock.start()] + text[clock.end() :], order) + since * 1000


@lru_cache(maxsize=4096)
def _day(text: str, order: str | None) -> float:
    text = _WEEKDAY.sub("", text.lower())
    parts = re.split(r"[\s,./-]+", text.strip(" ,."))
    if len(parts) != 3:
        return math.nan
    first, second, third = parts
    if first.isdecimal() and (len(first) == 4 or order == "ymd"):
        year, month, day = parts
    elif not first.isdecimal():
        month, day, year = parts
    elif not second.isdecimal() or (order is None and "." in text):  # points mean day first
        day, month, year = parts
    else:
        either_way = int(first) != int(second) and max(int(first), int(second)) <= 12
        if order is None and (either_way or ("-" in text and len(third) == 2)):  # 26-03-04
            return AMBIGUOUS
        day_first = order == "dmy" if order else int(first) > 12
        day, month, year = (first, second, third) if day_first else (second, first, third)
    try:
        number = int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1
        century = {2: 2000, 4: 0}[len(year)]
        return _millis(datetime(century + int(year), number, int(day)))
    except (ValueError, KeyError, OverflowError):
        return math.nan
