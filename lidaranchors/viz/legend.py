"""The legend of a 3D view, as an image: Open3D's plain window cannot draw text."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from .scene import BACKGROUND, TEXT, Scene

_LINE, _MARGIN, _SWATCH = 21, 10, 28
_MOST_ENTRIES = 24


def legend_image(scene: Scene, notes: Sequence[str] = ()) -> Image.Image:
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 14)
    entries = scene.legend()
    rows: list[tuple[str, str | None]] = [(scene.title, None), *entries[:_MOST_ENTRIES]]
    if len(entries) > _MOST_ENTRIES:
        rows.append((f"and {len(entries) - _MOST_ENTRIES} more", None))
    rows = [(" ".join(text.split())[:70], colour) for text, colour in rows]
    rows += [(note, None) for note in notes]

    width = max(font.getlength(text) + _SWATCH * bool(colour) for text, colour in rows)
    image = Image.new(
        "RGB", (int(width) + 2 * _MARGIN, len(rows) * _LINE + 2 * _MARGIN), BACKGROUND
    )
    draw = ImageDraw.Draw(image)
    for row, (text, colour) in enumerate(rows):
        top = _MARGIN + row * _LINE
        if colour:
            draw.rectangle((_MARGIN, top + 7, _MARGIN + _SWATCH - 8, top + 10), colour)
        draw.text((_MARGIN + _SWATCH * bool(colour), top), text, TEXT, font)
    return image
