"""The README's examples run as they stand."""

import re
from pathlib import Path

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
DEVICE, RANKING = re.findall(r"```python\n(.*?)```", README, re.S)


def test_the_device_example_gives_the_commands_spectra(command, monkeypatch):
    command("example demo")
    monkeypatch.chdir("demo")
    command(re.search(r"^prismless (reconstruct .*)", README, re.M)[1])
    exec(DEVICE, names := {})
    pl = names["pl"]
    truth = pl.files.read_spectra("truth.csv")
    for result in (names["result"], pl.files.read_spectra("spectra.csv")):
        assert pl.evaluate(result, truth)["relative_error"].mean() < 0.1


def test_the_ranking_example_puts_least_squares_ahead_of_the_controls(data_dir, capsys):
    exec(RANKING, names := {})
    order = names["suite"].score(names["answers"], name="mine")["method"].tolist()
    assert order.index("mine") < order.index("mean_spectrum") and "least_squares" in capsys.readouterr().out
