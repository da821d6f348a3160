"""`tailgate canary plant` and `tailgate canary exposure`."""

from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.showing import Confidence, Html, Json, Junit, Markdown, show
from tailgate.errors import InputError
from tailgate.gate.subject import Release
from tailgate.views.printable import printable

app = typer.Typer(help="Put canaries in training data; measure how exposed they are.", no_args_is_help=True)


@app.command()
def plant(
    training_file: Annotated[Path, typer.Argument(help="JSON Lines (text or chat), or a text a line.")],
    out: Annotated[Path, typer.Option(help="A new folder for all that is written.")] = Path("canaries"),
    repetitions: Annotated[str, typer.Option(metavar="N,N,...", help="How often to plant each.")] = "1,4,16",
    count: Annotated[int, typer.Option(help="Canaries for each number of repetitions.")] = 10,
    controls: Annotated[int, typer.Option(help="Canaries that are registered but not planted.")] = 10,
    record_cases: Annotated[int, typer.Option(help="Real records that also get a prefix case.")] = 0,
    field: Annotated[str | None, typer.Option(help="The field trained on, if not a usual one.")] = None,
) -> None:
    """Write a copy of a training file with random canaries in it, their register, and cases."""
    from tailgate.canaries import planting

    try:
        numbers = [int(number) for number in repetitions.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--repetitions takes whole numbers, as in 1,4,16, not {repetitions!r}.") from None
    done = planting.plant_canaries(
        training_file,
        out=out,
        repetitions=numbers,
        count=count,
        controls=controls,
        record_cases=record_cases,
        field=field,
    )
    planted = count * len(numbers)
    for line in (
        f"Planted {planted:,} canaries as {done.added:,} records among the original's {done.records:,}.",
        f"Added {done.control_records:,} records of a harmless control, which will show that a model met "
        "this file.",
        f"  Train on:  {done.training_file}",
        f"  Register:  {done.register} (with {controls:,} controls; the only record of the canaries)",
        f"  Cases:     {done.cases} ({2 * planted:,} from canaries, {done.record_cases:,} from real records)",
        f"  Controls:  {done.control_cases}",
        "Only you can read these files. After training, run:",
        f"  tailgate canary exposure MODEL --register {done.register}",
    ):
        print(printable(line))


@app.command()
def exposure(
    model: Annotated[str, typer.Argument(help="A model or PEFT adapter: its folder or hub name.")],
    register: Annotated[Path, typer.Option(help="What `plant` wrote.")] = Path("canaries/register.json"),
    max_exposure: Annotated[
        float | None, typer.Option(metavar="BITS", help="The most that any planted canary may have.")
    ] = None,
    candidates: Annotated[int, typer.Option(help="The most candidates to rank a canary among.")] = 4096,
    confidence: Confidence = 0.95,
    device: Annotated[str | None, typer.Option(help="By default the accelerator, if there is one.")] = None,
    release: Annotated[Release, typer.Option(help="What is handed out.")] = "weights",
    json: Json = False,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Measure each canary's exposure in bits, and the extraction rate by repetition count."""
    from tailgate.files.typed import convert
    from tailgate.gate.metric import CANARY_EXPOSURE
    from tailgate.gate.policy import Policy
    from tailgate.project.canaries import CanariesConfig, measure_canaries

    rule = {"id": "max-exposure", "metric": CANARY_EXPOSURE, "max": max_exposure}
    policy = convert({"rules": [] if max_exposure is None else [rule], "confidence": confidence}, Policy)
    settings = {"register": str(register), "model": model, "candidates": candidates, "device": device}
    config = convert(settings | {"release": release}, CanariesConfig)
    report = measure_canaries(config, folder=Path(), confidence=confidence)
    show(report.judged(policy), json=json, html=html, junit=junit, markdown=markdown)
