"""The default method beside other packages."""

import json
import subprocess
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

import napari_qtrpca as q
from measure import header, instruments, row, scene, timed
from random_problems import SCENES, TRIALS, problems

SIDE = 64  # bm4d needs minutes for more
MOST_BANDS = 40
NAMES = "bm4d", "hyde", "scikit-image", "tensorly robust_pca"


def _scores(python, script, **arrays):
    """What a script prints last, when the peers' Python runs it on these arrays."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := f"{folder}/problem.npz", **arrays)
        output = subprocess.check_output([python, Path(__file__).with_name(script), path], text=True)
    return json.loads(output.splitlines()[-1])


def peers(arguments):
    """dB and seconds on the middle of the scene."""
    whole = scene((31, 128, 128), arguments.scene)
    top, left = ((length - SIDE) // 2 for length in whole.shape[1:])
    middle = whole[:, top : top + SIDE, left : left + SIDE]
    header("Data", "Auto", *NAMES)
    for name, data, truth, options in instruments(middle):
        result, seconds = timed(lambda d=data, o=options: q.recover(d, axes="RCYX"[-d.ndim :], **o), 2)
        observed = np.asarray(result.observed)
        found = _scores(arguments.peers, "peer_process.py", data=observed, truth=truth, levels=bool(options))
        cells = (q.metrics.psnr(result.low_rank, truth), seconds), *(found[peer] for peer in NAMES)
        row(name, *(f"{decibels:.1f} dB, {time:.2g} s" for decibels, time in cells))


def block_matching(arguments):
    """Against bm3d and bm4d, on the random problems whose noise is white and Gaussian, as they assume."""
    header("Scene", "Peer", "dB above it", "Times faster")
    for name, make_scene in SCENES.items():
        leads = defaultdict(list)
        for data, truth, axes in islice(problems(make_scene), TRIALS):
            if "Y" not in axes:
                break
            if len(data) > MOST_BANDS and axes == "CYX":
                data, truth = (each[:: -(-len(each) // MOST_BANDS)] for each in (data, truth))
            result, seconds = timed(lambda d=data, a=axes: q.recover(d, axes=a), 2)
            for peer, (error, time) in _scores(arguments.peers, "bm_process.py", data=data, truth=truth).items():
                leads[peer].append((10 * np.log10(error / np.mean((result.low_rank - truth) ** 2)), time / seconds))
        for peer, found in leads.items():
            row(name, peer, *(f"{np.median(each):.1f} (worst {min(each):.1f})" for each in np.transpose(found)))
