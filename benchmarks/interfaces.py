"""Every command and library call, on a usual input and on one ten times as large."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import tailgate
from benchmarks import corpus
from benchmarks.timing import TAILGATE, best_seconds, print_table, run_process

USUAL = (
    "30,000 records, 64 reference models, 3,000 outputs of 1 KB, 3,000 protected strings, 6,000 texts of "
    "100 tokens, 800 probes"
)


def signals(records: int, shift: float = 0.4) -> dict[str, np.ndarray]:
    random = np.random.default_rng(records)
    member = random.random((65, records)) < 0.5
    signal = np.float32(random.gumbel(1, 2, records) + random.normal(shift * member, 0.7))
    return {"target": signal[0], "is_member": member[0], "references": signal[1:], "membership": member[1:]}


def sides(scores: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    losses = np.logaddexp(0, -scores["target"])
    return {"members": losses[scores["is_member"]], "non_members": losses[~scores["is_member"]]}


def phrases(count: int) -> list[str]:
    random, words = np.random.default_rng(count), corpus.prose().split()
    return [" ".join(words[at] for at in row) for row in random.integers(len(words), size=(count, 25))]


def library(scale: int) -> dict[str, Callable[[], object]]:
    scores, outputs = signals(30_000 * scale), corpus.outputs(3000 * scale)
    matrices = {name: scores[name] for name in ("target", "references", "membership")}
    losses = sides(scores)
    setups = [(*sides(signals(30_000 * scale, shift)).values(), shift / 10) for shift in (0.2, 0.5, 0.9)]
    x, y = make_classification(30_000 * scale, n_features=30, random_state=0)
    half, model = len(y) // 2, LogisticRegression()
    model.fit(x[:half], y[:half])
    base = np.random.default_rng(0).gamma(4, 1, (2, 3000 * scale, 100)) + 1
    tuned = (base - np.random.default_rng(1).normal(0.2, 0.3, base.shape)).clip(0)
    configs = {
        "personal_data_absent": {},
        "memorized_absent": {"protected": phrases(3000 * scale)},
        "canary_absent": {"canary": "TG-51C2-90AF-77E3"},
    }
    checks = {
        f"evaluator(...).many, {kind}": lambda kind=kind: tailgate.evaluator(
            {"type": kind, "criterion": "clean", **configs[kind]}
        ).many(outputs)
        for kind in configs
    }
    return {
        "estimate": lambda: tailgate.estimate(**losses),
        "estimate, with base": lambda: tailgate.estimate(**losses, base=[v + 1 for v in losses.values()]),
        "tpr_at_fpr": lambda: tailgate.tpr_at_fpr(**losses, fpr=0.001),
        "calibrate": lambda: tailgate.calibrate(setups),
        "attacks.lira": lambda: tailgate.attacks.lira(**matrices),
        "attacks.rmia": lambda: tailgate.attacks.rmia(**matrices),
        "attacks.attack_r": lambda: tailgate.attacks.attack_r(**matrices),
        "attacks.measure": lambda: tailgate.attacks.measure(**scores, fprs=[0.001]),
        "audit, logistic regression": lambda: tailgate.audit(
            model, members=(x[:half], y[:half]), non_members=(x[half:], y[half:])
        ),
        "audit, the same with a limit": lambda: tailgate.audit(
            model, members=(x[:half], y[:half]), non_members=(x[half:], y[half:]), max_tpr=0.05
        ),
        "audit, the same with people": lambda: tailgate.audit(
            model, members=(x[:half], y[:half]), groups=np.arange(half) // 5, max_tpr=0.05
        ),
        "estimate, from token losses": lambda: tailgate.estimate(
            members=tuned[0], non_members=tuned[1], base=tuple(base), family="finetuned_language"
        ),
        "train_references, 2 of the same": lambda: tailgate.train_references(
            model, x=x, y=y, models=2, jobs=1
        ),
        **checks,
    }


def commands(scale: int, folder: Path) -> list[str]:
    scores, outputs = signals(30_000 * scale), corpus.outputs(3000 * scale)
    for shift in (2, 5, 9):
        tailgate.attacks.save_scores(folder / f"{shift}.npz", **signals(30_000 * scale, shift / 10))
    rows = zip(np.logaddexp(0, -scores["target"]).tolist(), scores["is_member"].tolist(), strict=True)
    records = [{"loss": loss, "member": member} for loss, member in rows]
    files = {
        "losses.csv": ["loss,member", *(f"{row['loss']},{row['member']}" for row in records)],
        "losses.jsonl": map(json.dumps, records),
        "protected.txt": phrases(3000 * scale),
        "cases.jsonl": (json.dumps({"input": f"question {row}"}) for row in range(len(outputs))),
        "outputs.jsonl": (json.dumps({"output": output}) for output in outputs),
        "train.jsonl": (json.dumps({"text": text}) for text in phrases(30_000 * scale)),
        "app.py": ["def answer(question):", "    return str(hash(question)).replace('', ' no ') * 10"],
    }
    for name, system in (
        ("recorded", {"recorded": "outputs.jsonl"}),
        ("callable", {"callable": "app:answer"}),
    ):
        project = {
            "membership": {"losses": "losses.csv"},
            "dataset": "cases.jsonl",
            "system": system,
            "evaluators": [
                {"type": "personal_data_absent", "criterion": "clean"},
                {"type": "memorized_absent", "criterion": "own_words", "protected_file": "protected.txt"},
            ],
            "policy": {
                "rules": [
                    {"id": "clean", "metric": "clean", "min": 0.9},
                    {"id": "own", "metric": "own_words", "min": 0.9},
                    {"id": "risk", "metric": "membership_tpr", "max": 0.5},
                ]
            },
        }
        files[f"{name}.yaml"] = [json.dumps(project)]
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    run_process([TAILGATE, "init", "assistant", "--kind", "assistant"], cwd=folder)
    starter = folder / "assistant" / "tailgate.yaml"
    settings = yaml.safe_load(starter.read_text())
    settings["probes"] = {name: own | {"count": 200 * scale} for name, own in settings["probes"].items()}
    starter.write_text(json.dumps(settings))
    tailgate.run(folder / "recorded.yaml").save(folder / "report.json")
    return [
        "init new",
        "schema",
        "estimate losses.csv",
        "estimate losses.jsonl",
        "attack 5.npz",
        "attack 5.npz --references 8",
        "run assistant",
        "calibrate 2.npz 5.npz 9.npz",
        "scan outputs.jsonl --protected protected.txt",
        "run recorded.yaml",
        "run callable.yaml",
        "canary plant train.jsonl",
        "report report.json",
        "report report.json --html report.html",
        "compare report.json report.json",
    ]


def main() -> None:
    calls: dict[str, list[str]] = {}
    processes: dict[str, list[str]] = {}
    for scale in (1, 10):
        for name, call in library(scale).items():
            calls.setdefault(name, []).append(f"{best_seconds(call, 2) * 1000:,.1f} ms")
        with tempfile.TemporaryDirectory() as folder:
            for command in commands(scale, Path(folder)):
                usage = run_process([TAILGATE, *command.split()], cwd=Path(folder))
                assert usage.exit_code in (0, 1, 3), command
                processes.setdefault(command, []).append(f"{usage.seconds:.2f} s, {usage.megabytes:.0f} MB")
    print(f"Usual: {USUAL}.\n")
    for title, table in (("Library call", calls), ("Command", processes)):
        print_table([title, "Usual", "Ten times"], [[f"`{name}`", *cells] for name, cells in table.items()])


if __name__ == "__main__":
    main()
