import ast
import graphlib
import re
import tomllib
from importlib.util import resolve_name

import numba

from tests.processes import ROOT, script

LAYERS = [
    {"aliases"},
    {"files", "frozen"},
    {"kernels"},
    {"config", "boxes"},
    {"anchors", "points"},
    {"datasets"},
    {"diagnosis"},
    {"tuning", "evaluation", "augment"},
    {"viz", "nn"},
    {"detector", "integrations"},
    {"public names"},
    {"precompile"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}


MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text())
    for path in (ROOT / "lidaranchors").rglob("*.py")
}


def imported_by(module):
    """Yield the full name of all that a module imports as it runs, in any form."""
    running = [own for own in MODULES[module].body if "if TYPE_CHECKING" not in ast.unparse(own)]
    for node in ast.walk(ast.Module(running, [])):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{base}.{alias.name}" for alias in node.names)


def test_imports_point_downwards():
    for module in MODULES:
        own = module.split(".")[1]
        for name in imported_by(module):
            package, layer = [*name.split("."), None][:2]
            if package == "lidaranchors" and layer not in (own, "__version__"):
                height = HEIGHT.get(layer, HEIGHT["public names"])
                assert height < HEIGHT[own], f"{module} imports {name}"


def test_no_imports_in_a_circle():
    needs = {
        module: {own for name in imported_by(module) for own in (name, name.rpartition(".")[0])}
        for module in MODULES
    }
    graphlib.TopologicalSorter(needs).prepare()


def test_one_module_knows_numbas_internals():
    private = re.compile(r"llvmlite|numba\.(core|cpython|np)\b|numba\.extending\.intrinsic")
    users = {module for module in MODULES if any(map(private.match, imported_by(module)))}
    assert users == {"lidaranchors.kernels.internals"}
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (bound,) = [re.fullmatch(r"numba>=.+,<0\.(\d+)", own)[1] for own in needs if "numba" in own]
    assert int(numba.__version__.split(".")[1]) < int(bound)


def test_importing_is_light():
    printed = script("""
        import sys
        import lidaranchors.cli.app
        print("numba" in sys.modules)
        from numba.core import event
        with event.install_recorder("numba:compile") as compiled:
            from lidaranchors import *
        heavy = {"torch", "open3d", "matplotlib", "numba.cuda", "pyarrow"}
        print(heavy & set(sys.modules), compiled.buffer)
    """)
    assert printed == "False\nset() []\n"
