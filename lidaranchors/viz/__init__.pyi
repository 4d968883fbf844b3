from .bev import draw_bev as draw_bev
from .bev import save_bev as save_bev
from .compose import build_scene as build_scene
from .geometry import to_open3d as to_open3d
from .report import save_report as save_report
from .scene import Scene as Scene
from .snapshot import save_3d as save_3d
from .window import show as show
