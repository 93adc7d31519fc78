from pathlib import Path
from typing import Annotated

import typer

from clicktide.cli.log_options import Column, Format, Logs, open_log
from clicktide.cli.options import Config, Json, Set
from clicktide.cli.ranker_options import MaxAge, Model, Rule, Sampling, print_results, ranker_flags
from clicktide.errors import UserError
from clicktide_core.ranker.settings import METHODS


def ranker(
    logs: Logs,
    features: Annotated[
        Path,
        typer.Option(metavar="F.svm", help="SVMlight lines to train on; label -1 is not judged."),
    ],
    test: Annotated[
        Path | None,
        typer.Option(
            metavar="F.svm", help="Judged lines to compare on. Their queries are never trained on."
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help="Split the scores by a context field (all with few values)."
        ),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Save a ranker for the Python API.")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"The one to save, of {', '.join(METHODS)} (by validation)."
        ),
    ] = None,
    rule: Rule = None,
    model: Model = None,
    sampling: Sampling = None,
    max_age: MaxAge = None,
    json: Json = False,
    column: Column = None,
    format: Format = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Train a ranker on judgments and clicks together, and compare the methods."""
    from clicktide.outputs.files import check_outputs
    from clicktide.ranker.compare import compare_methods
    from clicktide.ranker.inputs import read_inputs
    from clicktide.ranker.summary import comparison_lines
    from clicktide.settings import load_settings

    settings = load_settings(config, set, ranker_flags(rule, model, sampling, max_age))
    if method and (method not in METHODS or not save):
        raise UserError(f"--method names the ranker for --save: one of {', '.join(METHODS)}")
    with open_log(logs, settings.input, column=column, format=format) as log:
        check_outputs([save], [*log.files, features, test, config])
        inputs = read_inputs(log, settings, features, test)
        comparison = compare_methods(inputs, settings, by or (), log.progress)
    results = comparison.results
    lines = list(comparison_lines(results))
    if save:
        chosen = comparison.rankers[method or results["best"]]
        if not results["methods"][chosen.method]["trained"]:
            raise UserError(f"{chosen.method} had nothing to learn from, so it was not saved")
        chosen.save(save)
        results["saved"] = {"method": chosen.method, "file": str(save)}
        lines += ["", f"Saved the {chosen.method} ranker to {save}"]
    print_results(results, lines, json)
