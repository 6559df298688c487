"""Open files in a viewer. For each, print the seconds, and in MB the rise in peak memory and the bytes read."""

import re
import sys
from pathlib import Path

import napari
import numpy as np
import psutil
from qtpy.QtWidgets import QApplication

from measure import timed
from napari_qtrpca.plugin.reader import layers_of


def usage():
    """Linux's count of this process's peak memory, which unlike `getrusage` leaves out the parent's."""
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return np.array([1024 * peak_kib, psutil.Process().io_counters().read_chars])


def show(viewer, path, reader):
    if reader == "napari":
        viewer.open(path, plugin="napari")
    else:  # as the widget's Open does, since the plugin leaves dropped TIFF and Zarr files to napari
        for data, options, _ in layers_of(path):
            viewer.add_image(data, **options)
    QApplication.processEvents()


if __name__ == "__main__":
    viewer = napari.Viewer()
    viewer.add_image(np.zeros((2, 8, 8), np.uint16))  # the first layer of any kind loads much of napari
    QApplication.processEvents()
    reader, *paths = sys.argv[1:]
    for path in paths:
        before = usage()
        seconds = timed(lambda p=path: show(viewer, p, reader))[1]
        print(seconds, *(usage() - before) / 1e6)
    viewer.close()
