"""The default method beside other packages."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import napari_qtrpca as q
from measure import header, instruments, row, scene, timed

SIDE = 64  # bm4d needs minutes for more
NAMES = "bm4d", "hyde", "scikit-image", "tensorly robust_pca"


def peers(arguments):
    """dB and seconds on the middle of the scene."""
    if not arguments.peers:
        print("Pass --peers with the Python of an environment that has them.")
        return
    whole = scene((31, 128, 128), arguments.scene)
    top, left = ((length - SIDE) // 2 for length in whole.shape[1:])
    middle = whole[:, top : top + SIDE, left : left + SIDE]
    header("Data", "Auto", *NAMES)
    for name, data, truth, options in instruments(middle):
        result, seconds = timed(lambda d=data, o=options: q.recover(d, axes="RCYX"[-d.ndim :], **o), 2)
        with tempfile.TemporaryDirectory() as folder:
            np.savez(
                path := f"{folder}/problem.npz", data=np.asarray(result.observed), truth=truth, levels=bool(options)
            )
            output = subprocess.check_output(
                [arguments.peers, Path(__file__).with_name("peer_process.py"), path], text=True
            )
        found = json.loads(output.splitlines()[-1])
        cells = (q.metrics.psnr(result.low_rank, truth), seconds), *(found[peer] for peer in NAMES)
        row(name, *(f"{decibels:.1f} dB, {time:.2g} s" for decibels, time in cells))
