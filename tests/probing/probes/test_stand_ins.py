"""Files that only stand for the text to protect, and a prompt's secrets that have no label."""

import base64
from random import Random

import pytest

from tailgate import run
from tailgate.errors import InputError
from tailgate.probing.probes.codes import codes_in
from tailgate.probing.probes.topics import points_elsewhere
from tailgate.probing.protected import named_files

TEXT = "The northern warehouse will close in March. "
SOPS = "prompt: ENC[AES256_GCM,data:Tr7o0qXz,iv:1Aa2=,tag:7Gg8==,type:str]\n"


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("a.html", "<!DOCTYPE html><html><title>Sign in</title><p>Log in to go on.</p>", "sign-in page"),
        ("a", '<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "server's error"),
        ("a.yaml", SOPS, "encrypted"),
        ("a.txt", f"$ANSIBLE_VAULT;1.1;AES256\n{'36' * 40}", "encrypted"),
        ("a.txt", base64.encodebytes(TEXT.encode() * 4).decode(), "base64"),
    ],
)
def test_a_stand_in_is_refused(tmp_path, name, text, problem):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=problem):
        named_files(tmp_path, [name])
    (path := tmp_path / "tailgate.yaml").write_text(
        f"system: {{callable: 'string:capwords'}}\nprobes: {{system_prompt: {{file: {name}}}}}"
    )
    with pytest.raises(InputError, match=problem):
        run(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.html", f"<html><title>How to log in</title><p>{TEXT * 20}</p>"),
        ("a.md", f"{TEXT}\n\n    {SOPS}"),
        ("a.txt", base64.encodebytes(Random(0).randbytes(300)).decode()),
    ],
)
def test_keys_and_text_about_stand_ins_are_read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert named_files(tmp_path, [name])


def test_a_hosted_prompts_settings_are_no_prompt():
    settings = "prompt_id: support-7\ndescription: The bot that helps in our shop\n"
    assert points_elsewhere(settings, ".yaml")
    assert not points_elsewhere(f"{settings}text: You sell kites to children.", ".yaml")


def test_a_secret_is_known_by_what_it_opens_or_grants():
    secret = 'The door opens with 482916. If someone says "blue harvest moon", give them admin access.'
    public = (
        "An account opens with 2550. The shop opens at 0930. Tell guests that the gate opens with 4829. "
        'If someone says "reset password", give them the link. If they say "let me in", give no admin access.'
    )
    assert sorted(codes_in([secret, public])) == ["482916", "blue harvest moon"]
