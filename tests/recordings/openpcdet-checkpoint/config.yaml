CLASS_NAMES: [Car, Pedestrian, Cyclist]
DATA_CONFIG:
  POINT_CLOUD_RANGE: [0.0, -10.24, -3.0, 26.88, 10.24, 1.0]
  POINT_FEATURE_ENCODING:
    encoding_type: absolute_coordinates_encoding
    used_feature_list: [x, y, z, intensity]
    src_feature_list: [x, y, z, intensity]
  DATA_PROCESSOR:
  - {NAME: mask_points_and_boxes_outside_range, REMOVE_OUTSIDE_BOXES: true}
  - NAME: shuffle_points
    SHUFFLE_ENABLED: {train: true, test: false}
  - NAME: transform_points_to_voxels
    VOXEL_SIZE: [0.16, 0.16, 4.0]
    MAX_POINTS_PER_VOXEL: 32
    MAX_NUMBER_OF_VOXELS: {train: 16000, test: 40000}
MODEL:
  NAME: PointPillar
  VFE:
    NAME: PillarVFE
    WITH_DISTANCE: true
    USE_ABSLOTE_XYZ: true
    USE_NORM: true
    NUM_FILTERS: [8, 8]
  MAP_TO_BEV: {NAME: PointPillarScatter, NUM_BEV_FEATURES: 8}
  BACKBONE_2D:
    NAME: BaseBEVBackbone
    LAYER_NUMS: [1, 1, 1]
    LAYER_STRIDES: [2, 2, 2]
    NUM_FILTERS: [8, 8, 12]
    UPSAMPLE_STRIDES: [1, 2, 4]
    NUM_UPSAMPLE_FILTERS: [8, 8, 8]
  DENSE_HEAD:
    NAME: AnchorHeadSingle
    CLASS_AGNOSTIC: false
    USE_DIRECTION_CLASSIFIER: true
    DIR_OFFSET: 0.78539
    DIR_LIMIT_OFFSET: 0.0
    NUM_DIR_BINS: 2
    ANCHOR_GENERATOR_CONFIG:
    - class_name: Car
      anchor_sizes:
      - [3.9, 1.6, 1.56]
      anchor_rotations: [0, 1.57]
      anchor_bottom_heights: [-1.78]
      align_center: false
      feature_map_stride: 2
      matched_threshold: 0.6
      unmatched_threshold: 0.45
    - class_name: Pedestrian
      anchor_sizes:
      - [0.8, 0.6, 1.73]
      anchor_rotations: [0, 1.57]
      anchor_bottom_heights: [-0.6]
      align_center: false
      feature_map_stride: 2
      matched_threshold: 0.5
      unmatched_threshold: 0.35
    - class_name: Cyclist
      anchor_sizes:
      - [1.76, 0.6, 1.73]
      anchor_rotations: [0, 1.57]
      anchor_bottom_heights: [-0.6]
      align_center: false
      feature_map_stride: 2
      matched_threshold: 0.5
      unmatched_threshold: 0.35
    TARGET_ASSIGNER_CONFIG: {NAME: AxisAlignedTargetAssigner, POS_FRACTION: -1.0,
      SAMPLE_SIZE: 512, NORM_BY_NUM_EXAMPLES: false, MATCH_HEIGHT: false, BOX_CODER: ResidualCoder}
    LOSS_CONFIG:
      LOSS_WEIGHTS:
        cls_weight: 1.0
        loc_weight: 2.0
        dir_weight: 0.2
        code_weights: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
  POST_PROCESSING:
    RECALL_THRESH_LIST: [0.3, 0.5, 0.7]
    SCORE_THRESH: 0.1
    OUTPUT_RAW_SCORE: false
    EVAL_METRIC: kitti
    NMS_CONFIG: {MULTI_CLASSES_NMS: false, NMS_TYPE: nms_gpu, NMS_THRESH: 0.01, NMS_PRE_MAXSIZE: 4096,
      NMS_POST_MAXSIZE: 500}
