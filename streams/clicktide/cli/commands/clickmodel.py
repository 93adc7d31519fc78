from pathlib import Path
from typing import Annotated

import typer

from clicktide.cli.log_options import Column, Format, Logs, open_log
from clicktide.cli.options import Config, Json, Set
from clicktide_core.clickmodels.settings import MODEL_NAMES


def clickmodel(
    logs: Logs,
    test: Annotated[
        list[Path] | None,
        typer.Option(metavar="LOG", help="The log to score on (the last quarter by time)."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="a,b|all", help=f"Of {', '.join(MODEL_NAMES)} (all)."),
    ] = None,
    online: Annotated[
        bool, typer.Option("--online", help="Fit ubm in one pass, as the workers do.")
    ] = False,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of query,item,label, for NDCG.")
    ] = None,
    relevance: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each query's items with their relevance."),
    ] = None,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the chance of a click on each test slot."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a page with the charts.")
    ] = None,
    json: Json = False,
    column: Column = None,
    format: Format = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Fit click models and compare them: relevance with the position bias taken out."""
    from clicktide.clickmodels.compare import Study
    from clicktide.clickmodels.loading import load_pages
    from clicktide.clickmodels.summary import summary_lines
    from clicktide.outputs.files import check_outputs
    from clicktide.outputs.messages import echo_result
    from clicktide.settings import load_settings

    settings, outputs = load_settings(config, set), [relevance, predictions, report]
    check_outputs(outputs, [*logs, *(test or ()), labels, config])
    study = Study(
        settings,
        model,
        online=online,
        labels=labels,
        relevance=relevance,
        predictions=predictions,
        report=report,
    )
    named, test_pages = predictions is not None, None
    if test:
        with open_log(test, settings.input, column=column, format=format, id_names=named) as log:
            check_outputs(outputs, log.files)
            test_pages = load_pages(log, settings)
    named = named and not test
    with open_log(logs, settings.input, column=column, format=format, id_names=named) as log:
        check_outputs(outputs, log.files)
        results = study.run(load_pages(log, settings), test_pages, log.progress).results
    echo_result(results, summary_lines(results), json)
