from .anchors.export import export_config as export_config
from .anchors.grid import AnchorGrid as AnchorGrid
from .anchors.results import Detections as Detections
from .anchors.results import Targets as Targets
from .boxes.coding import decode as decode
from .boxes.coding import encode as encode
from .boxes.coding import encode_direction as encode_direction
from .boxes.convert import convert_boxes as convert_boxes
from .boxes.convert import corners as corners
from .boxes.iou import iou_3d as iou_3d
from .boxes.iou import iou_bev as iou_bev
from .boxes.nms import nms as nms
from .boxes.nms import soft_nms as soft_nms
from .boxes.points import count_points as count_points
from .boxes.points import points_in_boxes as points_in_boxes
from .config.load import load_config as load_config
from .config.schema import Config as Config
from .datasets.dataset import Dataset as Dataset
from .datasets.dataset import Frame as Frame
from .datasets.read import read_dataset as read_dataset
from .datasets.simulator import simulate_scene as simulate_scene
from .datasets.sweeps import read_points as read_points
from .datasets.write import write_dataset as write_dataset
from .kernels.threads import get_num_threads as get_num_threads
from .kernels.threads import set_num_threads as set_num_threads

__version__: str
