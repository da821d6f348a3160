"""`tailgate attack`: measured attacks from reference models' signals."""

from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.showing import Confidence, Html, Json, Junit, Markdown, MaxTpr, Scope, show


def command(
    scores: Annotated[Path, typer.Argument(help="An .npz of the target's and reference models' signals.")],
    fpr: Annotated[
        float | None,
        typer.Option(help="False-positive rate. Default: 0.001, raised for small sets if there is no rule."),
    ] = None,
    max_tpr: MaxTpr = None,
    scope: Scope = "all",
    references: Annotated[int | None, typer.Option(help="Use the first N reference models.")] = None,
    target: Annotated[
        int | None, typer.Option(help="In a file that stacks all models, the row to attack. Default: 0.")
    ] = None,
    confidence: Confidence = 0.95,
    delta: Annotated[float, typer.Option(help="The delta of the lower bound on epsilon.")] = 1e-5,
    at_risk: Annotated[
        Path | None, typer.Option(help="Write the members most at risk as CSV, readable by you alone.")
    ] = None,
    top: Annotated[int, typer.Option(help="How many members --at-risk lists.")] = 100,
    json: Json = False,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Measure membership risk with LiRA, RMIA and other attacks that use reference models."""
    from tailgate.auditing.scores.report import attack_file
    from tailgate.gate.policy import Policy
    from tailgate.membership.roc import USUAL_FPRS

    policy = Policy.with_max_tpr(max_tpr, confidence, scope)
    report = attack_file(
        scores,
        fpr=USUAL_FPRS[0] if fpr is None and policy.rules else fpr,  # a rule never slides to another FPR
        references=references,
        target=target,
        confidence=confidence,
        delta=delta,
        at_risk=at_risk,
        top=top,
    )
    show(report.judged(policy), json=json, html=html, junit=junit, markdown=markdown)
