"""Write a Git checkout of many trees that share bases, with a change to every base."""

import os
import subprocess
from pathlib import Path

from gen_tree import generate, write

APPS = 10
TREE = """\
resources: [../../base/{app}]
namespace: team-{number}
namePrefix: team-{number}-
patches:
  - path: patch.yaml
  - target: {{kind: Deployment}}
    patch: |
      - {{op: add, path: /spec/template/spec/containers/0/args, value: [--team={number}]}}
"""


def commit(out: Path) -> None:
    """Make `out` a Git repository, with all its files in one commit."""
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for command in ("init --quiet", "add .", "commit --quiet --message=trees"):
        subprocess.run([*git, *command.split()], cwd=out, env=alone, check=True)


def generate_branch(out: Path, trees: int) -> None:
    """Commit the trees under `out`, and then edit each base's pods, so that all trees differ."""
    patches = generate(out, APPS) / "patches"
    for number in range(trees):
        app, tree = f"app-{number % APPS:04d}", out / "trees" / str(number)
        write(tree / "kustomization.yaml", TREE.format(app=app, number=number))
        write(tree / "patch.yaml", (patches / f"{app}.yaml").read_text())
    commit(out)
    for file in out.glob("base/*/deployment.yaml"):
        file.write_text(file.read_text().replace('port: "9090"', 'port: "9091"'))
