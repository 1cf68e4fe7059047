"""The exposure times and gains that a file states, in its cells and in its messages."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from prismless.arrays.types import Floats
from prismless.files.tables.cells import number
from prismless.files.tables.names import meaning, names_labels
from prismless.instruments.exposure import converted, kind, stem, unit_in_seconds

TIME_UNIT = r"(?:(?:[muµμn]|milli|micro|nano)?s(?:ec(?:ond)?s?)?|min(?:utes?)?)\b"
# Such as 16, 16x, x16, 40 ms, 1/100 s, 6 dB, or a driver's constant AS7341_GAIN_0_5X.
_VALUE = (
    r"(?:\w{0,20}?gain_?|[x×])?(?P<number>[-+]?\d{1,15}(?:[._,]\d{1,15})?(?:e[-+]?\d+)?)"
    rf"(?:/(?P<divisor>[1-9]\d{{0,9}}))?(?: ?(?:[x×]|(?P<unit>{TIME_UNIT}|dB)))?(?![._,]?\w)"
)
_VERB = r"(?:is|was|now|set|changed|switched|increased|decreased|raised|lowered|reduced|adjusted|from \S+|to)"
_LEVEL = r"(?:very )?(?:low|med|medium|high|min|max|maximum|auto|short|long)"
_CELL = re.compile(_VALUE, re.I)
_STATEMENT = re.compile(
    rf"(?<![^\W\d])(?P<name>[^\W\d][^\d:=,;|\t\"']{{1,40}}?)[\"']?(?: {_VERB})*"
    rf"(?:(?: *[:=][\s\"']*| +(?:-> )?)(?:\S+ -> )?{_VALUE}| *[:=] *(?P<word>{_LEVEL})\b)",
    re.I,
)
# `Setting the new gain to 4` names the same setting as `Gain: 4`. `Try again` names none.
_FILLER = re.compile(
    r".*\b(?:set|setting|using|new|current|changing|the|with|at|per|(?-i:again))\b|^[^(\[]*[)\]]", re.I
)
# In any other sentence, such as `Switching to 16x gain`, a value counts only if its unit fits the setting.
_MENTION = re.compile(r"\b(?:(gain)|exposure(?: time)?|integration time|shutter)\b", re.I)
_LOOSE_VALUE = re.compile(rf"(?<![\w.]){_VALUE}", re.I)
_HINT = re.compile(r"exp|int|time|gain|shutter|zeit|astep|iso", re.I)
_LONGEST_MESSAGE = 300
# A setting that changed to something unclear. Unlike NaN it differs from all values, and it cannot divide.
_UNKNOWN = 0.0


class Settings:
    """The settings that hold at one place in a file, each under its first name and in its first unit.

    `also` lists names that the user gave for settings, and `decimal` is the file's decimal mark.
    """

    def __init__(self, also: Collection[str] = (), decimal: str = "point") -> None:
        self.current: dict[str, float] = {}
        self._also, self._decimal = also, decimal
        self._words: dict[str, str] = {}

    def is_setting(self, name: str) -> bool:
        return name in self._also or meaning(name) == "exposure"

    def state(self, name: str, text: str) -> dict[str, float]:
        """Notes a value as it is typed, such as `16x` or `40 ms`, and returns all that now hold."""
        typed = _CELL.fullmatch(text.strip())
        # A shutter's 1/25 is in seconds.
        unit = typed and (typed["unit"] or (typed["divisor"] and kind(name) == "time" and "s"))
        with_unit = f"{name} ({unit})" if unit else name
        name = name if unit_in_seconds(name) or "dB" in name else with_unit
        own = self._own_name(name)
        if typed is None and re.fullmatch(_LEVEL, text, re.I):
            # `Gain: high` is no obstacle until it changes.
            if own in self.current or self._words.setdefault(stem(name), text) != text:
                self.current[own] = _UNKNOWN
        elif typed is None:
            self.current |= {own: np.nan} if own in self.current else {}
        else:
            self.current[own] = converted(self._number(typed), with_unit, own)
        return dict(self.current)

    def _own_name(self, name: str) -> str:
        return next((own for own in self.current if stem(own) == stem(name)), name)

    def _number(self, typed: re.Match[str]) -> float:
        digits = typed["number"].replace("_", ".")
        value = number(digits, self._decimal if "," in digits else "point") or number(digits, "comma") or 0.0
        return value / int(typed["divisor"] or 1)

    def hear(self, message: str, after_readings: bool = True) -> dict[str, float]:
        """Notes whatever a line such as `Gain set to 16x` states, and returns all that now hold.

        `after_readings`, a sentence that names a setting and has an unclear number may have changed it.
        """
        for name, text in self._statements(message):
            if text:
                self.state(name, text)
            elif after_readings:
                self.current[self._own_name(name)] = _UNKNOWN
        return dict(self.current)

    def are_stated_in(self, line: str) -> bool:
        return bool(self._statements(line))

    def is_message(self, line: str, cells: Sequence[str]) -> bool:
        """Whether a line states settings, and is no reading and no header such as `id,gain 1,gain 4`."""
        names = [name for name, _ in self._statements(line)]
        if not names or len(set(names)) < len(names) or names_labels(cells[0].lstrip("#")):
            return False
        return sum(number(cell) is not None for cell in cells) <= max(len(names), len(cells) // 2)

    def _statements(self, line: str) -> list[tuple[str, str]]:
        if not self._also and not _HINT.search(line, 0, _LONGEST_MESSAGE):
            return []
        found = []
        for statement in _STATEMENT.finditer(line, 0, _LONGEST_MESSAGE):
            words = _FILLER.sub("", statement["name"]).split()
            endings = (" ".join(words[start:]).strip("#/_-> ") for start in range(len(words)))
            if name := next(filter(self.is_setting, endings), None):
                text = statement["word"] or statement.string[statement.start("number") : statement.end()]
                found.append((name, text))
        return found or [
            each for part in re.split(r"[,;|\t]", line[:_LONGEST_MESSAGE]) for each in _mentioned(part)
        ]


def _mentioned(sentence: str) -> list[tuple[str, str]]:
    """Each setting that a sentence with numbers names, with the one value that fits it, or else with none."""
    values, found = [each[0] for each in _LOOSE_VALUE.finditer(sentence)], []
    for mention in _MENTION.finditer(sentence) if values else ():
        fitting = [text for text in values if re.search("[x×]" if mention[1] else TIME_UNIT, text, re.I)]
        found.append((mention[0], fitting[0] if len(fitting) == 1 else ""))
    return found


def is_value(cell: str) -> bool:
    """Whether a cell is typed as a setting's value may be."""
    return bool(_CELL.fullmatch(cell))


def gathered(states: Iterable[dict[str, float]]) -> dict[str, Floats]:
    """Each setting's value in a series of states, with NaN where it is not stated."""
    every = list(states)
    names = dict.fromkeys(name for state in every for name in state)
    return {name: np.array([state.get(name, np.nan) for state in every]) for name in names}


def overridden(general: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The settings of a header or of messages, except those that readings have as their `own`."""
    stems = set(map(stem, own))
    return {name: values for name, values in general.items() if stem(name) not in stems} | own
