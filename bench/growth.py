#!/usr/bin/env python3
"""Measure how the commands' cost grows with many objects, patches and mistakes.

    bench/growth.py LAMINA

LAMINA is a release build. Exits 1 if ten times the input costs more than 20 times the CPU, or over
256 MiB. With LAMINA_BENCH_SMOKE=1 the inputs are tiny, and no cost is judged.
"""

import base64
import json
import random
import re
import sys
from collections.abc import Callable, Iterable

from limits import COMMITTED, SMOKE, Files, measure

Json = dict[str, object]
# Linear growth gives 10, and a little more once the input outgrows the caches. Quadratic gives 100.
GROWTH, MEBIBYTES, REPEATS = 20, 256, 3
FAILED = r'"error"|error[:\[]|does not render'
CONTAINER = "/spec/template/spec/containers/0"


def documents(objects: Iterable[Json]) -> str:
    """Return the objects as one file."""
    return "\n---\n".join(map(json.dumps, objects))


def app(number: int, value: str = "v") -> Json:
    """Return a Deployment with one variable."""
    env = [{"name": f"E{value}", "value": value}]
    pod = {"containers": [{"name": "c", "image": f"example.com/app{number}:1", "env": env}]}
    metadata = {"name": f"app{number}", "labels": {"app": f"app{number}"}}
    spec = {"template": {"spec": pod}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def secrets(count: int) -> str:
    """Return Secrets that each hold 4 KiB in lines."""

    def secret(number: int) -> Json:
        data = {"k": base64.encodebytes(random.randbytes(3072)).decode()}
        metadata = {"name": f"s{number}"}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}

    return documents(map(secret, range(count)))


def tree(base: str, **fields: object) -> Files:
    """Return a kustomization of one file."""
    return {"a.yaml": base, "kustomization.yaml": json.dumps({"resources": ["a.yaml"], **fields})}


def apps(count: int) -> str:
    """Return so many Deployments."""
    return documents(map(app, range(count)))


def targeted(target: Callable[[int], Json]) -> Callable[[int], Files]:
    """Return a maker of apps that each have a patch, which finds them by this target."""

    def make(count: int) -> Files:
        patches = [{"patch": "spec: {replicas: 2}", "target": target(n)} for n in range(count)]
        return tree(apps(count), patches=patches)

    return make


def on_one_object(patch: Callable[[int], object]) -> Callable[[int], Files]:
    """Return a maker of many patches on one app."""

    def make(count: int) -> Files:
        target = {"name": "app0"}
        patches = [{"patch": json.dumps(patch(n)), "target": target} for n in range(count)]
        return tree(apps(1), patches=patches)

    return make


def variable(number: int) -> Json:
    """Return a patch that adds a variable to the first app's container."""
    return app(0, f"v{number}")


def on_first(number: int) -> Json:
    """Return a patch that adds an annotation, and names the first app."""
    metadata = {"name": "app0", "annotations": {f"k{number}": "v"}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}


def operations(number: int) -> list[Json]:
    """Return a JSON patch that adds an annotation, tests it and moves it."""
    path = f"/metadata/annotations/k{number}"
    return [
        {"op": "add", "path": path, "value": "v"},
        {"op": "test", "path": path, "value": "v"},
        {"op": "move", "from": path, "path": f"{path}-moved"},
    ]


def appended(number: int) -> list[Json]:
    """Return a JSON patch that adds a variable to the first container, by its position."""
    value = {"name": f"E{number}", "value": "v"}
    return [{"op": "add", "path": f"{CONTAINER}/env/-", "value": value}]


def indexed(count: int) -> Files:
    """Return a long list of variables, and a JSON patch for each by its position."""
    env = [{"name": f"E{n}", "value": "v"} for n in range(count)]
    base = json.dumps(app(0)).replace('[{"name": "Ev", "value": "v"}]', json.dumps(env))
    make = on_one_object(
        lambda n: [{"op": "replace", "path": f"{CONTAINER}/env/{n}/value", "value": "w"}]
    )
    return make(count) | {"a.yaml": base}


def since_edit(make: Callable[[int], Files]) -> Callable[[int], Files]:
    """Return a maker of the same trees, in which the base has been edited since a commit."""

    def edited(count: int) -> Files:
        files = make(count)
        committed = {COMMITTED + name: text for name, text in files.items()}
        return committed | files | {"a.yaml": files["a.yaml"].replace('"v"', '"edited"')}

    return edited


def image(number: int) -> Json:
    """Return an entry of `images` for one app."""
    return {"name": f"example.com/app{number}", "newTag": "2"}


def components(fields: Callable[[int], Json]) -> Callable[[int], Files]:
    """Return a maker of apps, and of as many components with these fields."""

    def make(count: int) -> Files:
        each = ({"kind": "Component", **fields(n)} for n in range(count))
        files = {f"c{n}/kustomization.yaml": json.dumps(it) for n, it in enumerate(each)}
        return files | tree(apps(count), components=[f"c{n}" for n in range(count)])

    return make


def inline(patch: Json) -> Json:
    """Return the fields of a kustomization with one patch."""
    return {"patches": [{"patch": json.dumps(patch)}]}


def missing(count: int) -> Files:
    """Return a kustomization that misspells the name of every file."""
    files = {f"app-{n}.yaml": json.dumps(app(n)) for n in range(count)}
    return files | tree("", resources=[f"app-{n}.yml" for n in range(count)])


def unset(count: int) -> Files:
    """Return an Overlay that misspells the name of every variable."""
    base = documents(app(n, f"${{VARIABLF_{n}}}") for n in range(count))
    values = {f"VARIABLE_{n}": "v" for n in range(count)}
    spec = {"bases": [{"inline": base}], "substitute": {"values": values}}
    head = {"apiVersion": "lamina.dev/v1alpha1", "kind": "Overlay", "metadata": {"name": "o"}}
    return {"o.yaml": json.dumps({**head, "spec": spec})}


UNUSED = [{"name": "unused", "newTag": "1"}]
ROWS: list[tuple[str, int, str, Callable[[int], Files]]] = [
    ("Secrets, with a warning", 50, "build .", lambda n: tree(secrets(n), images=UNUSED)),
    ("Secrets that change", 30, "diff a b", lambda n: {"a": secrets(n), "b": secrets(n)}),
    ("missing files", 200, "build .", missing),
    ("unset variables", 300, "build o.yaml", unset),
    ("JSON patches on one map", 1000, "build .", on_one_object(operations)),
    ("patches on one map", 1000, "build .", on_one_object(on_first)),
    ("patches on one list", 500, "build .", on_one_object(variable)),
    ("patches by label", 500, "build .", targeted(lambda n: {"labelSelector": f"app=app{n}"})),
    ("patches by pattern", 500, "build .", targeted(lambda n: {"name": f"(my-)?app{n}(-v2)?"})),
    ("images", 500, "build .", lambda n: tree(apps(n), images=list(map(image, range(n))))),
    ("components with images", 500, "build .", components(lambda n: {"images": [image(n)]})),
    ("components with patches", 500, "build .", components(lambda n: inline(app(n, "w")))),
    ("components on one map", 500, "build .", components(lambda n: inline(on_first(n)))),
    ("components on one list", 500, "build .", components(lambda n: inline(variable(n)))),
]
# These commands also note what each patch finds and does.
ROWS += [
    row
    for name, tenth, make, field in [
        ("patches on one map", 1000, on_one_object(on_first), "metadata.annotations.k0"),
        ("patches on one list", 500, on_one_object(variable), f"{CONTAINER}/env/[name=Ev]"),
        ("JSON patches on one map", 1000, on_one_object(operations), "metadata.name"),
        ("JSON patches on one list", 500, on_one_object(appended), f"{CONTAINER}/env/0"),
        ("JSON patches by position", 500, indexed, f"{CONTAINER}/env/0/value"),
    ]
    for row in [
        (name, tenth, "explain . deploy/app0", make),
        (f"{name}, one field", tenth, f"explain . deploy/app0 {field}", make),
        (name, tenth, "check --since HEAD .", since_edit(make)),
    ]
]


def main(lamina: str) -> int:
    """Print the table; return the exit status."""
    print("| input | command | CPU | times that of a tenth | peak memory |")
    print("| --- | --- | --- | --- | --- |")
    met = True
    for name, tenth, command, make in ROWS:
        sizes = (1, 10) if SMOKE else (tenth, tenth * 10)
        (_, small, _), (stderr, seconds, peak) = (
            measure(lamina, make(n), command, REPEATS) for n in sizes
        )
        # A refusal is quick, and would prove nothing.
        is_whole = name.startswith(("missing", "unset")) or not re.search(FAILED, stderr)
        is_met = is_whole and (SMOKE or (seconds <= GROWTH * small and peak <= MEBIBYTES))
        met &= is_met
        cost = f"{seconds:.3f} s | {seconds / small:.1f}{'' if is_met else ': MISSED'}"
        print(f"| {sizes[1]:,} {name} | {command.split()[0]} | {cost} | {peak:.0f} MiB |")
    return 0 if met else 1


if __name__ == "__main__":
    match sys.argv[1:]:
        case [program]:
            sys.exit(main(program))
        case _:
            sys.exit(__doc__)
