"""Put the README's picture together from the figures of `make repro`."""

import sys
from pathlib import Path

from PIL import Image

ROWS = [["sequences_table1_1", "sequences_table3_1"], ["curves_table3", "figure2"]]
WIDTH, GAP = 1600, 40


def row(pictures: list[Image.Image]) -> Image.Image:
    """Side by side at one height, filling the width."""
    height = round((WIDTH - GAP) / sum(picture.width / picture.height for picture in pictures))
    strip, left = Image.new("RGB", (WIDTH, height + GAP // 2), "white"), 0
    for picture in pictures:
        scaled = picture.resize((round(picture.width * height / picture.height), height))
        strip.paste(scaled, (left, 0))
        left += scaled.width + GAP
    return strip


def main(figures: Path) -> None:
    rows = [row([Image.open(figures / f"{name}.png") for name in names]) for names in ROWS]
    sheet, top = Image.new("RGB", (WIDTH, sum(strip.height for strip in rows))), 0
    for strip in rows:
        sheet.paste(strip, (0, top))
        top += strip.height
    sheet.save(Path(__file__).parent / "images" / "first-run.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "reports/quick/figures"))
