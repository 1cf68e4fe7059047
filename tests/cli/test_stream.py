import gc
import io
import os
import subprocess
import sys
import tracemalloc
from threading import Timer

import numpy as np
import pandas as pd
import pytest

import prismless as pl

NM = np.linspace(500, 550, 4)
RNG = np.random.default_rng(100)
LABELS = list("abcdef")
DEVICE = pl.Instrument(
    RNG.uniform(size=(6, 4)), wavelength=NM, channel=LABELS, background=RNG.uniform(size=6)
)
SPECTRA = RNG.uniform(0.2, 1, (4, 4))
STREAM = "reconstruct - --model model.nc -o -"


def cells(values):
    return ",".join(map(str, values))


LINES = [cells(row) for row in DEVICE.measure(SPECTRA)]


@pytest.fixture
def stream(command, monkeypatch):
    pl.fit("pinv", DEVICE, snr_db=np.inf, cutoff=1e-9).save("model.nc")

    def run(text, more="", status=0):
        data = text if isinstance(text, bytes) else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        printed = command(f"{STREAM} {more}", status)
        return printed.err if status else pd.read_csv(io.StringIO(printed.out), index_col="name")

    return run


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "bad",
    [b"1,2", b"\xff\xfe\x00", b"overflow", b"1,2,3,4,5,6,7,8,9", b"E,E,E,E,E,E", b"1," * 300_000],
    ids=["cut", "noise", "message", "long", "words", "endless"],
)
def test_a_bad_line_is_flagged_and_the_stream_goes_on(stream, bad, end):
    greeting = [b"\xef\xbb\xbfsensor ready", cells(LABELS).encode()]
    first, *others = (line.encode() for line in LINES)
    table = stream(end.encode().join([*greeting, first, bad, others[0], b"", greeting[1], *others[1:]]))
    assert table["flags"].tolist() == ["ok", "bad_line", "ok", "ok", "ok"]
    assert table.columns[:-1].astype(float).tolist() == pytest.approx(NM)
    np.testing.assert_allclose(table.iloc[:, :-1], np.insert(SPECTRA, 1, np.nan, axis=0), rtol=1e-6)


def test_names_exposure_and_saturation_apply_to_each_line(stream):
    raw = DEVICE.background + [[1], [2], [4], [1]] * (SPECTRA @ DEVICE.response.T)
    raw[1, 2], raw[3, 0] = 99, np.nan
    names = ["=1+1", '"a, b"', "c", "d"]
    rows = [
        f"{name},{time},{cells(row[::-1])}" for name, time, row in zip(names, [1, 2, 4, 1], raw, strict=True)
    ]
    log = "\n".join([f"name,exposure_ms,{cells(LABELS[::-1])}", *rows])
    table = stream(log, "--exposure exposure_ms --saturation 99")
    assert table["flags"].to_dict() == {"'=1+1": "ok", "a, b": "saturated", "c": "ok", "d": "failed"}
    np.testing.assert_allclose(table.iloc[:3, :-1], SPECTRA[:3], rtol=1e-6)


def test_a_stream_divides_by_a_reference(stream):
    np.savetxt("white.csv", DEVICE.measure(np.full((1, 4), 2.0)), delimiter=",")
    np.testing.assert_allclose(
        stream("\n".join(LINES), "--reference white.csv").iloc[:, :-1], SPECTRA / 2, 1e-6
    )


def test_what_a_stream_cannot_do_is_refused(stream):
    assert "no line of the input was a reading" in stream("1,2\n3,4\n", status=2)
    assert "gives no intervals" in stream(LINES[0], "--intervals", 2)
    assert "no such encoding" in stream(LINES[0], "--encoding hex", 2)
    assert "give -o -" in stream(LINES[0], "-o out.csv", 2)


def test_memory_does_not_grow_with_the_log(stream, command, monkeypatch):
    used = []

    class Port:
        def read1(self, size):
            if len(used) in (20, 60):
                gc.collect()  # Python keeps a bounded store of freed tuples, which takes a while to fill.
            used.append(tracemalloc.get_traced_memory()[0])
            lines = (f"{len(used)}.{n},{LINES[0]}\nlost {n}\n" for n in range(3))
            return b"" if len(used) > 60 else "".join(lines).encode()

    monkeypatch.setattr(sys, "stdin", type("Stdin", (), {"buffer": Port()}))
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdout", nowhere)
        tracemalloc.start()
        try:
            command(STREAM)
        finally:
            tracemalloc.stop()
    assert used[-1] - used[20] < 20_000


def test_each_line_is_answered_before_the_next_is_sent(stream):
    arguments = [sys.executable, "-m", "prismless", *STREAM.split()]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        (watchdog := Timer(120, process.kill)).start()
        try:
            assert process.stdout.readline().startswith("name,500,")
            for line, spectrum in zip(LINES, SPECTRA, strict=True):
                print(line, file=process.stdin, flush=True)
                answer = process.stdout.readline().split(",")
                np.testing.assert_allclose(np.array(answer[1:-1], dtype=float), spectrum, rtol=1e-6)
        finally:
            watchdog.cancel()
    assert process.returncode == 0
