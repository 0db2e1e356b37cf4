"""Prints what CI installs beside the package; with --floors, each at its lowest stated version."""

import sys
import tomllib
from pathlib import Path

pyproject = Path(__file__).parents[1] / "pyproject.toml"
project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
floors = "--floors" in sys.argv
extras = ["deep", "test", "test-adapters", *([] if floors else ["lint", "docs"])]
for group in (project["dependencies"], *map(project["optional-dependencies"].get, extras)):
    for requirement in group:
        print(requirement.replace(">=", "==") if floors else requirement)
