"""Draws one still life of the generated dataset: a vessel, a fruit, and a thing on the wall."""

import random

from PIL import Image, ImageDraw

SIDE = 320  # drawn at twice the saved size, which smooths the edges
FLOOR = 262
WHITE = (250, 248, 240)

COLOURS = {
    "red": (204, 48, 52),
    "blue": (44, 98, 208),
    "green": (36, 142, 84),
    "purple": (140, 72, 170),
    "black": (44, 44, 52),
}
SURFACES = {"table": (164, 112, 70), "shelf": (156, 164, 174)}
HANGINGS = ("clock", "window", "painting", "lamp")
PATTERNS = ("plain", "striped", "dotted")
# Half the width at each height above the surface.
OUTLINES = {
    "mug": ((0, 42), (8, 50), (108, 50)),
    "vase": ((0, 28), (30, 50), (62, 58), (100, 48), (134, 24), (152, 22), (170, 36)),
    "bottle": ((0, 34), (116, 34), (146, 13), (204, 12)),
    "bowl": ((0, 34), (14, 54), (38, 70), (72, 78)),
}
# Colour, half the width, half the height.
COMPANIONS = {
    "a lemon": ((246, 218, 48), 25, 17),
    "an orange": ((244, 140, 24), 23, 23),
    "a lime": ((150, 204, 48), 19, 16),
    "a plum": ((104, 28, 84), 17, 19),
}


def draw(
    chance: random.Random,
    thing: str,
    colour: str,
    pattern: str,
    companion: str,
    side: str,
    surface: str,
    hanging: str,
) -> Image.Image:
    wall = tuple(chance.randint(214, 236) for _ in "rgb")
    picture = Image.new("RGB", (SIDE, SIDE), wall)
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, FLOOR - 26, SIDE, SIDE), SURFACES[surface])
    _hang(pen, hanging, chance.choice((52, SIDE - 52)) + chance.randint(-8, 8))

    centre = SIDE // 2 + chance.randint(-12, 12)
    picture.paste(_glaze(COLOURS[colour], pattern), mask=_silhouette(thing, centre))

    fill, across, up = COMPANIONS[companion]
    x = SIDE // 2 + chance.randint(104, 124) * (-1 if side == "left" else 1)
    bottom = FLOOR + chance.randint(10, 28)
    pen.ellipse((x - across, bottom - 2 * up, x + across, bottom), fill)
    pen.line((x, bottom - 2 * up + 3, x + 5, bottom - 2 * up - 7), (70, 84, 40), 4)
    return picture.reduce(2)


def _hang(pen: ImageDraw.ImageDraw, hanging: str, x: int) -> None:
    frame, wood = (x - 32, 24, x + 32, 88), (104, 72, 44)
    if hanging == "clock":
        pen.ellipse(frame, WHITE, wood, 6)
        pen.line((x, 36, x, 56, x + 14, 62), wood, 4)
    elif hanging == "window":
        pen.rectangle(frame, (150, 208, 246), WHITE, 5)
        pen.line((x, 24, x, 88, x, 56, x - 32, 56, x + 32, 56), WHITE, 4)
    elif hanging == "painting":
        pen.rectangle(frame, (246, 168, 170), wood, 5)
        pen.polygon((x - 27, 83, x - 6, 46, x + 6, 66, x + 14, 56, x + 27, 83), (96, 110, 150))
    else:
        pen.line((x, 0, x, 44), wood, 4)
        pen.ellipse((x - 11, 62, x + 11, 84), (255, 240, 150))
        pen.pieslice((x - 32, 40, x + 32, 104), 180, 360, (40, 160, 170))


def _silhouette(thing: str, centre: int) -> Image.Image:
    mask = Image.new("L", (SIDE, SIDE))
    pen = ImageDraw.Draw(mask)
    left = [(centre - half, FLOOR - height) for height, half in OUTLINES[thing]]
    right = [(centre + half, FLOOR - height) for height, half in reversed(OUTLINES[thing])]
    pen.polygon(left + right, 255)
    if thing == "mug":
        pen.ellipse((centre + 24, FLOOR - 90, centre + 86, FLOOR - 24), outline=255, width=11)
    return mask


def _glaze(colour: tuple[int, int, int], pattern: str) -> Image.Image:
    glaze = Image.new("RGB", (SIDE, SIDE), colour)
    pen = ImageDraw.Draw(glaze)
    for row, y in enumerate(range(0, SIDE, 24)):
        if pattern == "striped":
            pen.rectangle((0, y, SIDE, y + 7), WHITE)
        elif pattern == "dotted":
            for x in range(12 * (row % 2), SIDE, 24):
                pen.ellipse((x, y, x + 10, y + 10), WHITE)
    return glaze
