import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_a_command_quietly(tmp_path, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", "from tailgate.cli import main; main()", "init", str(tmp_path)]
    env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, env=env, check=False)
    assert done.stderr == b""
    assert done.returncode not in (0, 1)
