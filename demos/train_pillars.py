"""Trains a small pillar detector on simulated scenes, and scores it on unseen ones.

python demos/train_pillars.py [--steps N] [--fleet yard] [--fit] [--seed N] [--output DIR]
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from pillars import CONFIG, FEATURES, FLEETS, pillars, scene
from torch import nn

import lidaranchors as la
from lidaranchors import viz
from lidaranchors.nn import AnchorHead, Collate, HeadOutput

BATCH, UNSEEN = 4, range(10**7, 10**7 + 100)


def block(inputs: int, outputs: int) -> nn.Sequential:
    """Halve the map, then look around."""
    layers = []
    for width, stride in ((inputs, 2), (outputs, 1), (outputs, 1)):
        convolution = nn.Conv2d(width, outputs, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class Detector(nn.Module):
    def __init__(self, config: la.Config) -> None:
        super().__init__()
        self.fine, self.coarse = block(FEATURES, 32), block(32, 64)
        self.up = nn.Sequential(nn.ConvTranspose2d(64, 32, 2, 2), nn.BatchNorm2d(32), nn.ReLU())
        self.head = AnchorHead(config, in_channels=64)

    def forward(self, image: torch.Tensor) -> HeadOutput:
        fine = self.fine(image.contiguous(memory_format=torch.channels_last))
        return self.head(torch.cat([fine, self.up(self.coarse(fine))], dim=1))


class Scenes(torch.utils.data.Dataset):
    def __init__(self, seeds: range, fleet: str) -> None:
        self.seeds, self.fleet = seeds, fleet

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        frame = scene(self.seeds[index], self.fleet)
        return pillars(frame.points()), frame.boxes, frame.names


def train(model: Detector, scenes: Scenes) -> None:
    loader = torch.utils.data.DataLoader(
        scenes, BATCH, num_workers=1, collate_fn=Collate(model.head.grid)
    )
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=len(loader))
    for step, (images, targets) in enumerate(loader, 1):
        losses = model.head.loss(model(images), targets)
        optimiser.zero_grad()
        losses["total"].backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}:", *(f"{k} {v.item():.3f}" for k, v in losses.items()), flush=True)


@torch.no_grad()
def detect(model: Detector, frame: la.Frame) -> la.Detections:
    return model.head.detect(model.eval()(torch.from_numpy(pillars(frame.points()))[None]))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--fleet", choices=FLEETS, default="street")
    parser.add_argument("--fit", action="store_true", help="fit the anchors to the fleet first")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("lidaranchors-demo"))
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_num_threads(max(torch.get_num_threads() - 1, 1))  # one core simulates scenes

    seeds, config = range(100_000 * options.seed, UNSEEN.start)[: BATCH * options.steps], CONFIG
    if options.fit:
        config = la.fit_anchors([scene(seed, options.fleet) for seed in seeds[:100]], CONFIG).config
    model = Detector(config)
    train(model, Scenes(seeds, options.fleet))

    frames = [scene(seed, options.fleet) for seed in UNSEEN]
    found = la.Dataset.from_detections({f.id: detect(model, f) for f in frames}, config.class_names)
    result = la.evaluate(frames, found, iou_thresholds=0.5)
    for name, figures in result.metrics["classes"].items():
        print(f"{name}: BEV AP {figures['ap_bev']:.1f}, 3D AP {figures['ap_3d']:.1f} at IoU 0.5")

    sure = found.filter(found.scores > 0.3)
    matches = la.evaluate(frames, sure, iou_thresholds=0.5).frame(frames[0].id)
    viz.save_bev(
        viz.build_scene(frames[0], None, sure[0], matches=matches), options.output / "pillars.png"
    )
    torch.save(model.state_dict(), options.output / "pillars.pt")
    (options.output / "pillars.yaml").write_text(la.export_config(config))
    (options.output / "pillars.json").write_text(json.dumps(result.to_dict()))
    print(f"The weights, config, figures and a picture are in {options.output}")


if __name__ == "__main__":
    main()
