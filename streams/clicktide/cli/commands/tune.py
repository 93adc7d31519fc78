from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from clicktide.cli.log_options import Column, Format, Items, Logs, Users, open_log
from clicktide.cli.options import Config, Json, Set

_SCORES = {
    "choice_gain": "how well the clicked item was told from the other candidates",
    "log_loss": "log loss, since too little of the log was randomised",
}


def tune(
    logs: Logs,
    out: Annotated[
        Path, typer.Option(metavar="FILE.toml", help="Where to write the chosen settings.")
    ] = Path("tuned.toml"),
    json: Json = False,
    users: Users = None,
    items: Items = None,
    column: Column = None,
    format: Format = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Choose the prior variance and the number of segments by validation.

    It replays the log about 14 times, scores each on the last third, and takes the fewest
    segments that are not significantly worse than the best.
    """
    from dataclasses import replace

    from clicktide.history import tune as tuning
    from clicktide.history.tuned_config import config_text
    from clicktide.outputs.files import check_outputs, write_text
    from clicktide.outputs.messages import echo_result
    from clicktide.settings import load_settings

    settings = load_settings(config, set)
    with open_log(
        logs, settings.input, users=users, items=items, column=column, format=format
    ) as log:
        check_outputs([out], [*log.files, config])
        show = log.progress

        def name_trial(point: tuning.Point) -> None:
            trial = f"{point.segments} segments, prior {point.prior_variance:g}"
            log.progress = lambda stage, share: show(f"{trial}: {stage.lower()}", share)

        results = tuning.tune(log.batches, settings, name_trial)
    given = replace(settings, input=log.settings)
    write_text(out, config_text(given, results["prior_variance"], results["segments"]))
    echo_result({**results, "config": str(out)}, _lines(results, out), json)


def _lines(results: dict[str, Any], out: Path) -> Iterator[str]:
    from clicktide.outputs.messages import aligned

    yield f"Scored on the last third of the log ({results['clicks']:,} clicks), by"
    yield f"{_SCORES[results['score']]}."
    rows = [["prior variance", "segments", "gain over emp", "lift at rank 1", ""]]
    for trial in results["trials"]:
        is_chosen = all(trial[name] == results[name] for name in ("prior_variance", "segments"))
        rows.append(
            [
                f"{trial['prior_variance']:g}",
                str(trial["segments"]),
                f"{trial['gain']:+.5f} ± {trial['margin']:.5f}",
                "–" if trial["lift"] is None else f"{trial['lift']:+.1%}",
                "chosen" if is_chosen else "worse than the best" * trial["worse_than_best"],
            ]
        )
    yield from ("", *aligned(rows), "")
    if results["segments"] == 1:
        yield "No number of segments did significantly better than one. A longer log may differ."
    yield f"Wrote {out}. Use it with --config {out}"
