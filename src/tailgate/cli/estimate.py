"""`tailgate estimate`: membership risk from losses."""

from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.showing import Confidence, Html, Json, Junit, Markdown, MaxTpr, Scope, show

Family = Annotated[
    str | None,
    typer.Option(help="vision, dense, boosting, forest, discrete, language or finetuned_language."),
]
Loss = Annotated[str, typer.Option(help="The kind of loss: cross_entropy, squared or other.")]


def command(
    context: typer.Context,
    members: Annotated[str, typer.Argument(help="The training set's losses, or one table with both sets.")],
    non_members: Annotated[str | None, typer.Argument(help="The held-out set's losses.")] = None,
    fpr: Annotated[float | None, typer.Option(help="The FPR, 0.0001 to 0.1. Default: 0.001.")] = None,
    family: Family = None,
    max_tpr: MaxTpr = None,
    scope: Scope = "all",
    tuning: Annotated[str | None, typer.Option(help="With token losses: full, lora or dp_sgd.")] = None,
    method: Annotated[str, typer.Option(help="tailgate, or paper for the published one.")] = "tailgate",
    loss: Loss = "cross_entropy",
    labels: Annotated[
        tuple[str, str] | None,
        typer.Option(help="Labels, for files of logits or probabilities.", metavar="MEMBERS NON_MEMBERS"),
    ] = None,
    base: Annotated[
        tuple[str, str] | None,
        typer.Option(help="The base model's losses on the same records.", metavar="MEMBERS NON_MEMBERS"),
    ] = None,
    calibration: Annotated[str | None, typer.Option(help="A file from `tailgate calibrate`.")] = None,
    confidence: Confidence = 0.95,
    column: Annotated[str | None, typer.Option(help="The column of losses.")] = None,
    membership_column: Annotated[str | None, typer.Option(help="The column that marks members.")] = None,
    slice_by: Annotated[str | None, typer.Option(help="The column of slices to report on.")] = None,
    groups: Annotated[str | None, typer.Option(help="The column that says whose each record is.")] = None,
    json: Json = False,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Estimate membership risk from train and test losses, with no reference models."""
    from msgspec.structs import replace

    from tailgate.files.typed import convert
    from tailgate.gate.policy import Policy
    from tailgate.project.membership import MembershipConfig, measure_membership

    # Most options are the keys of a project's `membership` block.
    keys = {key: value for key, value in context.params.items() if key in MembershipConfig.__struct_fields__}
    config = convert(keys if non_members else keys | {"members": None, "losses": members}, MembershipConfig)
    policy = Policy.with_max_tpr(max_tpr, confidence, scope)
    report = measure_membership(config, folder=Path(), policy=policy).judged(policy)
    show(replace(report, name=members), json=json, html=html, junit=junit, markdown=markdown)
