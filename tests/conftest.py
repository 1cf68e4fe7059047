import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

# Tests run side by side, and results depend on the thread count.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["PRISMLESS_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def data_dir():
    if "PRISMLESS_DATA" not in os.environ:
        pytest.skip("needs the measured data: set PRISMLESS_DATA")
    return Path(os.environ["PRISMLESS_DATA"])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a `prismless` command line in an empty folder, and returns its stdout and stderr."""
    from prismless.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def run_header(tmp_path):
    """Compiles an exported header, with warnings as errors, and returns its spectra for some readings."""
    import numpy as np

    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")

    def run(header, name, readings):
        (tmp_path / "main.c").write_text(f"""
            #include <stdio.h>
            #include "{header}"
            int main(void) {{
                float readings[{name.upper()}_CHANNELS], spectrum[{name.upper()}_BANDS];
                while (fread(readings, sizeof readings, 1, stdin)) {{
                    {name}_reconstruct(readings, spectrum);
                    for (int band = 0; band < {name.upper()}_BANDS; band++) printf("%.9g ", spectrum[band]);
                }}
                return 0;
            }}\n""")
        flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
        subprocess.run(["cc", *flags, "main.c", "-o", "main"], cwd=tmp_path, check=True)
        given = np.asarray(readings, dtype=np.float32).tobytes()
        printed = subprocess.run(tmp_path / "main", input=given, capture_output=True, check=True).stdout
        return np.array(printed.split(), dtype=float).reshape(len(readings), -1)

    return run
