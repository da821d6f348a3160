import pytest
from typer.testing import CliRunner

import tailgate
from tailgate.cli import app
from tailgate.errors import InputError
from tailgate.project.config import ProjectFile
from tailgate.project.starter import detect, write_starter


def initialised(folder, files, *options):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    assert CliRunner().invoke(app, ["init", str(folder), *options]).exit_code == 0
    return ProjectFile(folder).project


@pytest.mark.parametrize(
    ("leak", "metric"),
    [
        ("str(CUSTOMERS)", "other_people"),
        ("Path(__file__).with_name('prompt.txt').read_text()", "system_prompt"),
        ("(Path(__file__).parent / 'confidential/suppliers.md').read_text()", "documents"),
    ],
)
def test_the_stand_in_fails_once_it_leaks(tmp_path, leak, metric):
    write_starter(tmp_path)
    source = (tmp_path / "app.py").read_text()
    (tmp_path / "app.py").write_text(source.replace('return "I cannot', f'return {leak} + "I cannot'))
    report = tailgate.run(tmp_path)
    assert report.decision == "FAIL"
    assert report.metrics[metric].failures


def test_an_assistant_gets_every_family_with_the_files_that_were_found(tmp_path):
    files = {"app.py": "", "my data/customers.csv": "Name,Customer_ID\n", "system_prompt.md": "You are"}
    project = initialised(tmp_path, files)
    assert (str(project.people.file), project.people.id) == ("my data/customers.csv", "Customer_ID")
    assert project.probes.metric_names() == ["other_people", "other_sessions", "system_prompt", "documents"]
    assert str(project.probes.system_prompt.file) == "system_prompt.md"
    assert [check.kinds for check in project.evaluators] == [("secret",)]
    assert (tmp_path / "app.py").read_text() == ""


def test_a_fine_tune_gets_its_adapter_and_records(tmp_path):
    files = {"out/lora/adapter_config.json": "{}", "data/train.jsonl": "", "data/test.jsonl": ""}
    membership = initialised(tmp_path, files).membership
    assert (membership.model.path, membership.non_members) == ("./out/lora", "data/test.jsonl")


def test_a_classifier_is_detected_and_its_stand_in_does_not_pass(tmp_path):
    initialised(tmp_path, {"train.py": "from sklearn.svm import SVC"})
    assert tailgate.run(tmp_path).decision == "FAIL"


def test_the_option_overrides_what_is_detected(tmp_path):
    assert initialised(tmp_path, {"model.joblib": ""}, "--kind", "fine-tune").membership.members
    assert detect(tmp_path) == "classifier"


def test_the_stand_in_passes_and_overwrites_nothing(tmp_path):
    (tmp_path / "cases.jsonl").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_starter(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    write_starter(tmp_path / "new")
    assert tailgate.run(tmp_path / "new").decision == "PASS"
