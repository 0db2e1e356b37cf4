"""The commands that say what data holds, and how good detections are."""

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

    for text in run_demo(output):
        click.echo(text)


@click.command()
@options.dataset
@options.detections()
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
@options.group_by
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
    group_by: str | None,
    as_json: bool,
    report: Path | None,
    plot: Path | None,
) -> None:
    """Measure average precision."""
    from ctxdet._utils.outputs import FileOutput
    from ctxdet.evaluation.missing_labels import warn_of_missing_labels
    from ctxdet.evaluation.text import as_data, as_text
    from ctxdet.io.datasets import open_dataset
    from ctxdet.io.photos import dataset_inputs
    from ctxdet.io.summary import what_was_read

    options.check_distinct(report, plot)
    results = [path for path in (detections_path, baseline_path) if path]
    dataset = options.grouped(open_dataset(dataset_path, split, results=results), group_by)
    if report:
        FileOutput(report, ctxdet.report.page.REPORT).check()
    if plot:
        ctxdet.report.plots.plot_output(plot, dataset_inputs(dataset)).check()
    detections = ctxdet.read_detections(detections_path, dataset, class_map)
    click.echo(what_was_read(dataset, detections.description), err=as_json)
    after = ctxdet.evaluate(dataset, detections, metric, classes)
    warn_of_missing_labels(dataset, after.matches)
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


@click.command()
@options.dataset
@options.detections(required=False)
def inspect(
    dataset_path: Path, split: str | None, detections_path: Path | None, class_map: dict[str, str]
) -> None:
    """Say what a dataset holds, and how detections line up with it."""
    from ctxdet.io.inspection import inspection

    for text in inspection(dataset_path, split, detections_path, class_map):
        click.echo(text)
