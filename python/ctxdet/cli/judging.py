"""The commands that say how good detections are."""

import json
from pathlib import Path

import click

import ctxdet
from ctxdet.cli import options


@click.command()
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="ctxdet-demo",
    show_default=True,
    help="A folder for pictures.",
)
def demo(output: Path) -> None:
    """Show what context gains, on generated scenes."""
    from ctxdet.demo import run_demo

    options.check_output(output, ctxdet.Dataset([]), [], folder=True)
    for text in run_demo(output):
        click.echo(text)


@click.command()
@options.dataset
@options.detections
@click.option(
    "--baseline", "baseline_path", type=options.PATH, help="Earlier detections to compare with."
)
@click.option(
    "--baseline-class-map",
    multiple=True,
    callback=options.class_pairs,
    metavar="THEIRS=OURS,...",
    help="[default: --class-map]",
)
@click.option(
    "--metric", type=options.choice("voc07", "voc", "coco"), help="[default: the dataset's own]"
)
@options.classes
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with AP from 0 to 1.")
@click.option("--report", type=options.PATH, help="An HTML page to write.")
@click.option(
    "--plot", type=options.PATH, help="A .png, .svg or .pdf file for the precision-recall curves."
)
def evaluate(
    dataset_path: Path,
    split: str | None,
    detections_path: Path,
    class_map: dict[str, str],
    baseline_path: Path | None,
    baseline_class_map: dict[str, str],
    metric: str | None,
    classes: list[str] | None,
    as_json: bool,
    report: Path | None,
    plot: Path | None,
) -> None:
    """Measure average precision."""
    from ctxdet.evaluation.text import as_data, as_text

    if plot:
        from ctxdet.report.plots import plot_format

        plot_format(plot)
    dataset = ctxdet.read_dataset(dataset_path, split)
    for path in filter(None, (report, plot)):
        options.check_output(path, dataset, [detections_path, baseline_path])
    after = ctxdet.evaluate(
        dataset, ctxdet.read_detections(detections_path, dataset, class_map), metric, classes
    )
    before = None
    if baseline_path:
        before = ctxdet.evaluate(
            dataset,
            ctxdet.read_detections(baseline_path, dataset, baseline_class_map or class_map),
            metric,
            after.ap,
        )
    click.echo(
        json.dumps(as_data(dataset, after, before)) if as_json else as_text(dataset, after, before)
    )
    if report:
        ctxdet.report.write_report(
            report,
            dataset,
            after,
            before,
            f"{detections_path.name} on {dataset_path.resolve().name}",
        )
    if plot:
        named = {"before": before, "after": after} if before else {"AP": after}
        ctxdet.report.save_figure(ctxdet.report.plot_precision_recall(named), plot)
