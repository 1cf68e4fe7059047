"""A linear map as C source."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path

import numpy as np

from prismless.arrays.atomic import replacing
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate
from prismless.model.export.linear_map import LinearMap

# Single precision is used if its rounding stays below this share of a spectrum's peak.
_ROUNDING = 2e-6

_HEADER = """\
/* Made by prismless from a fitted model. C99, with no dependencies.
 *
 *     {name}_reconstruct(readings, spectrum);
 *
 * readings: {channels} raw values, in the order of {name}_channels.
 *     The dark level is subtracted here.{settings}
 * spectrum: receives {bands} values, at the positions in {name}_{kind} ({units}).
 * The two arrays must not overlap.
 *
 * The tables take {table_bytes:,} bytes, which stay in flash on an AVR.
 * The spectrum takes {spectrum_bytes:,} bytes of RAM. Where that is too much, take one value at a time:
 *
 *     {name}_band(readings, band), at {name}_position(band)
 */
#ifndef {macro}_RECONSTRUCT_H
#define {macro}_RECONSTRUCT_H

#define {macro}_CHANNELS {channels}
#define {macro}_BANDS {bands}

#ifdef __GNUC__
#define {macro}_OPTIONAL __attribute__((unused))
#else
#define {macro}_OPTIONAL
#endif

/* An AVR copies constants into its small RAM unless they are marked. It computes in float. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define {macro}_FLASH PROGMEM
#define {macro}_READ(value) pgm_read_float(&(value))
typedef float {name}_real;
#else
#define {macro}_FLASH
#define {macro}_READ(value) (value)
typedef {real} {name}_real;
#endif

{macro}_OPTIONAL static const char *const {name}_channels[{macro}_CHANNELS] = {{
{labels}
}};

#define {macro}_POSITIONS {{ \\
{positions} }}
{macro}_OPTIONAL static const float {name}_{kind}[{macro}_BANDS] = {macro}_POSITIONS;

{macro}_OPTIONAL static inline float {name}_position(int band)
{{
    static const float positions[{macro}_BANDS] {macro}_FLASH = {macro}_POSITIONS;
    return {macro}_READ(positions[band]);
}}

static const {name}_real {name}_dark[{macro}_CHANNELS] {macro}_FLASH = {{
{dark}
}};

static const {name}_real {name}_matrix[{macro}_BANDS][{macro}_CHANNELS] {macro}_FLASH = {{
{matrix}
}};

static inline {name}_real {name}_signal(const float *readings, int channel)
{{
    {name}_real counts = readings[channel] - {macro}_READ({name}_dark[channel]);
{signal}
}}

static inline float {name}_band(const float *readings, int band)
{{
    {name}_real sum = 0;
    for (int channel = 0; channel < {macro}_CHANNELS; channel++)
        sum += {macro}_READ({name}_matrix[band][channel]) * {name}_signal(readings, channel);
    return (float)({result});
}}

{macro}_OPTIONAL static inline void {name}_reconstruct(const float *readings, float *spectrum)
{{
    for (int band = 0; band < {macro}_BANDS; band++)
        spectrum[band] = {name}_band(readings, band);
}}

#endif
"""
_CURVE = """\
    /* The sensor's response curve, which follows its tangent above the counts that were calibrated. */
    static const {name}_real constant[{macro}_CHANNELS] {macro}_FLASH = {{
{constant}
    }};
    {name}_real u = counts / {full_scale}, beyond = u > 1 ? counts - {full_scale} : 0;
    u = u < 0 ? 0 : u > 1 ? 1 : u;
    return counts * ({polynomial}) + beyond * {slope} - {macro}_READ(constant[channel]);"""


def c_name(path: Path) -> str:
    """The prefix of the header's names: the file's, as an identifier."""
    name = re.sub(r"\W+", "_", path.stem, flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def write_header(linear: LinearMap, path: Path) -> None:
    instrument, single = linear.instrument, _single_suffices(linear)
    text = _HEADER.format(
        name=c_name(path),
        macro=c_name(path).upper(),
        channels=instrument.channels,
        bands=instrument.bands,
        kind=instrument.axis.kind,
        units=instrument.axis.units,
        real="float" if single else "double",
        labels=",\n".join(f"    {_c_string(str(label))}" for label in instrument.channel),
        positions=_c_numbers(instrument.axis.values, single=True).replace("\n", " \\\n"),
        settings=f"\n *     Readings must be taken with {_c_comment(describe_settings(linear))}."
        * bool(linear.settings),
        table_bytes=(4 if single else 8) * (linear.matrix.size + instrument.channels),
        spectrum_bytes=4 * instrument.bands,
        signal=_signal_code(linear, c_name(path), single),
        dark=_c_numbers(linear.dark, single),
        matrix=",\n".join(f"    {{{_c_numbers(row, single).lstrip()}}}" for row in linear.matrix),
        result="sum < 0 ? 0 : sum" if linear.minimum == 0 else "sum",
    )
    with replacing(path) as partial:
        partial.write_text(text, encoding="ascii")


def describe_settings(linear: LinearMap) -> str:
    return ", ".join(f"{name} = {value:g}" for name, value in linear.settings.items())


def _signal_code(linear: LinearMap, name: str, single: bool) -> str:
    """The statements that turn `counts` above the dark level into the signal."""
    if (curve := linear.curve) is None:
        return "    return counts;"

    def number(value: float) -> str:
        return _c_numbers(np.array([value]), single).strip()

    nested = "".join(f" + u * ({number(term)}" for term in curve.terms)
    return _CURVE.format(
        name=name,
        macro=name.upper(),
        constant=textwrap.indent(_c_numbers(linear.constant, single), "    "),
        full_scale=number(curve.full_scale),
        polynomial="1" + nested + ")" * len(curve.terms),
        slope=number(sum(power * term for power, term in enumerate(curve.terms, 1))),
    )


def _single_suffices(linear: LinearMap) -> bool:
    """Whether a sum in floats, which a microcontroller does far faster, loses nothing that matters."""
    if not 1e-25 < np.abs(linear.matrix).max() < 1e25:
        return False
    instrument, rng = linear.instrument, named_rng(0, "rounding")
    readings = simulate(instrument, generic_spectra(instrument.axis, 60, rng), np.inf, rng).astype(np.float32)
    total = np.zeros((len(readings), instrument.bands), np.float32)
    signal = readings - linear.dark.astype(np.float32)
    for values, weights in zip(signal.T, linear.matrix.T.astype(np.float32), strict=True):
        total += values[:, None] * weights
    exact = (readings - linear.dark) @ linear.matrix.T
    return bool((np.abs(total - exact).max(axis=1) <= _ROUNDING * np.abs(exact).max(axis=1)).all())


def _c_numbers(values: Floats, single: bool) -> str:
    # A compiler warns of a constant that underflows.
    values = np.where(np.abs(values) < np.finfo(np.float32 if single else float).tiny, 0, values)
    numbers = list(map(("{:.8e}f" if single else "{:.16e}").format, values.tolist()))
    each = 6 if single else 4
    lines = (", ".join(numbers[start : start + each]) for start in range(0, len(numbers), each))
    return textwrap.indent(",\n".join(lines), "    ")


def _c_string(text: str) -> str:
    """A literal in which no character of a user's label can be code, a trigraph or the end of the string."""
    plain = re.sub(rb"[^\w .+-]", lambda found: b"\\%03o" % found[0][0], text.encode())
    return f'"{plain.decode()}"'


def _c_comment(text: str) -> str:
    """A user's text without any character that could end a comment."""
    return re.sub(r"[^\w ,.()=+-]", "_", text, flags=re.ASCII)
