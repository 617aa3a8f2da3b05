"""The commands. Each returns its summary, as something to print and as data."""

from dataclasses import fields, replace
from typing import Any

import hedgerow as hr
from hedgerow.cli.running import Outputs
from hedgerow.errors import InputError

Said = tuple[Any, dict[str, Any]]
_SUSPECTS_SHOWN = 10


def demo(outputs: Outputs) -> Said:
    summary, data = combine(outputs, hr.demo_table(), levels=[[90.0]])
    return (
        f"Sea surface temperature off Peru (NOAA), forecast a month ahead by five simple models.\n\n{summary}",
        data,
    )


def combine(
    outputs: Outputs,
    table: Any,
    state: str | None = None,
    weights: str | None = None,
    apply: str | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> Said:
    from hedgerow.files import write_table
    from hedgerow.tables.entry import combining
    from hedgerow.tables.settings import Settings

    if "levels" in options:
        options["levels"] = [level for listed in options["levels"] for level in listed]
    settings = Settings(**{field.name: options.pop(field.name, None) for field in fields(Settings)})
    if scheduler is not None:
        from hedgerow.integrations.dask import combine_folder

        if state or weights or apply or outputs.report or outputs.format:
            raise InputError(
                "--scheduler cannot be used with --state, --weights, --apply, --report or --format"
            )
        summary = combine_folder(scheduler, table, outputs.output, settings, options)
        return summary, summary.to_dict()
    with combining(table, settings, state, weights is not None, threads, options) as result:
        final, summary = result if apply is None else result.apply(apply), result.summary
        if outputs.report is not None:
            result.report(outputs.report)
        if weights is not None:
            write_table(final.weights, weights)
        outputs.write_table(final.table)
    if outputs.output is None:
        summary = replace(summary, notes=[*summary.notes, "To keep the combined forecasts, add -o FILE."])
    return summary, result.summary.to_dict()


def compare(outputs: Outputs, table: str, **options: Any) -> Said:
    comparison = hr.compare(table, **options)
    if outputs.report is not None:
        comparison.report(outputs.report)
    outputs.write_table(comparison.ranking)
    return comparison, comparison.to_dict()


def inspect(outputs: Outputs, state: str) -> Said:
    inspection = hr.inspect(state)
    return inspection, inspection.to_dict() if outputs.json else {}


def screen(outputs: Outputs, table: str, reference: str | None = None, **reading: Any) -> Said:
    import polars as pl

    from hedgerow.intake import read_vectors
    from hedgerow.tables.summary import printable

    vectors, ids = read_vectors(table, **reading)
    found = hr.screen(vectors, None if reference is None else read_vectors(reference, **reading)[0])
    ids = ids if ids.width else pl.DataFrame({"row": pl.int_range(len(vectors), eager=True)})
    scores = pl.DataFrame(
        {
            "score": found.scores,
            "suspect": pl.repeat(False, len(ids), eager=True).scatter(found.suspects, True),
        }
    )
    rows = ids.rename({name: f"{name}_" for name in scores.columns if name in ids.columns}).hstack(scores)
    if outputs.report is not None:
        from hedgerow.report import write_report

        write_report(found, outputs.report, labels=[str(label) for label in ids.to_series()])
    outputs.write_table(rows)
    top = rows.sort("score", descending=True, maintain_order=True).head(_SUSPECTS_SHOWN).to_dicts()
    lines = [found.verdict, "", "Most suspect rows:" if found.contaminated else "Highest scores:"]
    for row in top:
        label = ", ".join(f"{name} {value}" for name, value in list(row.items())[:-2])
        lines.append(f"{row['score']:10.3g}  {printable(label)[:100]}")
    data = {"contaminated": found.contaminated, "verdict": found.verdict, "p_value": found.p_value}
    return "\n".join(lines), data | {"rows": len(rows), "suspects": len(found.suspects), "most_suspect": top}
