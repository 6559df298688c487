"""The formats that hold any arrays."""

from napari_qtrpca.io.formats.record import Deferred, Format, Writer
from napari_qtrpca.stack import Stack


def _loses_place(stack: Stack) -> bool:
    """netCDF holds a grid mapping, or else is given a place on a map as a transform and well-known text."""
    place = stack.metadata.get("map")
    if place is None or place.grid_mapping:
        return False
    place = place.with_wkt()
    return not (place and place.transform)


RECORDS: list[Format] = [
    Format(name="hdf5", endings=(".h5", ".hdf5", ".hdf", ".he5", ".nxs", ".nx", ".nx5"), read=Deferred("hdf5.read")),
    Format(
        name="netcdf",
        endings=(".nc", ".nc4"),
        read=Deferred("netcdf.read"),
        extra="netcdf",
        writer=Writer(
            endings=(".nc", ".nc4"),
            write=Deferred("netcdf.write"),
            compresses_on_request=True,
            loses_map_system=_loses_place,
        ),
    ),
    Format(name="matlab", endings=(".mat",), read=Deferred("matlab.read")),
    Format(
        name="npy",
        endings=(".npy",),
        read=Deferred("npy.read"),
        writer=Writer(endings=(".npy",), write=Deferred("npy.write"), stays_mapped=True),
        left_to_napari=True,
    ),
]
