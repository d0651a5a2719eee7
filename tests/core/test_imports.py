import ast
import re
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib import metadata

import grimp

# A profile names these classes, so they are imported by name.
BY_NAME = {"dask-jobqueue"}


def test_no_module_imports_itself_by_any_route():
    """Imports within functions and for type checkers count too."""
    graph = grimp.build_graph("tmrca_dask", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_the_declared_dependencies_are_those_that_are_imported(pytestconfig):
    def normal(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    required = set(map(normal, project["dependencies"]))
    extras = project["optional-dependencies"]
    optional = {normal(line) for extra in extras.keys() - {"dev"} for line in extras[extra]}
    modules = set()
    for path in (pytestconfig.rootpath / "tmrca_dask").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    libraries = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"tmrca_dask"}
    providers = metadata.packages_distributions()
    imported = {normal(providers.get(library, [library])[0]) for library in libraries}
    assert imported - required - optional == set()
    assert required - imported - BY_NAME == set()
