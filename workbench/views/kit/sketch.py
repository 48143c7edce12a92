"""A picture as a list of shapes, and that list as SVG or PNG."""

from base64 import b64encode
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO
from itertools import groupby
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

INK = "black"
MUTED = "#6b7280"
CHARACTER_WIDTH = 0.6
"""As a share of the font's size."""
_MOST_VECTOR_CELLS = 20_000
# Pillow's own font has little beyond ASCII.
_TO_ASCII = str.maketrans(
    {"×": "x", "–": "-", "−": "-", "…": "...", "→": "->", "·": "-", "µ": "u", "÷": "/"}
)


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str | None = None
    stroke: str | None = None


class Line(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    stroke: str = INK


class Label(NamedTuple):
    x: float
    y: float
    """Of the text's middle."""
    text: str
    size: int = 11
    fill: str = INK
    anchor: Literal["start", "middle", "end"] = "start"
    upright: bool = False
    """Whether it reads from bottom to top."""


class CellArea(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    pixels: NDArray[np.uint8]
    """Rows × columns × RGB, stretched over the box."""


Shape = Box | Line | Label | CellArea


@dataclass
class Sketch:
    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)

    def place(self, other: "Sketch", x: float, y: float) -> None:
        self.shapes += [shape._replace(x=shape.x + x, y=shape.y + y) for shape in other.shapes]
        self.width = max(self.width, x + other.width)
        self.height = max(self.height, y + other.height)


def svg_of(sketch: Sketch) -> str:
    root = Element("svg", xmlns="http://www.w3.org/2000/svg")
    width, height = round(sketch.width), round(sketch.height)
    root.attrib |= {"width": str(width), "height": str(height), "font-family": "sans-serif"}
    root.set("viewBox", f"0 0 {width} {height}")

    def add(tag: str, **values: Any) -> Element:
        texts = {
            name.replace("_", "-"): f"{value:.6g}" if isinstance(value, float) else str(value)
            for name, value in values.items()
        }
        return SubElement(root, tag, texts)

    def add_box(x: float, y: float, w: float, h: float, fill: Any, stroke: Any = None) -> None:
        paint = {"fill": fill or "none", "stroke": stroke or "none"}
        add("rect", x=x, y=y, width=w, height=h, shape_rendering="crispEdges", **paint)

    add_box(0, 0, width, height, "white")
    for shape in sketch.shapes:
        match shape:
            case Box():
                add_box(*shape)
            case Line(x, y, w, h, stroke):
                add("line", x1=x, y1=y, x2=x + w, y2=y + h, stroke=stroke)
            case Label(x, y, text, size, fill, anchor, upright):
                label = add("text", x=x, y=y, dy=".35em", font_size=size, fill=fill)
                label.set("text-anchor", anchor)
                label.text = "".join(filter(str.isprintable, text))
                if upright:
                    label.set("transform", f"rotate(-90 {x} {y})")
            case CellArea(x, y, w, h, pixels) if pixels[..., 0].size <= _MOST_VECTOR_CELLS:
                cell_width, cell_height = w / pixels.shape[1], h / pixels.shape[0]
                for index, row in enumerate(pixels.tolist()):
                    left = x
                    for colour, run in groupby(row):
                        length = len(list(run)) * cell_width
                        top = y + index * cell_height
                        add_box(left, top, length, cell_height, "#" + bytes(colour).hex())
                        left += length
            case CellArea(x, y, w, h, pixels):
                href = "data:image/png;base64," + b64encode(_png(Image.fromarray(pixels))).decode()
                image = add("image", x=x, y=y, width=w, height=h, href=href)
                image.attrib |= {"preserveAspectRatio": "none", "image-rendering": "pixelated"}
    return tostring(root, encoding="unicode")


def png_of(sketch: Sketch) -> bytes:
    image = Image.new("RGB", (round(sketch.width), round(sketch.height)), "white")
    pen = ImageDraw.Draw(image)
    for shape in sketch.shapes:
        if isinstance(shape, Label):
            mask = _lettering(shape.text, shape.size, shape.upright)
            share = {"start": 0, "middle": 0.5, "end": 1}[shape.anchor]
            corner = round(shape.x - share * mask.width), round(shape.y - mask.height / 2)
            pen.bitmap(corner, mask, shape.fill)
            continue
        left, top = round(shape.x), round(shape.y)
        right, bottom = round(shape.x + shape.width), round(shape.y + shape.height)
        if isinstance(shape, Box):
            pen.rectangle((left, top, right, bottom), shape.fill, shape.stroke)
        elif isinstance(shape, Line):
            pen.line((left, top, right, bottom), shape.stroke)
        else:
            size = max(1, right - left), max(1, bottom - top)
            stretched = Image.fromarray(shape.pixels).resize(size, Image.Resampling.NEAREST)
            image.paste(stretched, (left, top))
    return _png(_with_few_colours(image))


def _with_few_colours(image: Image.Image) -> Image.Image:
    """Much smaller as a file. Only the shades at the edges of letters change."""
    commonest = sorted(image.getcolors(image.width * image.height) or [], reverse=True)[:128]
    colours = np.array([colour for _, colour in commonest], np.uint8)
    colours[colours.min(axis=1) >= 248] = 255  # or Pillow may take one of these for the paper
    palette = Image.new("P", (1, 1))
    palette.putpalette(colours.tobytes())
    return image.quantize(palette=palette, dither=Image.Dither.NONE)


def _png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "png")
    return buffer.getvalue()


@lru_cache(8192)
def _lettering(text: str, size: int, upright: bool) -> Image.Image:
    font, text = _font(size), " ".join(text.translate(_TO_ASCII).split())
    mask = Image.new("L", (round(font.getlength(text)) + 1, size + 4))
    ImageDraw.Draw(mask).text((0, mask.height / 2), text, 255, font, anchor="lm")
    return mask.rotate(90, expand=True) if upright else mask


@lru_cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def number_text(number: Any) -> str:
    """Whole numbers in full; others to three digits. As `numberText` in the front end."""
    if isinstance(number, int | np.integer) or (abs(number) < 1e6 and number == int(number)):
        return str(int(number))
    text = f"{number:.0f}" if 100 <= abs(number) < 1e6 else f"{number:.3g}"
    return text.replace("e+", "e").replace("e0", "e").replace("e-0", "e-")
