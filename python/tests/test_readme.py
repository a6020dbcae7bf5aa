"""The README's program runs as it stands."""

import re
import runpy
from pathlib import Path


def test_the_program_prints_true(tmp_path, capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    program = tmp_path / "program.py"
    program.write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], "utf-8")
    runpy.run_path(str(program))
    assert capsys.readouterr().out == "True\n"
