import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest
import yaml

from prismless.benchmark.config_files import workflow_folder


class Checkout:
    """A copy of the package and the workflow, which a test may edit."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("src", "workflow", "config", "profiles"):
            shutil.copytree(workflow_folder() / name, folder / name)
        for name in ("Snakefile", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(workflow_folder() / name, folder)
        self.environment = os.environ | {
            "PYTHONPATH": str(folder / "src"),
            "PRISMLESS_OFFLINE": "1",
            "PRISMLESS_DATA": str(folder / "data"),
            "PRISMLESS_CACHE": str(folder / "cache"),
        }

    def command(self, config, *arguments, directory="run", cores=1):
        (self.folder / "test.yaml").write_text(yaml.safe_dump(config))
        options = ["--configfile", "test.yaml", "--directory", directory, "--cores", str(cores)]
        return [sys.executable, "-m", "snakemake", *options, *arguments]

    def call(self, command, status=0):
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def run(self, config, *arguments, status=0, **options):
        """Snakemake's output."""
        return self.call(self.command(config, *arguments, **options), status)

    def planned(self, config):
        """The jobs of a dry run: `rule`, or `rule:method`."""
        jobs = re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)*)", self.run(config, "--dry-run"), re.M)
        return {":".join([rule, *re.findall(r"wildcards: .*method=(\w+)", about)]) for rule, about in jobs}

    def results(self, directory="run"):
        return self.folder / directory / "results" / "test"

    def table(self, name="scores", directory="run"):
        return pd.read_csv(self.results(directory) / f"{name}.csv")

    @contextmanager
    def edited(self, module, old="\nimport ", new="\nEDITED = True\nimport "):
        path = self.folder / "src" / "prismless" / module
        text, stat = path.read_text(), path.stat()
        assert old in text
        path.write_text(text.replace(old, new, 1))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))  # Only the content tells.
        try:
            yield
        finally:
            path.write_text(text)
            os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return Checkout(tmp_path_factory.mktemp("checkout"))
