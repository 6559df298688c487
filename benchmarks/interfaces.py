"""The command, the widget, files and threads."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import imageio.v3 as imageio
import numpy as np
import scipy.io

import napari_qtrpca as q
from measure import header, peak_bytes, quantized, row, scene, timed
from napari_qtrpca.solvers import METHODS

COMMAND = [sys.executable, "-m", "napari_qtrpca"]


def seconds_of(*command, repeats=1, **environment):
    return timed(
        lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | environment), repeats
    )[1]


def noisy(shape):
    return np.rint(500 + 3000 * scene(shape) + np.random.default_rng(0).normal(0, 80, shape)).astype(np.uint16)


def startup(arguments):
    header("Action", "Seconds")
    row("`import napari_qtrpca`", seconds_of(sys.executable, "-c", "import napari_qtrpca", repeats=3))
    row("`qtrpca --help`", seconds_of(*COMMAND, "--help", repeats=3))
    row("`qtrpca recover --help`", seconds_of(*COMMAND, "recover", "--help", repeats=3))
    with tempfile.TemporaryDirectory() as folder:
        for label in "first, with compilation", "later":
            row(
                f"`qtrpca demo`, {label}",
                seconds_of(*COMMAND, "demo", "--out", f"{folder}/{label}", NUMBA_CACHE_DIR=folder),
            )


def interfaces(arguments):
    """Each method through the function, the command and the widget. Needs a display."""
    import napari

    data = (quantized(scene((31, 512, 512))).data + np.float32(0.5)) / 6
    header("Method", "Function, seconds", "Command, more seconds", "Widget / function", "Widget opens, seconds")
    for name in arguments.methods or METHODS:
        loose = {} if METHODS[name].uses_noise else {"tolerance": 1e-4}
        q.recover(data[:, :64, :64], METHODS[name](**loose))
        function = timed(lambda n=name, o=loose: q.recover(data, METHODS[n](**o)), 2)[1]
        with tempfile.TemporaryDirectory() as folder:
            flags = [f"--{key}={value}" for key, value in (loose | {"method": name}).items()]
            command = seconds_of(*COMMAND, "recover", q.write(f"{folder}/a.ome.tif", data), "--out", folder, *flags)
        viewer = napari.Viewer()
        viewer.add_image(data)
        (_, widget), opening = timed(lambda v=viewer: v.window.add_plugin_dock_widget("napari-qtrpca", "Recover"))
        widget.panel.set_settings(q.Settings(METHODS[name](**loose)))
        clicked = timed(lambda w=widget: (w.run(), w.latest.wait()), 2)[1]
        viewer.close()
        row(name, function, command - function, clicked / function, opening)


def formats(arguments):
    """Millions of voxels a second, with the file in the page cache. Writing waits for the disk."""
    data = noisy((32, 1024, 1024))
    header("Format", "Write", "Read", "Peak MB writing")

    def bands(path):
        path.mkdir()
        for number, band in enumerate(data):
            imageio.imwrite(path / f"{number}.png", band, compress_level=1)

    def hdf5(path):
        with h5py.File(path, "w") as file:
            file["cube"] = data

    def czi(path):
        from pylibCZIrw.czi import create_czi

        with create_czi(str(path)) as file:
            for number, band in enumerate(data):
                file.write(band[..., None], plane={"C": number})

    others = {
        "a.h5": hdf5,
        "a.mat": lambda path: scipy.io.savemat(path, {"cube": data.T}),
        "a.czi": czi,
        "PNG folder": bands,
    }
    with tempfile.TemporaryDirectory() as folder:
        for name in *q.io.FORMATS, *others:
            path, cells = Path(folder, name + (q.io.FORMATS[name].ending if name in q.io.FORMATS else "")), ("", "")
            if name in others:
                others[name](path)
            else:

                def write(path=path, name=name):
                    q.write(path, data, format=name, overwrite=True)

                cells = data.size / timed(write, 2)[1] / 1e6, peak_bytes(write) / 1e6
            reading = timed(lambda p=path: np.asarray(q.read(p).data), 2)[1]
            row(name.removeprefix("a."), cells[0], data.size / reading / 1e6, cells[1])


def scaling(arguments):
    """A tiled scan from disk to disk, and a folder of small files."""
    header("Measure", "Value")
    with tempfile.TemporaryDirectory() as folder:
        data = noisy((66, 1100, 1100))
        path, out = q.write(f"{folder}/scan.hdr", data), Path(folder, "out")
        q.recover(data[:, :100, :100])
        two, one = (timed(lambda n=n: q.recover_files(path, out, threads=n, overwrite=True))[1] for n in (2, 1))
        in_memory = timed(lambda: q.recover(data, threads=2))[1]
        row("66x1100x1100 from disk to disk, seconds", two)
        row("Two threads against one", one / two)
        row("Share of the time beyond the same run in memory", 1 - in_memory / two)
        for number in range(300):
            q.write(f"{folder}/small/{number}.ome.tif", data[:16, number : number + 64, :64])
        seconds = timed(lambda: q.recover_files(f"{folder}/small", out))[1]
        row("300 files of 16x64x64, seconds", seconds)
        row("Their time a voxel against the scan's", seconds / (300 * 16 * 64 * 64) / (two / data.size))
