import ast

from tests.processes import ROOT, script

LAYERS = [
    {"aliases"},
    {"files", "frozen"},
    {"kernels"},
    {"config", "boxes"},
    {"anchors"},
    {"datasets"},
    {"tuning", "evaluation"},
    {"viz", "nn", "precompile"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}


def test_imports_point_downwards():
    for path in (ROOT / "lidaranchors").rglob("*.py"):
        parts = path.relative_to(ROOT / "lidaranchors").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and node.module:
                target = node.module.partition(".")[0]
                assert HEIGHT[target] < HEIGHT[parts[0]], f"{path} imports {target}"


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
