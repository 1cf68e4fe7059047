"""Fills docs/generated/ with the pages that come from the code, and with those that live outside docs/."""

import inspect
import re
import shutil
from pathlib import Path

import typer
from pydantic import BaseModel

import prismless as pl
from prismless.benchmark import config
from prismless.cli.main import app
from prismless.methods import registry

_OUTSIDE = ("CHANGELOG.md", "CONTRIBUTING.md", "config/README.md", "results/reference")
_PACKAGES = {
    "prismless": "The main functions",
    "prismless.instruments": "Instruments",
    "prismless.files": "Files",
    "prismless.datasets": "Datasets",
    "prismless.methods": "Writing a method",
    "prismless.solvers": "Solvers",
}


def write_all(docs: Path) -> None:
    folder = docs / "generated"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    pages = {"python.rst": _python(), "commands.md": _commands(), "config.md": _config()}
    for name, lines in (pages | {"methods.md": _methods()}).items():
        (folder / name).write_text("\n".join(lines) + "\n", "utf-8")
    for name in _OUTSIDE:
        source = docs.parent / name
        for path in [source] if source.is_file() else [*source.rglob("*.md"), *source.rglob("*.png")]:
            target = folder / path.relative_to(docs.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)


def redirect_links(app, page: str, text: list[str]) -> None:
    """The pages link to each other as they lie in the repository, so that they also read well as Markdown."""
    if not page.startswith("generated/"):
        text[0] = text[0].replace("](../", "](generated/")
    elif page.startswith(("generated/results/", "generated/config/", "generated/C")):
        text[0] = re.sub(r"\]\(((?:\.\./)*)docs/", r"](../\1", text[0])
        # Result tables are reached from the text alone, and start below the top level of headings.
        if "/" in page.removeprefix("generated/"):
            title = "" if text[0].startswith("# ") else f"# {Path(page).name}\n\n"
            text[0] = f"---\norphan: true\n---\n{title}{text[0]}"


def public_names(package: str) -> list[str]:
    module = pl if package == "prismless" else getattr(pl, package.removeprefix("prismless."))
    members = {
        name: getattr(module, name) for name in module.__all__ if module is pl or name not in pl.__all__
    }
    return [name for name, each in members.items() if inspect.isfunction(each) or inspect.isclass(each)]


def _python():
    yield from ("Python", "======", "", "The examples assume ``import prismless as pl``.", "")
    for package, title in _PACKAGES.items():
        yield from (title, "-" * len(title), "", f".. currentmodule:: {package}", "")
        yield from (".. autosummary::", "   :toctree: python", "   :signatures: none", "")
        yield from (f"   {name}" for name in public_names(package))
        yield ""


def _commands():
    yield "# Commands"
    for name, command in typer.main.get_command(app).commands.items():
        summary, *rest = inspect.cleandoc(command.help).split("\n\n")
        yield from ("", f"## {name}", "", summary, "")
        for text in rest:
            yield from ("```sh", text, "```", "") if text.startswith("prismless ") else (text, "")
        yield from ("| option | meaning |", "| --- | --- |")
        for each in command.params:
            words = ", ".join(each.opts) if each.param_type_name == "option" else ""
            yield _row(
                f"`{' '.join(filter(None, (words, each.metavar))) or each.name.upper()}`", each.help or ""
            )
        yield from ("", command.epilog or "")


def _config():
    yield from ("# Config keys", "", "[The benchmark](../benchmark.md) says how a config is used.")
    models = [each for each in vars(config).values() if inspect.isclass(each) and issubclass(each, BaseModel)]
    for model in reversed(models):
        if model.__module__.startswith("prismless.") and model.model_fields:
            yield from (
                "",
                f"## {model.__name__}",
                "",
                inspect.cleandoc(model.__doc__ or "").split("\n\n")[0],
                "",
            )
            yield from ("| key | default | meaning |", "| --- | --- | --- |")
            for name, field in model.model_fields.items():
                default = (
                    "required" if field.is_required() else f"`{field.get_default(call_default_factory=True)}`"
                )
                if not field.exclude:
                    yield _row(f"`{name}`", default, field.description or "")


def _methods():
    yield from ("# Methods and their settings", "", "`prismless methods NAME` prints the same.")
    for name, preset in registry.presets().items():
        method = registry.create(name)
        yield from (
            "",
            f"## {name}",
            "",
            preset.summary,
            "",
            "```text",
            inspect.getdoc(type(method)),
            "```",
            "",
        )
        yield from ("| setting | default | |", "| --- | --- | --- |")
        for key, value in method.model_dump(mode="json").items():
            yield _row(f"`{key}`", f"`{value}`", "tuned unless given" * (key in method.free_knobs))


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"
