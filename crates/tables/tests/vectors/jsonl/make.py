"""Writes the files in this folder with pandas 3.1 and Python's json module."""

import json
import math
import os
from pathlib import Path

import pandas as pd

os.chdir(Path(__file__).parent)

rows = [
    {"id": 2**53 + 1, "x": 0.5, "ok": True, "name": 'é/😀"\n', "v": [1, 2], "at": {"lat": 1.5}},
    {"id": -2, "x": math.nan, "ok": False, "name": math.nan, "v": [3, 4], "at": {"lat": -math.inf}},
]
pd.DataFrame(rows).to_json("pandas.jsonl", orient="records", lines=True)
Path("python.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
