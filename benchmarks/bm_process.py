"""Runs in the peers' own environment. Prints the squared error and the seconds of bm3d or bm4d, told the noise."""

import json
import sys
import time

import bm3d
import bm4d
import numpy as np

FEWEST_PLANES = 8  # bm4d's cubes need some depth

stored = np.load(sys.argv[1])
data, truth = stored["data"], stored["truth"]
deviation, planes = np.std(data - truth), data.reshape(-1, *data.shape[-2:])
start = time.perf_counter()
if len(planes) >= FEWEST_PLANES:
    name, estimate = "bm4d", bm4d.bm4d(data, deviation)
else:
    name, estimate = "bm3d", np.reshape([bm3d.bm3d(plane, deviation) for plane in planes], data.shape)
print(json.dumps({name: (float(np.mean((estimate - truth) ** 2)), time.perf_counter() - start)}))
