"""Has cjpeg and Pillow make a JPEG of each form, and Pillow decode it. Run it here."""

import io
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

y, x = np.mgrid[:27, :37]
planes = [128 + 127 * np.sin(x / 3 + y / 5), 9 * y, 255 * ((x // 5 + y // 3) % 2)]
noisy = np.dstack(planes) + np.random.default_rng(1).normal(0, 9, (27, 37, 3))
source = Image.fromarray(noisy.clip(0, 255).astype("uint8"))
BIT_BY_BIT = "0:0-0,0,1; 1 2:0-0,0,0; 0:1-9,0,2; 0:10-63,0,2; 1:1-63,0,0; 2:1-63,0,0;"
BIT_BY_BIT += "0:1-63,2,1; 0:1-63,1,0; 0:0-0,1,0;"


def saved(picture, form, **options):
    picture.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def cjpeg(options, scans=None, picture=source):
    with tempfile.NamedTemporaryFile("w", buffering=1) as script:
        print(scans, file=script)
        command = ["cjpeg", *options.split(), *(["-scans", script.name] if scans else [])]
        return subprocess.check_output(command, input=saved(picture, "PPM"))


def without_huffman_tables(file):
    while (at := file.find(b"\xff\xc4")) > 0:
        file = file[:at] + file[at + 2 + int.from_bytes(file[at + 2 : at + 4], "big") :]
    return file


inks = saved(source.convert("CMYK"), "JPEG")
samplings = ("1x1", "2x1", "1x2", "2x2", "4x1", "2x2,2x1,1x2", "1x1,2x2,1x1")
files = {"sampled_" + it.replace(",", "_"): cjpeg(f"-sample {it}") for it in samplings}
files |= {
    "narrow": cjpeg("-sample 2x2", picture=source.crop((0, 0, 3, 19))),
    "fine": cjpeg("-quality 100 -optimize"),
    "wide_quantisers": cjpeg("-quality 3"),
    "restarts": cjpeg("-restart 1B -sample 1x1"),
    "rgb": cjpeg("-rgb"),
    "grey": cjpeg("-grayscale -sample 2x2"),
    "scan_for_each": cjpeg("", "0; 1; 2;"),
    "progressive": cjpeg("-progressive -restart 2B"),
    "bit_by_bit": cjpeg("-quality 95", BIT_BY_BIT),
    "video_frame": without_huffman_tables(cjpeg("-quality 98")),
    "cmyk": inks,
    "ycck": re.sub(rb"(Adobe.{6})\0", lambda found: found[1] + b"\2", inks, flags=re.S),
}
for name, file in files.items():
    Path(f"{name}.jpg").write_bytes(file)
    Image.open(f"{name}.jpg").convert("RGB").save(f"{name}.png")
