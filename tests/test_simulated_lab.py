"""A lab with a dark level, exposures, gains and a clipping level sends its counts along every path.

Each result must be the clean one, or be refused where the settings cannot be known.
"""

import io
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prismless as pl
from prismless.instruments import exposure
from prismless.instruments.response_curve import ResponseCurve

NM = np.linspace(420, 680, 10)
NAMES = [f"F{number}" for number in range(1, 25)]
PINV = "-m pinv --snr-db 60 --set cutoff=1e-9"
SEEDS = range(6)


class Lab:
    def __init__(self, seed, command, monkeypatch):
        self.command, self.monkeypatch = command, monkeypatch
        self.rng = rng = np.random.default_rng(seed)
        self.limit = float(rng.choice([1023, 4095, 65535]))
        centres = np.linspace(410, 690, len(NAMES)) + rng.normal(0, 2, len(NAMES))
        shapes = np.exp(-(((NM - centres[:, None]) / rng.uniform(25, 32)) ** 2))
        # Counts for each ms and unit of gain. The longest exposure reaches half of the range.
        self.response = shapes * self.limit / shapes.sum(axis=1).max() / 2 / 160
        self.dark = self.limit * rng.uniform(0.03, 0.06, len(NAMES))
        self.curve = ResponseCurve(terms=(0.05, 0.05), full_scale=self.limit / 3)
        self.time, self.gain = rng.choice(["exposure_ms", "Integration time (ms)", "t_int (ms)"]), "gain"
        self.option = f'--exposure "{self.time},{self.gain}"'
        self.save_spectra("response.csv", self.response, NAMES)
        self.save("dark.csv", self.dark + np.array([[1], [-1]]))

    def draw(self, count):
        """Spectra, with an exposure time and a gain for each."""
        rng = self.rng
        settings = np.resize([10, 40, 20], count), rng.choice([1, 2, 4], count)
        return rng.uniform(0.3, 1, (count, len(NM))), *settings

    def counts(self, spectra, ms, gain, curved=False):
        signal = np.reshape(ms * gain, (-1, 1)) * (spectra @ self.response.T)
        return np.minimum(self.dark + (self.curve.counts(signal) if curved else signal), self.limit)

    def overexposed(self, spectra, ms, gain):
        """The spectra, with the last so bright that its two strongest channels clip."""
        signal = ms[-1] * gain[-1] * self.response @ spectra[-1]
        room = np.sort((self.limit - self.dark) / signal)
        return np.vstack([spectra[:-1], spectra[-1] * room[1:3].mean()])

    def table(self, counts, ms=None, gain=None):
        settings = {} if ms is None else {self.time: ms, self.gain: gain}
        return pd.DataFrame(np.atleast_2d(counts), columns=NAMES).assign(**settings)

    def save(self, path, counts, ms=None, gain=None):
        self.table(counts, ms, gain).to_csv(path, index=False)

    def save_folder(self, folder, counts, ms, gain, names):
        """A file for each reading, with its settings in a header and its time in ms or in s."""
        Path(folder).mkdir()
        for number, (row, time, factor, name) in enumerate(zip(counts, ms, gain, names, strict=True)):
            stated = f"{time / 1000} s" if number % 2 else f"{time} ms"
            header = f"Integration time: {stated}\nGain: {factor}\n"
            Path(folder, f"{name}.csv").write_text(header + self.table([row, row]).to_csv(index=False))

    def save_spectra(self, path, spectra, names=None):
        names = names or [f"lamp{number}" for number in range(len(spectra))]
        pd.DataFrame(spectra.T, pd.Index(NM, name="wavelength (nm)"), names).to_csv(path)

    def reconstruct(self, line):
        self.command(f"reconstruct {line} -o out.csv")
        return pd.read_csv("out.csv", index_col=0).to_numpy().T

    def stream(self, path, line):
        self.monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(path).read_bytes())))
        table = pd.read_csv(io.StringIO(self.command(f"reconstruct - {line} -o -").out), index_col="name")
        return table.iloc[:, :-1].to_numpy(), table["flags"].tolist()

    def refusal(self, line):
        return self.command(f"{line} -o out.nc", 2).err


def same(found, expected, rtol=1e-5):
    np.testing.assert_allclose(found, expected, rtol=rtol)


def through_python(lab):
    spectra, ms, gain = lab.draw(5)
    spectra = lab.overexposed(spectra, ms, gain)
    counts, settings = lab.counts(spectra, ms, gain), {"exposure_ms": ms, "gain": gain}
    model = pl.fit("pinv", pl.Instrument(lab.response, wavelength=NM), snr_db=60, cutoff=1e-9, dark=lab.dark)
    for reconstruct in (model.reconstruct, model.reconstruct_arrays):
        result = reconstruct(counts, exposure=settings)
        same(result["spectrum"], spectra)
        assert np.asarray(result["saturated"]).tolist() == [0, 0, 0, 0, 2]
    level = 0.95 * lab.limit
    same(model.reconstruct(counts.clip(max=level), exposure=ms * gain, saturation=level)["spectrum"], spectra)
    # The reader divides, and the dark level must still come off the counts.
    lab.save("y.csv", counts, ms, gain)
    divided = pl.files.read_measurements("y.csv", options=pl.files.Options(exposure=f"{lab.time},gain"))
    same(model.reconstruct(divided.chunk(sample=2))["spectrum"], spectra)


def through_a_file_and_a_stream(lab):
    spectra, ms, gain = lab.draw(5)
    spectra = lab.overexposed(spectra, ms, gain)
    lab.save("y.csv", lab.counts(spectra, ms, gain), ms, gain)
    line = f"--response response.csv --dark dark.csv {PINV}"
    same(lab.reconstruct(f"y.csv {line} {lab.option}"), spectra)
    assert pd.read_csv("out.flags.csv")["saturated"].tolist() == [2]
    found, flags = lab.stream("y.csv", f"{line} {lab.option}")
    same(found, spectra)
    assert flags == ["ok"] * 4 + ["saturated"]
    assert "varies" in lab.refusal(f"reconstruct y.csv {line}")
    changed = (ms != ms[0]) | (gain != gain[0])
    assert [flag == "bad_line" for flag in lab.stream("y.csv", line)[1]] == changed.tolist()


def through_a_folder(lab):
    spectra, ms, gain = lab.draw(4)
    lab.save_folder("run", lab.counts(spectra, ms, gain), ms, gain, "abcd")
    line = f'run --response response.csv --dark dark.csv {PINV} --exposure "Integration time,Gain"'
    same(lab.reconstruct(line), spectra.repeat(2, axis=0))


def through_a_saved_model(lab):
    spectra, ms, gain = lab.draw(4)
    device = pl.Instrument(lab.response, wavelength=NM, channel=NAMES)
    device.replace(sensor=replace(device.sensor, curve=lab.curve)).save("device.nc")
    lab.command(f"fit --response device.nc --dark dark.csv {lab.option} {PINV} -o model.nc")
    counts = lab.counts(spectra, ms, gain, curved=True)
    lab.save("y.csv", counts, ms, gain)
    same(lab.reconstruct("y.csv --model model.nc"), spectra)
    same(lab.stream("y.csv", "--model model.nc")[0], spectra)
    lab.save("bare.csv", counts[0])
    assert "do not state" in lab.refusal("reconstruct bare.csv --model model.nc")
    stated = f"--exposure exposure_us={1000 * ms[0]},gain={gain[0]}"
    same(lab.reconstruct(f"bare.csv --model model.nc {stated}"), spectra[:1])


def through_pairs(lab):
    lamps, ms, gain = lab.draw(40)
    lab.save_spectra("lamps.csv", lamps)
    lab.save("varied.csv", lab.counts(lamps, ms, gain), ms, gain)
    lab.save("steady.csv", lab.counts(lamps, 10, 2), 10, 2)
    spectra, ms, gain = lab.draw(3)
    lab.save("y.csv", lab.counts(spectra, ms, gain), ms, gain)
    fit = f"fit --response response.csv --spectra lamps.csv --dark dark.csv {PINV} -o model.nc"
    lab.command(f"{fit} --measurements varied.csv {lab.option}")
    same(lab.reconstruct("y.csv --model model.nc"), spectra, 1e-2)
    lab.command(f"{fit} --measurements steady.csv")
    same(lab.reconstruct(f"y.csv --model model.nc {lab.option}"), spectra, 1e-2)
    lab.save("y.csv", lab.counts(spectra, 40, 2), 40, 2)
    assert "varies (10, 40)" in lab.refusal("reconstruct y.csv --model model.nc")
    lab.save("y.csv", lab.counts(spectra, 10, 2))
    same(lab.reconstruct("y.csv --model model.nc"), spectra, 1e-2)


def through_a_scan(lab):
    _, ms, gain = lab.draw(len(NM))
    lines = np.eye(len(NM)) / (NM[1] - NM[0])
    clean = pl.instruments.from_scan(lines @ lab.response.T, wavelength=NM).response
    # The dark level drifts during the scan, and is measured at each step.
    drift = np.linspace(0, 0.02 * lab.limit, len(NM))[:, None]
    counts, steps = lab.counts(lines, ms, gain) + drift, [f"{nm:.4f}nm" for nm in NM]
    lab.save_folder("scan", counts, ms, gain, steps)
    lab.save("darks.csv", lab.dark + drift)
    lab.command('calibrate --scan scan --dark darks.csv --exposure "Integration time,Gain" -o device.nc')
    in_python = pl.instruments.from_scan(counts, wavelength=NM, dark=lab.dark + drift, exposure=ms * gain)
    for found in (pl.Instrument.load("device.nc"), in_python):
        np.testing.assert_allclose(found.response, clean, atol=1e-3 * clean.max())


def through_a_reference(lab):
    (lamp,), white_ms, white_gain = lab.draw(1)
    (lamp,) = lab.overexposed(lamp[None], white_ms, white_gain)
    _, ms, gain = lab.draw(3)
    reflectances = lab.rng.uniform(0.01, 0.05, (3, len(NM)))
    white, counts = lab.counts(lamp, white_ms, white_gain), lab.counts(reflectances * lamp, ms, gain)
    lab.save("white.csv", white, white_ms, white_gain)
    lab.save("y.csv", counts, ms, gain)
    line = f"--response response.csv --dark dark.csv --reference white.csv {PINV}"
    same(lab.reconstruct(f"y.csv {line} {lab.option}"), reflectances)
    same(lab.stream("y.csv", f"{line} {lab.option}")[0], reflectances)
    changed = (ms != white_ms) | (gain != white_gain)
    lab.save("y.csv", np.vstack([counts, white]), [*ms, *white_ms], [*gain, *white_gain])
    assert [flag == "bad_line" for flag in lab.stream("y.csv", line)[1][:3]] == changed.tolist()
    model = pl.fit("pinv", pl.Instrument(lab.response, wavelength=NM), snr_db=60, cutoff=1e-9)
    raw = {"dark": lab.dark, "exposure": ms * gain, "reference": white}
    same(model.reconstruct(counts, **raw, reference_exposure=white_ms * white_gain)["spectrum"], reflectances)


PATHS = [
    through_python,
    through_a_file_and_a_stream,
    through_a_folder,
    through_a_saved_model,
    through_pairs,
    through_a_scan,
    through_a_reference,
]
pytestmark = pytest.mark.filterwarnings("ignore::prismless.InputWarning")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("path", PATHS)
def test_every_path_gives_the_clean_result(path, seed, command, monkeypatch):
    path(Lab(seed, command, monkeypatch))


SIGNAL = pl.Sensor.signal
WITHOUT = {
    "dark": (
        pl.Sensor,
        "signal",
        lambda self, counts, dark, factor=None: SIGNAL(self, counts, 0 * dark, factor),
    ),
    "exposure": (pl.Sensor, "signal", lambda self, counts, dark, factor=None: SIGNAL(self, counts, dark)),
    "curve": (ResponseCurve, "linear", lambda self, counts: counts),
    "clipping": (pl.Sensor, "clipped", lambda self, counts: None),
    "stated clipping": (pl.Sensor, "reaches_limit", lambda self, counts: counts < -np.inf),
    "refusals": (exposure, "differs", lambda values, other: np.zeros(1, bool)),
}


@pytest.mark.parametrize(
    ("step", "path"),
    [(step, path) for step in ("dark", "exposure") for path in PATHS]
    + [("curve", through_a_saved_model), ("stated clipping", through_a_reference)]
    + [("clipping", path) for path in (through_python, through_a_file_and_a_stream)]
    + [("refusals", path) for path in (through_a_file_and_a_stream, through_pairs, through_a_reference)],
)
def test_a_path_fails_without_a_step_of_the_sensor(step, path, command, monkeypatch):
    monkeypatch.setattr(*WITHOUT[step])
    with pytest.raises(AssertionError):
        path(Lab(0, command, monkeypatch))
