from pathlib import Path
from typing import Annotated

import typer

from clicktide.cli.log_options import Column, Format, Logs, open_log
from clicktide.cli.options import Config, Json, Set
from clicktide.cli.ranker_options import MaxAge, Model, Rule, Sampling, print_results, ranker_flags
from clicktide.errors import UserError


def preferences(
    logs: Logs,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table, as .parquet or .csv.")],
    method: Annotated[
        str | None,
        typer.Option(
            metavar="order|aggregate|sampling",
            help="Pairs from each page (order), pairs from a click model, or sampled labels.",
        ),
    ] = None,
    rule: Rule = None,
    model: Model = None,
    sampling: Sampling = None,
    max_age: MaxAge = None,
    features: Annotated[
        Path | None,
        typer.Option(
            metavar="F.svm", help="Also write files for LightGBM and XGBoost, with these features."
        ),
    ] = None,
    relevance_feature: Annotated[
        bool, typer.Option("--relevance-feature", help="Add debiased relevance to those features.")
    ] = False,
    test: Annotated[
        Path | None, typer.Option(metavar="F.svm", help="Leave out the queries of this file.")
    ] = None,
    json: Json = False,
    column: Column = None,
    format: Format = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Export training pairs or labels for a ranker."""
    from clicktide.outputs.files import check_outputs
    from clicktide.outputs.tables import TableWriter
    from clicktide.ranker.export import Export, export_for_ranking, schema_of
    from clicktide.ranker.inputs import read_inputs
    from clicktide.ranker.ranking_files import ranking_paths
    from clicktide.ranker.summary import export_lines
    from clicktide.settings import load_settings

    settings = load_settings(config, set, ranker_flags(rule, model, sampling, max_age))
    # A flag that belongs to one method chooses it, rather than being ignored.
    flags = {"order": rule, "aggregate": model and not relevance_feature, "sampling": sampling}
    meant = [name for name, given in flags.items() if given]
    method = method or (meant or ["order"])[0]
    table = TableWriter(out, schema_of(method))
    if meant not in ([], [method]):
        raise UserError(
            "--rule is for the method order, --model for aggregate, and --sampling for sampling"
        )
    if relevance_feature and not features:
        raise UserError("--relevance-feature needs --features")

    with open_log(logs, settings.input, column=column, format=format) as log:
        beside = ranking_paths(out).values() if features else ()
        check_outputs([out, *beside], [*log.files, features, test, config])
        inputs = read_inputs(log, settings, features, test)
        log.progress("Exporting", 0)
        documents = inputs.features.documents if inputs.features else None
        export = Export(inputs.pages, documents, method, settings)
        with table:
            for frame in export.frames():
                table.write(frame)
            results = inputs.report | {"method": method, "out": str(out), "rows": export.rows}
            if features:
                results["ranking"] = export_for_ranking(
                    inputs, export, method, settings, out, relevance_feature
                )
    print_results(results, export_lines(results), json)
