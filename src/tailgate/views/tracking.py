"""Logging a report to MLflow."""

import os
import re
from contextlib import nullcontext

from tailgate.errors import InputError, import_extra
from tailgate.gate.report import Report
from tailgate.gate.risk import Risk
from tailgate.views.html import to_html
from tailgate.views.sections.presentable import presentable
from tailgate.views.sections.report import report_document


def log_to_mlflow(result: Report | Risk) -> str:
    """Log the metrics, the decisions, and the report as JSON and HTML, all under `tailgate/`.

    They go to the active run, or else to the one that `MLFLOW_RUN_ID` names, or else to a new one.
    MLflow's telemetry is turned off, unless `MLFLOW_DISABLE_TELEMETRY` is set already.

    Returns:
        The run's id.
    """
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = import_extra("mlflow", extra="mlflow")
    report = presentable(Report.of(result) if isinstance(result, Risk) else result)
    metrics = {
        _key(f"{name}/{figure}"): value
        for name, metric in report.metrics.items()
        for figure in ("estimate", "lower", "upper")
        if (value := getattr(metric, figure)) is not None
    }
    tags: dict[str, str] = {_key(f"rule/{rule.id}"): rule.decision for rule in report.rules}
    tags[_key("model")] = report.subject.model or "unknown" if report.subject else "unknown"
    try:
        with nullcontext(mlflow.active_run()) if mlflow.active_run() else mlflow.start_run() as run:
            mlflow.log_text(report.to_json(), "tailgate/report.json")
            mlflow.log_text(to_html(report_document(report)), "tailgate/report.html")
            mlflow.log_metrics(metrics)
            mlflow.set_tags(tags | {_key("decision"): report.decision or "NONE"})
            return str(run.info.run_id)
    except mlflow.MlflowException as error:  # its text may hold the store's address and password
        raise InputError(
            f"MLflow did not take the report ({error.error_code}). Check MLFLOW_TRACKING_URI and "
            "MLFLOW_RUN_ID. For a folder as the store, set MLFLOW_ALLOW_FILE_STORE=true."
        ) from None


def _key(name: str) -> str:
    return "tailgate/" + "/".join(re.sub(r"[^\w-]", "_", part)[:100] or "_" for part in name.split("/", 1))
