"""The words of profiles, titles and queries."""

SUBJECTS = {
    "autos": ("electric cars", "trucks", "motor racing", "road trips"),
    "finance": ("stocks", "mortgages", "taxes", "pensions"),
    "food": ("baking", "wine", "street food", "home cooking"),
    "health": ("sleep", "fitness", "diets", "medicine"),
    "movies": ("thrillers", "comedies", "film awards", "animation"),
    "music": ("jazz", "pop", "hip hop", "festivals"),
    "politics": ("elections", "the courts", "city hall", "diplomacy"),
    "sports": ("football", "tennis", "basketball", "golf"),
    "style": ("fashion", "beauty", "interiors", "weddings"),
    "tech": ("phones", "video games", "robots", "space flight"),
    "travel": ("beaches", "airlines", "hiking", "city breaks"),
    "tv": ("drama series", "reality shows", "talk shows", "documentaries"),
}
TOPICS = tuple(SUBJECTS)

HEADLINES = (
    "What is next for {}",
    "Five things to know about {}",
    "The week in {}",
    "A beginner's guide to {}",
    "Why everyone is talking about {}",
    "The real cost of {}",
    "What we got wrong about {}",
    "A record year for {}",
    "The new rules of {}",
    "Your questions on {}, answered",
    "The surprising history of {}",
    "In pictures: {}",
)

_STATES = (
    "CA TX FL NY PA IL OH GA NC MI NJ VA WA AZ TN MA IN MO MD WI CO MN SC AL LA "
    "KY OR OK CT UT IA NV AR KS MS NM NE ID WV HI NH ME MT RI DE SD ND AK VT WY"
)
PLACES = tuple(f"US-{state}" for state in _STATES.split())

_GOODS = ("shoes", "sofa", "bike", "lamp", "jacket", "kettle", "tent", "watch", "desk", "guitar")
_KINDS = ("red", "cheap", "used", "small", "best", "vintage", "blue", "large", "modern", "kids")


def _lap(text: str, lap: int) -> str:
    return f"{text} {lap + 1}" if lap else text


def interest(number: int) -> str:
    """Distinct names of things to be interested in. `number % len(TOPICS)` is the topic."""
    nth, topic = divmod(number, len(TOPICS))
    subjects = SUBJECTS[TOPICS[topic]]
    return _lap(subjects[nth % len(subjects)], nth // len(subjects))


def query(number: int) -> str:
    nth, good = divmod(number, len(_GOODS))
    return _lap(f"{_KINDS[(nth + good) % len(_KINDS)]} {_GOODS[good]}", nth // len(_KINDS))
