"""Every library that the source imports is declared, and pinned for CI."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from helpers import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def test_every_import_is_declared_and_pinned_within_its_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {canonicalize_name(r.name): r for r in map(Requirement, project["dependencies"])}
    sources = (
        p for f in ("tokenmill", "pipelines", "transforms") for p in (ROOT / f).rglob("*.py")
    )
    imported = set()
    for node in (node for path in sources for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [node.module] if isinstance(node, ast.ImportFrom) else [n.name for n in node.names]
            )
            imported |= {name.partition(".")[0] for name in names}
    providers = packages_distributions()
    for name in imported - sys.stdlib_module_names - {"tokenmill", "compression"}:
        assert declared.keys() & set(map(canonicalize_name, providers[name])), name

    pins = list(map(Requirement, (ROOT / "constraints.txt").read_text().splitlines()))
    pinned = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in pins}
    for name, requirement in declared.items():
        assert pinned[name] in requirement.specifier, name
