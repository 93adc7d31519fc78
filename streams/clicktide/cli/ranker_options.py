"""The options that `preferences` and `ranker` share, and how both print."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from clicktide_core.ranker.settings import RULES, RankerSettings

Rule = Annotated[
    list[str] | None,
    typer.Option(
        metavar="a,b|all",
        help=f"The rules of pairs by order, from {', '.join(RULES)} "
        f"({','.join(RankerSettings.rules)}).",
    ),
]
Model = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help=f"The click model that gives relevance ({RankerSettings.click_model})."
    ),
]
Sampling = Annotated[
    str | None,
    typer.Option(metavar="position|random", help="How clicks are drawn as positives (position)."),
]
MaxAge = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Leave out pages this much older than the last, such as 30d."
    ),
]


def ranker_flags(
    rule: list[str] | None, model: str | None, sampling: str | None, max_age: str | None
) -> dict[str, Any]:
    return {
        "ranker.rules": ",".join(rule) if rule else None,
        "ranker.click_model": model,
        "ranker.sampling": sampling,
        "ranker.max_age": max_age,
    }


def print_results(results: dict[str, Any], lines: Iterable[str], json: bool) -> None:
    from clicktide.outputs.messages import echo_lines, echo_result
    from clicktide.ranker.summary import warning_lines

    echo_lines(warning_lines(results), err=True)
    echo_result(results, lines, json)
