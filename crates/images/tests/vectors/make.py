"""Has Pillow and torchvision make these pictures, and what each should become. Run it here."""

import numpy as np
from PIL import Image
from torchvision.transforms import v2

rng = np.random.default_rng(1)
y, x = np.mgrid[:101, :75]
planes = [128 + 100 * np.sin(x / 5 + y / 9), 2.5 * y, 255 * ((x // 9 + y // 7) % 2), 3 * x + 20]
source = Image.fromarray(
    (np.dstack(planes) + rng.normal(0, 1, (101, 75, 4))).clip(0, 255).astype("uint8")
)
exif = Image.Exif()
exif[0x112] = 6

for name, mode, options in [
    ("colour.jpg", "RGB", {"exif": exif}),
    ("progressive.jpg", "RGB", {"progressive": True, "subsampling": 0}),
    ("grey.jpg", "L", {}),
    ("cmyk.jpg", "CMYK", {}),
    ("alpha.png", "RGBA", {}),
    ("grey_alpha.png", "LA", {}),
    ("palette.png", "P", {}),
    ("bits.png", "1", {}),
    ("lossy.webp", "RGB", {}),
    ("alpha.webp", "RGBA", {"lossless": True}),
]:
    (source if "A" in mode else source.convert("RGB")).convert(mode).save(name, **options)
    picture = Image.open(name).convert("RGB")
    sheet = Image.new("RGB", (24, 20 * 3))
    sheet.paste(picture.resize((24, 20), Image.BILINEAR), (0, 0))
    sheet.paste(v2.CenterCrop((20, 24))(v2.Resize(24)(picture)), (0, 20))
    sheet.paste(v2.CenterCrop((20, 24))(v2.Resize(31)(picture)), (0, 40))
    sheet.save(f"{name}.resized.png")
