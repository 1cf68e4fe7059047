"""`reconstruct_image` on whole scenes: its error, what it keeps, its speed and its memory.

    python benchmarks/images.py cubes bm4d mosaics targets frame large

The scenes and `sfu` come from PRISMLESS_DATA or their owners. `bm4d` needs that package. Times are CPU
seconds; set OMP_NUM_THREADS=1.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

import prismless as pl
from prismless.arrays.seeds import named_rng
from prismless.benchmark import scenes, spatial
from prismless.datasets.scenes import dead_leaves, load_scene, mosaic_frame, paints
from prismless.files.cameras import on_bands

SCENES = ("chart_and_stuffed_toy", "sponges", "stuffed_toys", "cloth")
TILE = np.arange(16).reshape(4, 4)
# Taking each pixel alone is slow, so comparisons with it are scored on a random sample of pixels.
SAMPLE = 1000


@cache
def fitted(device):
    if device == "best_filters":
        instrument = pl.datasets.load_device(device)
    else:
        response = loadmat(Path(os.environ["PRISMLESS_DATA"], "images/mosaic/mine_response.mat"))[device]
        instrument = pl.Instrument(response, wavelength=np.arange(400.0, 1001.0))
    instrument = on_bands(instrument, "400:700:10")
    library = pl.datasets.load("sfu", instrument.axis)
    model, seconds = timed(pl.fit, "auto", instrument, library)
    print(f"fitting {device} took {seconds:.1f} s")
    model.reconstruct_image(np.ones((32, 32, 16)))  # Importing and compiling are not timed.
    return model, library["spectrum"].values


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def error(spectra, truth):
    return np.mean(np.linalg.norm(np.asarray(spectra) - truth, axis=-1) / np.linalg.norm(truth, axis=-1))


def whole_error(spectra, truth):
    return np.linalg.norm(np.asarray(spectra) - truth) / np.linalg.norm(truth)


def coverage(result, truth):
    return np.mean((result["lower"].values <= truth) & (truth <= result["upper"].values))


def sample_of(scene):
    return tuple(named_rng("sample").integers(scene.shape[:2], size=(SAMPLE, 2)).T)


def against(ours, theirs, truth):
    row = {"ours": error(ours, truth), "theirs": error(theirs, truth)}
    whole = whole_error(ours, truth) / whole_error(theirs, truth)
    return row | {"ratio": row["ours"] / row["theirs"], "ratio of whole-image errors": whole}


def against_each_pixel(model, scene, snr_db):
    readings, some = (
        scenes.image_readings(model.instrument, scene, snr_db, named_rng(snr_db)),
        sample_of(scene),
    )
    result, seconds = timed(model.reconstruct_image, readings)
    alone, slow = timed(model.reconstruct, readings[some])
    row = against(result["spectrum"].values[some], alone["spectrum"], scene[some])
    return row | {"coverage": coverage(result, scene), "faster": slow / SAMPLE * scene[..., 0].size / seconds}


def cubes():
    model, _ = fitted("best_filters")
    for name in SCENES:
        scene = load_scene(name, model.instrument.axis)
        for snr_db in (20, 30, 40):
            yield (name, snr_db), against_each_pixel(model, scene, snr_db)


def bm4d():
    """At 30 dB. BM4D is told the noise, and `auto` finds what it leaves. Large scenes are cut for speed."""
    import bm4d

    model, _ = fitted("best_filters")
    for name in SCENES:
        scene = load_scene(name, model.instrument.axis, None if name == "cloth" else 128)
        readings, some = scenes.image_readings(model.instrument, scene, 30, named_rng(30)), sample_of(scene)
        result, seconds = timed(model.reconstruct_image, readings)
        denoised, slow = timed(bm4d.bm4d, readings, np.std(readings - model.instrument.predict(scene)))
        theirs = model.reconstruct(denoised[some])["spectrum"]
        yield (
            (name, 30),
            against(result["spectrum"].values[some], theirs, scene[some]) | {"faster": slow / seconds},
        )


def mosaics():
    """Against PPID and the best linear map. That is tuned on a generated scene, or else on the truth."""
    for device in ("best_filters", "mine_response"):
        model, library = fitted(device)
        camera = replace(model, instrument=model.instrument.replace(mosaic=TILE))
        for name in SCENES:
            scene = load_scene(name, model.instrument.axis)
            readings = scenes.image_readings(camera.instrument, scene, 35, named_rng(35))
            result = camera.reconstruct_image(scenes.as_given(camera.instrument, readings))
            cube, rng = spatial.ppid(readings, TILE), named_rng("tuning")
            painted = scenes.tuning_scene(camera.instrument, library, readings, rng)
            practice = spatial.ppid(scenes.image_readings(camera.instrument, painted, 35, rng), TILE)
            row = {}
            for label, measure in (("", error), ("whole: ", whole_error)):
                ours = row[f"{label}ours"] = measure(result["spectrum"], scene)
                for name_of_map, pair in (("ratio", (practice, painted)), ("to oracle", (cube, scene))):
                    linear = scenes.best_linear_map(camera.instrument, library, *pair, measure)
                    row[label + name_of_map] = ours / measure(linear(cube), scene)
            yield (device, name), row | {"coverage": coverage(result, scene)}


def targets():
    """Munsell chips of 3 x 3 pixels, at their own brightness or that of what they cover; shuffled pixels.

    The contrast is the difference from the covered spectrum, and `kept` its found part along the true one.
    """
    model, _ = fitted("best_filters")
    chips = named_rng("chips").choice(pl.datasets.load("munsell_matt", model.instrument.axis)["spectrum"], 25)
    places = [
        np.s_[20 + 45 * row : 23 + 45 * row, 20 + 45 * at : 23 + 45 * at] for row, at in np.ndindex(5, 5)
    ]
    for name in SCENES:
        scene = load_scene(name, model.instrument.axis, 256)
        row = {}
        for kind in ("own brightness", "same brightness"):
            marked = scene.copy()
            for chip, place in zip(chips, places, strict=True):
                same = np.linalg.norm(scene[place].mean(axis=(0, 1))) / np.linalg.norm(chip)
                marked[place] = chip * (same if kind == "same brightness" else 1)
            readings = scenes.image_readings(model.instrument, marked, 35, named_rng(35))
            found, contrast = model.reconstruct_image(readings)["spectrum"].values - scene, marked - scene
            kept = [np.sum(found[at] * contrast[at]) / np.sum(contrast[at] ** 2) for at in places]
            row |= {f"{kind}: median kept": np.median(kept), f"{kind}: least": min(kept)}
        shuffled = named_rng("shuffle").permutation(scene.reshape(-1, 31))[:1600].reshape(40, 40, 31)
        yield (name, 35), row | {"shuffled ratio": against_each_pixel(model, shuffled, 35)["ratio"]}


def frame():
    model, library = fitted("best_filters")
    scene = np.tile(dead_leaves(library, (512, 512), named_rng("frame")), (2, 4, 1))
    raw = mosaic_frame(scene @ model.instrument.response.T.astype(np.float32), TILE)
    raw += 0.02 * raw.mean() * named_rng("noise").normal(size=raw.shape)
    camera = replace(model, instrument=model.instrument.replace(mosaic=TILE))
    yield raw.shape, {"seconds": timed(camera.reconstruct_image, raw)[1]}


def large():
    """The command line on cubes of 150 channels and 150 bands, from an array on disk to an ENVI file."""
    rng, nm = named_rng("large"), np.linspace(400, 1000, 150)
    instrument = pl.Instrument(1 + np.cos(np.outer(np.linspace(1, 60, 150), 600 / nm * np.pi)), wavelength=nm)
    library = paints(instrument.axis, 300, rng)
    clean = dead_leaves(library[:40], (256, 1024), rng) @ instrument.response.T.astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        pl.fit("auto", instrument, library[40:]).save(f"{folder}/model.nc")
        for height in (77, 768):
            cube = np.lib.format.open_memmap(f"{folder}/cube.npy", "w+", np.float32, (height, 1024, 150))
            for row in range(height):
                cube[row] = clean[row % 256] + 0.01 * clean.mean() * rng.normal(size=(1024, 150))
            del cube
            # The child reads its own peak, since getrusage would count its parent's too.
            program = (
                "import atexit, re, time; from prismless.cli.main import main; atexit.register(lambda: print("
                "time.process_time(), re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]));"
                "main()"
            )
            command = [sys.executable, "-c", program, "reconstruct", "cube.npy", "--model", "model.nc"]
            run = subprocess.run([*command, "-o", "out.hdr"], cwd=folder, stdout=subprocess.PIPE, check=True)
            seconds, kilobytes = map(float, run.stdout.split()[-2:])
            yield (height, 1024), {"seconds": seconds, "GB": kilobytes / 1e6}


if __name__ == "__main__":
    for part in sys.argv[1:]:
        table = pd.DataFrame.from_dict(dict(globals()[part]()), "index")
        means = np.exp(np.log(table.clip(lower=1e-9)).mean()).round(3).to_dict()
        print(f"\n{part}\n{table.round(3).to_string()}\ngeometric means: {means}", flush=True)
