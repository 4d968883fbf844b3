#!/usr/bin/env bash
# Makes an environment with the peers and this checkout. Needs micromamba.
set -euo pipefail
prefix=${1:-.peers}
micromamba create -y -p "$(realpath -m "$prefix")" -c conda-forge python=3.11 'mmcv=2.2.0=*cpu*' pip
pip=("$prefix/bin/python" -m pip install)
"${pip[@]}" opencv-python-headless scipy pycocotools terminaltables six tqdm powerboxes spconv easydict pyquaternion \
  pandas pytest scikit-image tensorboardX -e '.[formats,train]'
"${pip[@]}" --no-deps mmdet==3.3.0 mmdet3d==1.4.0
