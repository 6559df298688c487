"""The cache of compiled kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import napari_qtrpca as q

KERNEL = """
from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.runtime.vectors import splat, total


@kernel
def lanes():
    return total(splat(3.0) + splat(1.0))
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package, with one more kernel."""
    folder = tmp_path / "napari_qtrpca"
    shutil.copytree(Path(q.__file__).parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "probe.py").write_text(KERNEL)
    return folder


def run_kernel(install, **variables):
    code = "from napari_qtrpca.probe import lanes; print(lanes(), sum(lanes.stats.cache_hits.values()))"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    environment |= {"PYTHONPATH": str(install.parent), "PYTHONDONTWRITEBYTECODE": "1", **variables}
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split()


def test_editing_the_vector_type_compiles_the_kernels_again(install):
    assert [run_kernel(install) for _ in range(2)] == [["64.0", "0"], ["64.0", "1"]]

    vectors = install / "runtime" / "vectors.py"
    vectors.write_text(vectors.read_text().replace('operator.iadd), "fadd"', 'operator.iadd), "fsub"'))

    assert run_kernel(install) == ["32.0", "0"]


@pytest.mark.skipif(os.name == "nt", reason="the cache is not under HOME")
def test_kernels_run_where_no_cache_can_be_written(install):
    # A file in a folder's place stops even root from writing there.
    (install / "__pycache__").touch()

    assert run_kernel(install, HOME=str(install / "probe.py")) == ["64.0", "0"]
