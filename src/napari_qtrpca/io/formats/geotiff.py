"""GeoTIFF, and other images that GDAL knows more about. rasterio is imported only when one is met."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from napari_qtrpca.io.failures import needing
from napari_qtrpca.io.formats import side_files
from napari_qtrpca.io.maps import EXTRA
from napari_qtrpca.stack import Stack

if TYPE_CHECKING:
    import tifffile

GEO_TAGS = "ModelPixelScaleTag", "ModelTiepointTag", "ModelTransformationTag", "GeoKeyDirectoryTag", "RPCCoefficientTag"
GDAL_TAGS = "GDAL_METADATA", "GDAL_NODATA"
ROWS_PER_STRIP = 16


def _read_by_gdal(stack: Stack, path: Path, page: int = 0) -> Stack:
    with needing(EXTRA, f"Reading {path}"):
        from napari_qtrpca.io.formats import gdal_reading
    return gdal_reading.described(stack, path, page)


def with_side_files(stack: Stack, path: Path) -> Stack:
    """The stack with all that the files beside its image say, if there are any."""
    return _read_by_gdal(stack, path) if side_files.read_by_gdal(path) else stack


def described(stack: Stack, page: tifffile.TiffPage) -> Stack:
    """The stack with all that a page's geographic tags, its mask and its side files say, if it has any."""
    path = Path(page.parent.filehandle.path)
    number = page.treeindex[0]
    has_mask = any(getattr(following, "is_mask", False) for following in page.parent.pages[number + 1 : number + 2])
    if has_mask or any(name in page.tags for name in (*GEO_TAGS, *GDAL_TAGS)):
        return _read_by_gdal(stack.but(format="geotiff"), path, number)
    return with_side_files(stack, path)


def loses_system(stack: Stack) -> bool:
    """Whether GDAL cannot tell the coordinate system that the stack's own format names."""
    with needing(EXTRA, "Writing GeoTIFF"):
        import rasterio  # noqa: F401  (a missing extra must be reported before any work)
    place = stack.metadata.get("map")
    return place is not None and place.standard() is None


def write(path: Path, stack: Stack, compress: bool = False) -> None:
    from napari_qtrpca.io.formats import gdal_writing
    from napari_qtrpca.io.formats.tiff_writers import write_pages

    # GDAL has one writer for a file, but blocks are computed in any order, even on other machines.
    planes = {"planarconfig": "separate"} if stack.sizes["C"] > 1 else {}
    write_pages(path, stack, compress, metadata=None, rowsperstrip=ROWS_PER_STRIP, **planes)
    gdal_writing.describe(path, stack)
