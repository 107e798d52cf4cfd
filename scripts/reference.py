#!/usr/bin/env python3
"""Write the reference of fields, flags and metrics.

usage: scripts/reference.py LAMINA DIRECTORY

Fields and flags come from what the binary prints. Only a running controller serves its metrics, so
those are read from their source, and an end-to-end test holds the page to what is served.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

METRICS = Path(__file__).parent.parent / "src/controller/metrics.rs"
NOTICE = "<!-- Written by `make generate`. Edit the doc comments and help texts in src. -->"


def output(command: Sequence[str], given: str = "") -> str:
    # The help shows the values of environment variables, and wraps to the terminal.
    return subprocess.check_output(command, input=given, text=True, env={})


def prose(text: str) -> str:
    """On one line, and with no Markdown but the code spans."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([*<$\\])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def is_name(field: Schema) -> bool:
    """Such as a `secretRef`, which needs no table of its own."""
    return list(field.get("properties", [])) == ["name"]


def type_of(field: Schema) -> str:
    if is_name(field):
        return "`{name}`"
    if "enum" in field:
        return ", ".join(f"`{member}`" for member in field["enum"])
    if "items" in field:
        most = f", at most {field['maxItems']:,}" if "maxItems" in field else ""
        return f"list of {type_of(field['items'])}{most}"
    if isinstance(values := field.get("additionalProperties"), dict):
        return f"map of {type_of(values)}"
    if field.get("x-kubernetes-int-or-string"):
        return "integer or string"
    words = {"minimum": "from", "maximum": "up to"}
    bounds = [f"{word} {field[key]:,.0f}" for key, word in words.items() if key in field]
    return " ".join([field.get("type", "any"), *bounds])


def default_of(name: str, parent: Schema) -> str:
    default = parent["properties"][name].get("default")
    if default is None:
        return "required" if name in parent.get("required", []) else ""
    return f"`{default if isinstance(default, str) and default else json.dumps(default)}`"


def field_tables(path: str, schema: Schema, seen: dict[str, str]) -> Iterator[str]:
    """A table of an object's fields, then those of the objects in it that are not `seen` yet."""
    rows, nested = [], []
    for name, field in sorted(schema["properties"].items()):
        inner, label = field.get("items", field), f"`{name}`"
        if "properties" in inner and not is_name(inner):
            own = f"{path}.{name}"
            target = seen.setdefault(json.dumps(inner["properties"], sort_keys=True), own)
            label = f"[{label}](#{target.replace('.', '').lower()})"
            if target == own:
                nested.append((own, inner))
        meaning = prose(field.get("description", ""))
        rows.append([label, type_of(field), default_of(name, schema), meaning])
    yield f"{'###' if '.' in path else '##'} {path}"
    yield table(["field", "type", "default", "meaning"], rows)
    for own, inner in nested:
        yield from field_tables(own, inner, seen)


def resource_page(crd: Schema) -> Iterator[str]:
    spec = crd["spec"]
    [version] = spec["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    yield f"# {spec['names']['kind']} fields"
    yield prose(schema["description"])
    api_version = f"{spec['group']}/{version['name']}"
    yield f"It has the `apiVersion` `{api_version}`, a [`spec`](#spec) and a [`status`](#status)."
    seen: dict[str, str] = {}
    for part in ("spec", "status"):
        yield from field_tables(part, schema["properties"][part], seen)


def entries(section: str) -> Iterator[tuple[str, str]]:
    """Each command, argument, flag or variable in a section of the help, with its text."""
    for entry in re.split(r"\n(?=  \S|      --)", "\n" + section)[1:]:
        name, *text = re.split(r"\s{2,}", entry.strip(), maxsplit=1)
        yield name, "".join(text)


def meaning_of(text: str) -> str:
    """The help's bracketed notes and lists of values, as sentences."""
    text = re.sub(r"\n +- ([\w-]+)(:?)", r"; `\1`\2", text).replace("values:;", "values:")
    text = re.sub(r"\[env: (\w+)=\]", r"[environment: `\1`]", text)
    text = re.sub(r"\[default: (\S+)\]", r"[default: `\1`]", text)
    parts = re.split(r"\n *\n|\s\[(?=[a-z\s]+:)|(?<=\S)\](?=\s|$)", text)
    sentences = (prose(part).rstrip(".") for part in parts if part.strip())
    return " ".join(f"{it[0].upper()}{it[1:]}." for it in sentences)


def help_blocks(text: str) -> Iterator[str]:
    about, usage, rest = re.split(r"^Usage: (.*)\n", text, maxsplit=1, flags=re.MULTILINE)
    yield f"`{usage}`"
    yield from (prose(part).rstrip(".") + "." for part in about.split("\n\n") if part.strip())
    rows, after = [], []
    for section in re.split(r"\n\n(?=\S)", rest):
        title, _, body = section.strip().partition("\n")
        if title == "Examples:":
            after += [title, "\n".join(f"- `{line.strip()}`" for line in body.splitlines())]
        elif title == "Commands:":
            names = (name for name, _ in entries(body) if name != "help")
            yield "Commands: " + ", ".join(f"[`{name}`](#{name})" for name in names) + "."
        elif title == "Environment:":
            variables = [[f"`{name}`", meaning_of(about)] for name, about in entries(body)]
            after.append(table(["environment variable", "meaning"], variables))
        elif title.endswith(":"):
            shown = (it for it in entries(body) if it[0] != "-h, --help")
            rows += [[f"`{name}`", meaning_of(about)] for name, about in shown]
        elif title:
            after.append(prose(section))
    if rows:
        yield table(["argument or flag", "meaning"], rows)
    yield from after


def commands_page(lamina: str) -> Iterator[str]:
    overview = output([lamina, "--help"])
    yield "# Commands and flags"
    yield from help_blocks(overview)
    for name, _ in entries(overview.split("Commands:\n")[1].split("\n\n")[0]):
        if name != "help":
            yield f"## {name}"
            yield from help_blocks(output([lamina, name, "--help"]))


def metrics_page() -> Iterator[str]:
    def rows(source: str) -> Iterator[list[str]]:
        for kind, name, about in re.findall(r'(Histogram)?[\w:]*\(\s*"(\w+)",\s*"(.*?)",', source):
            kind = kind.lower() or ("counter" if name.endswith("_total") else "gauge")
            yield [f"`{name}`", kind, about]

    heads = ["name", "type", "meaning"]
    of_overlay, of_controller = METRICS.read_text().split("impl Metrics {")
    yield "# Metrics"
    yield "## For each Overlay"
    yield "These have the labels `overlay_namespace` and `overlay`, and go away with the Overlay."
    yield table(heads, rows(of_overlay))
    yield "## For the whole controller"
    yield table(heads, rows(of_controller))


def main(lamina: str, directory: str) -> None:
    crds = output([lamina, "render", "-", "--format", "json"], output([lamina, "crd"]))
    pages = {
        crd["spec"]["names"]["singular"]: resource_page(crd) for crd in json.loads(crds)["items"]
    }
    pages |= {"commands": commands_page(lamina), "metrics": metrics_page()}
    Path(directory).mkdir(exist_ok=True)
    for name, blocks in pages.items():
        Path(directory, f"{name}.md").write_text("\n\n".join([NOTICE, *blocks]) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
