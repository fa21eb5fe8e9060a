"""The manual's gallery runs the other examples."""

import subprocess
import sys
from pathlib import Path


def test_the_example_that_needs_a_download(tmp_path, hub):
    hub("sentence-transformers/all-MiniLM-L6-v2")
    script = Path(__file__).parents[1] / "examples" / "probe_a_transformer.py"
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "difficulty:size" in done.stdout and (tmp_path / "contours.png").exists()
