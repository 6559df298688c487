"""Every format, against files that other libraries wrote or read."""

import pickle
import struct
import sys
import types

import h5py
import imagecodecs
import imageio.v3 as imageio
import numpy as np
import pytest
import rasterio
import scipy.io
import spectral.io.envi
import tifffile
import yaozarrs
import zarr
from pylibCZIrw import czi

import napari_qtrpca as q
from scenes import cube, noisy, write_envi

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]
NAMES = ("a{b}", "c,d", "e\nbands = 1", '<f & "g">', "µ &amp;", ";h", "=i", "j")
RICH = q.Stack(
    CUBE.astype(np.float32),
    "CYX",
    wavelengths=tuple(400.5 + 10 * np.arange(8.0)),
    wavelength_unit="nm",
    band_names=NAMES,
    bad_bands=(2,),
    nodata=-9999.0,
    scale={"Y": 0.25, "X": 0.5},
    position={"Y": 3.0, "X": 7.0},
    units={"Y": "µm", "X": "µm"},
)


def assert_holds(stack, values, axes):
    assert stack.axes == axes
    assert np.array_equal(np.asarray(stack.data), values)
    assert np.array_equal(np.asarray(pickle.loads(pickle.dumps(stack.data))[1:, ..., ::-3]), values[1:, ..., ::-3])


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"tile": (16, 16)}, {"byteorder": ">"}, {"bigtiff": True}]
)
@pytest.mark.parametrize("whole", [0, 1 << 20])
def test_tiff_layouts(tmp_path, monkeypatch, options, whole):
    monkeypatch.setattr("napari_qtrpca.io.tiff.DECODED_WHOLE", whole)
    tifffile.imwrite(tmp_path / "pages.TIF", CUBE, metadata=None, **options)
    tifffile.imwrite(tmp_path / "a.ome.tif", COUNTS, metadata={"axes": "ZCYX", "PhysicalSizeZ": 2.5}, **options)

    assert_holds(q.read(tmp_path / "pages.TIF"), CUBE, "CYX")
    assert_holds(ome := q.read(tmp_path / "a.ome.tif"), COUNTS, "ZCYX")
    assert (ome.name, ome.scale, ome.units) == ("a", {"Z": 2.5}, {"Z": "µm"})


def test_tiff_pages_appended_one_by_one_are_one_stack(tmp_path):
    for band in CUBE:
        tifffile.imwrite(tmp_path / "a.tif", band, append=True)

    assert_holds(q.read(tmp_path / "a.tif"), CUBE, "CYX")


def test_lsm(tmp_path):
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    fields = {
        "MagicNumber": 67127628,
        "StructureSize": info.itemsize,
        "DimensionX": 20,
        "DimensionY": 16,
        "DimensionZ": 3,
        "DimensionChannels": 8,
    }
    for name, value in (
        fields | {"DimensionTime": 1, "VoxelSizeX": 2e-7, "VoxelSizeY": 2e-7, "VoxelSizeZ": 1e-6}
    ).items():
        info[name] = value
    with tifffile.TiffWriter(tmp_path / "a.lsm") as file:
        for plane in COUNTS:
            tag = (34412, "B", info.itemsize, info.tobytes(), True)
            file.write(plane, planarconfig="separate", photometric="minisblack", metadata=None, extratags=[tag])
            file.write(
                np.zeros((3, 4, 4), np.uint8),
                planarconfig="separate",
                photometric="rgb",
                metadata=None,
                subfiletype=1,
            )

    assert_holds(stack := q.read(tmp_path / "a.lsm"), COUNTS, "ZCYX")
    assert stack.scale == pytest.approx({"Z": 1, "Y": 0.2, "X": 0.2})


def test_an_imagej_time_series_stays_one(tmp_path):
    fields = {"axes": "TCYX", "unit": "micron", "finterval": 0.5}
    tifffile.imwrite(tmp_path / "a.tif", COUNTS, imagej=True, resolution=(4, 4), metadata=fields)

    [outcome] = q.recover_files(tmp_path / "a.tif", tmp_path / "out")

    with tifffile.TiffFile(outcome.outputs[0]) as file:
        assert (file.series[0].axes, file.series[0].shape) == ("TCYX", COUNTS.shape)
        assert (
            file.pages[0].resolution,
            file.imagej_metadata["unit"],
            file.imagej_metadata["finterval"],
        ) == ((4, 4), "um", 0.5)


def test_both_matlab_versions_give_the_same_cube(tmp_path):
    values, wavelengths = np.moveaxis(noisy(cube(8, 20, 30)), 0, -1), np.arange(8.0)[None]
    scipy.io.savemat(
        tmp_path / "old.mat",
        {"cube": values, "mask": values[..., 0], "wavelength": wavelengths, "note": "text"},
    )
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file["cube"], file["wavelength"] = values.T, wavelengths.T

    for name in "old.mat", "new.mat":
        assert_holds(stack := q.read(tmp_path / name), values, "YXC")
        assert stack.wavelengths == tuple(range(8))
        assert np.array_equal(q.recover(tmp_path / name).low_rank, q.recover(values, axes="YXC").low_rank)


def test_hdf5_lists_its_cubes_and_nexus_names_one(tmp_path):
    with h5py.File(path := tmp_path / "a.nxs", "w") as file:
        file["entry/data/counts"], file["entry/dark"], file["entry/data/energy"] = (
            CUBE,
            COUNTS[1],
            np.arange(8.0),
        )
    with pytest.raises(q.InputError, match=r"variable=.*entry/dark.*entry/data/counts"):
        q.read(path)
    with pytest.raises(q.InputError, match="no array 'flat'"):
        q.read(path, "flat")
    assert_holds(q.read(path, "/entry/dark"), COUNTS[1], "???")

    with h5py.File(path, "a") as file:
        file.attrs["default"], file["entry"].attrs["default"] = "entry", "data"
        file["entry/data"].attrs.update(signal="counts", axes=["energy", "sample_y", "sample_x"])
        file["entry/data/energy"].attrs["units"] = "eV"
    assert_holds(stack := q.read(path), CUBE, "CYX")
    assert (stack.wavelengths[-1], stack.wavelength_unit) == (7, "eV")


def test_ome_zarr_0_4(tmp_path):
    axes = [
        {"name": "lambda", "type": "channel"},
        *({"name": name, "type": "space", "unit": "micrometer"} for name in "yx"),
    ]
    levels = [
        {
            "path": str(n),
            "coordinateTransformations": [{"type": "scale", "scale": [1, 0.5 * 2**n, 0.5 * 2**n]}],
        }
        for n in (0, 1)
    ]
    group = zarr.create_group(
        tmp_path / "a.zarr",
        zarr_format=2,
        attributes={"multiscales": [{"version": "0.4", "axes": axes, "datasets": levels}]},
    )
    group.create_array("0", data=CUBE)
    group.create_array("1", data=CUBE[:, ::2, ::2])

    assert_holds(stack := q.read(tmp_path / "a.zarr"), CUBE, "CYX")
    assert (stack.scale, stack.units["X"]) == ({"Y": 0.5, "X": 0.5}, "µm")


def test_a_vast_unwritten_zarr_opens_without_being_read(tmp_path):
    zarr.create_array(tmp_path / "vast.zarr", shape=(200, 20_000, 20_000), chunks=(1, 512, 512), dtype="u2")

    assert not np.asarray(q.read(tmp_path / "vast.zarr").data[100, 5000:5010, 70:80]).any()


def test_npy_is_mapped_and_never_unpickled(tmp_path):
    np.save(tmp_path / "f.npy", np.asfortranarray(CUBE))
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))

    assert_holds(q.read(tmp_path / "f.npy"), CUBE, "???")
    with pytest.raises(q.InputError, match=r"objects\.npy"):
        q.read(tmp_path / "objects.npy")


def test_pictures_and_a_folder_of_bands_in_natural_order(tmp_path):
    colour = np.ascontiguousarray(np.moveaxis(CUBE[:3], 0, -1))
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(colour))
    imageio.imwrite(tmp_path / "photo.jpg", (colour // 16).astype(np.uint8))
    (folder := tmp_path / "bands").mkdir()
    for number, band in enumerate(CUBE, start=6):
        imageio.imwrite(folder / f"band{number}.png", band)
    (folder / "notes.txt").write_text("not an image")

    assert_holds(q.read(tmp_path / "deep.png"), colour, "YXC")
    assert_holds(q.read(tmp_path / "photo.jpg"), imageio.imread(tmp_path / "photo.jpg"), "YXC")
    assert_holds(q.read(folder), CUBE, "CYX")
    imageio.imwrite(folder / "band99.png", CUBE[0, :5])
    with pytest.raises(q.InputError, match="band99"):
        q.read(folder)


def test_czi(tmp_path):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for z, c in np.ndindex(3, 8):
            file.write(COUNTS[z, c, ..., None], location=(30, -5), plane={"Z": z, "C": c})
        file.write_metadata(scale_x=2e-7, scale_y=2e-7, scale_z=1e-6)

    assert_holds(stack := q.read(tmp_path / "a.czi"), COUNTS, "ZCYX")
    assert stack.scale == pytest.approx({"Z": 1, "Y": 0.2, "X": 0.2})


def test_lif(tmp_path):
    dimensions = "".join(
        f'<DimensionDescription DimID="{code}" NumberOfElements="{size}" Origin="{origin}" '
        f'Length="{length}" Unit="m" BytesInc="{stride}" BitInc="0"/>'
        for code, size, origin, length, stride in (
            (1, 20, 0, 19e-6, 2),
            (2, 16, 0, 15e-6, 40),
            (5, 8, 5e-7, 7e-8, 640),
        )
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children><Element Name="scan">'
        "<Data><Image><ImageDescription>"
        '<Channels><ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="65535" '
        'Unit="" LUTName="Gray" BytesInc="0" '
        'NameOfMeasuredQuantity="" IsLUTInverted="0" BitInc="0"/></Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{CUBE.nbytes}" MemoryBlockID="M1"/>'
        "</Element></Children></Element></LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 18, 0x2A, CUBE.nbytes, 0x2A, 2) + "M1".encode("utf-16-le") + CUBE.tobytes()
    (tmp_path / "a.lif").write_bytes(head + block)

    assert_holds(stack := q.read(tmp_path / "a.lif"), CUBE, "CYX")
    assert stack.wavelengths == pytest.approx(range(500, 580, 10))
    assert stack.scale == pytest.approx({"Y": 1, "X": 1})


def test_nd2_positions_are_variables(tmp_path, monkeypatch):
    """No library writes ND2, so this stands in for the nd2 package's documented interface."""

    class File:
        sizes, dtype, metadata = (
            dict(zip("PCYX", COUNTS.shape, strict=True)),
            COUNTS.dtype,
            types.SimpleNamespace(channels=[]),
        )
        __init__ = __exit__ = lambda *_: None
        __enter__ = lambda self: self  # noqa: E731
        to_dask = lambda _: q.Stack(COUNTS, "TCYX").data  # noqa: E731
        voxel_size = lambda _: (0.5, 0.5, 1.0)  # noqa: E731

    monkeypatch.setattr("nd2.ND2File", File)
    (path := tmp_path / "a.nd2").touch()

    with pytest.raises(q.InputError, match="variable="):
        q.read(path)
    assert_holds(q.read(path, "2"), COUNTS[2], "CYX")


@pytest.mark.parametrize(("extra", "package"), [("nd2", "nd2"), ("lif", "liffile"), ("czi", "pylibCZIrw")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, extra, package):
    monkeypatch.delitem(sys.modules, f"napari_qtrpca.io.{extra}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / f"a.{extra}").touch()

    with pytest.raises(q.InputError, match=rf"napari-qtrpca\[{extra}\]"):
        q.read(tmp_path / f"a.{extra}")


@pytest.mark.parametrize(
    "name", ["a.ome.tif", "imagej.tif", "plain.tif", "packed.tif", "a.npy", "a.h5", "a.mat", "a.png"]
)
@pytest.mark.parametrize("share", [0, 0.4, 0.9])
def test_a_truncated_file_is_refused_by_name(tmp_path, name, share):
    path = tmp_path / name
    if name == "a.h5":
        with h5py.File(path, "w") as file:
            file["cube"] = CUBE
    elif name in ("plain.tif", "packed.tif"):
        tifffile.imwrite(path, CUBE, metadata=None, compression="zlib" if name == "packed.tif" else None)
    else:
        {
            "a.mat": lambda: scipy.io.savemat(path, {"cube": CUBE}),
            "a.png": lambda: imageio.imwrite(path, CUBE[0]),
        }.get(name, lambda: q.write(path, CUBE))()
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])

    try:
        values = np.asarray(q.read(path).data)
    except q.InputError as error:
        assert name in str(error)  # noqa: PT017
    else:
        assert np.array_equal(values, CUBE), "only a cut past the last pixel may pass"


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("a.ome.tif", None),
        ("a.tif", None),
        ("a.tif", "tiff"),
        ("a.tif", "geotiff"),
        ("a.ome.zarr", None),
        ("a.hdr", None),
    ],
)
def test_metadata_survives_writing(tmp_path, name, format):
    values = RICH.source.copy()
    values[:, 0, 0] = np.nan

    stack = q.read(q.write(tmp_path / name, values, like=RICH, format=format))

    assert_holds(stack, np.nan_to_num(values, nan=-9999), "CYX")
    for field in "wavelengths", "wavelength_unit", "bad_bands", "nodata", "scale", "units":
        assert getattr(stack, field) == getattr(RICH, field)
    if name != "a.hdr":
        assert (stack.band_names, stack.position) == (NAMES, RICH.position)


def test_independent_readers_confirm_the_files(tmp_path):
    for name in "a.ome.tif", "a.hdr", "a.ome.zarr":
        q.write(tmp_path / name, RICH)
    q.write(tmp_path / "geo.tif", RICH, format="geotiff")

    envi = spectral.io.envi.open(tmp_path / "a.hdr")
    assert np.array_equal(envi.open_memmap(interleave="bsq"), CUBE)
    assert (envi.bands.centers, envi.bands.band_unit, envi.metadata["bbl"][2]) == (
        list(RICH.wavelengths),
        "Nanometers",
        0,
    )
    assert len(envi.metadata["band names"]) == 8
    for name in "a.img", "geo.tif":
        with rasterio.open(tmp_path / name) as file:
            assert np.array_equal(file.read(), CUBE)
            assert (file.nodata, float(file.tags(8)["wavelength"])) == (-9999, 470.5)
    with rasterio.open(tmp_path / "geo.tif") as file:
        assert file.descriptions[3:5] == NAMES[3:5]
    # Pillow reads the pages, and the standard library the OME-XML.
    assert np.array_equal(imageio.imread(tmp_path / "a.ome.tif", plugin="pillow", index=None), CUBE[0])
    assert np.array_equal(imageio.imread(tmp_path / "a.ome.tif", plugin="pillow", index=7), CUBE[7])
    pixels = tifffile.xml2dict(tifffile.tiffcomment(tmp_path / "a.ome.tif"))["OME"]["Image"]["Pixels"]
    assert (pixels["SizeC"], pixels["PhysicalSizeX"], pixels["Channel"][1]["EmissionWavelength"]) == (
        8,
        0.5,
        410.5,
    )
    assert [channel["Name"] for channel in pixels["Channel"][3:5]] == list(NAMES[3:5])
    yaozarrs.validate_zarr_store(tmp_path / "a.ome.zarr")
    assert np.array_equal(zarr.open(tmp_path / "a.ome.zarr")["0"], CUBE)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif", "a.npy", "a.ome.zarr"])
@pytest.mark.parametrize("axes", ["TZCYX", "RZCYX", "CTYXZ"])
def test_any_axes_are_written_in_blocks(tmp_path, monkeypatch, name, axes):
    monkeypatch.setattr("napari_qtrpca.io.writing.BLOCK_ENTRIES", 100)
    values = COUNTS.reshape(3, 2, 4, 16, 20)
    if name == "a.ome.zarr" and "R" in axes:
        with pytest.raises(q.InputError, match="cannot hold"):
            q.write(tmp_path / name, values, axes=axes)
        return

    stack = q.read(q.write(tmp_path / name, values, axes=axes)).named(axes if name == "a.npy" else None)

    assert np.array_equal(stack.data.transpose([stack.axes.index(axis) for axis in axes]), values)


def test_a_large_ome_tiff_becomes_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_qtrpca.io.tiff_writers.LARGEST_CLASSIC", 1000)

    with tifffile.TiffFile(q.write(tmp_path / "a.ome.tif", CUBE)) as file:
        assert file.is_bigtiff


@pytest.mark.parametrize("format", [None, "envi"])
def test_a_geotiff_keeps_its_place_and_its_no_data(tmp_path, format):
    values, transform = (
        (1000 * noisy(cube(6, 30, 40))).astype(np.int16),
        rasterio.Affine(30, 0, 500_000, 0, -30, 4_100_000),
    )
    values[:, :4] = -9999
    profile = {
        "count": 6,
        "height": 30,
        "width": 40,
        "dtype": "int16",
        "crs": "EPSG:32611",
        "nodata": -9999,
        "compress": "lzw",
    }
    with rasterio.open(tmp_path / "a.tif", "w", transform=transform, **profile) as file:
        file.write(values)
        for band in range(6):
            file.update_tags(band + 1, wavelength=500 + band, wavelength_units="Nanometers")

    [outcome] = q.recover_files(tmp_path / "a.tif", tmp_path / "out", format=format)

    for path in outcome.outputs[1::-1]:
        with rasterio.open(path.with_suffix(".img") if format else path) as file:
            assert (file.transform, file.crs.to_epsg()) == (transform, 32611)
            assert float(file.tags(6)["wavelength"]) == 505
            gaps = file.read(masked=True).mask
    assert np.array_equal(gaps, values == -9999)


@pytest.mark.parametrize("name", ["b.hdr", "b.tif"])
@pytest.mark.parametrize(
    "fields",
    [
        "map info = {UTM, 1.5, 2.5, 395784, 3778085, 2, 2, 11, South, WGS-84, units=Meters, rotation=-20}",
        "map info = {UTM, 1, 1, 395784, 3778085, 2, 2, 11, North, North America 1983}",
        "map info = {Geographic Lat/Lon, 1, 1, -118.5, 34.25, 1e-4, 2e-4, WGS-84}",
        "map info = {Transverse Mercator, 1, 1, 411999, 142701, 3, 3}\ncoordinate system string = {"
        + rasterio.CRS.from_epsg(27700).to_wkt(version="WKT1_ESRI")
        + "}",
    ],
)
def test_an_envi_map_position_means_what_it_does_to_gdal(tmp_path, name, fields):
    written = q.write(tmp_path / name, q.read(write_envi(tmp_path / "a.bil", CUBE, extra=fields)))

    with rasterio.open(tmp_path / "a.bil") as before, rasterio.open(q.io.files_of(written)[-1]) as after:
        assert tuple(after.transform) == pytest.approx(tuple(before.transform))
        assert after.crs.to_dict() == before.crs.to_dict()


def test_writing_replaces_nothing_unasked_and_never_an_input(tmp_path):
    source = q.read(write_envi(tmp_path / "a.img", CUBE))
    q.write(tmp_path / "b.ome.zarr", CUBE)

    with pytest.raises(q.InputError, match="exists"):
        q.write(tmp_path / "b.ome.zarr", CUBE)
    for name in "a.hdr", "a.img":
        with pytest.raises(q.InputError, match="input"):
            q.write(tmp_path / name, 2 * CUBE, like=source, overwrite=True)
    q.write(tmp_path / "b.ome.zarr", COUNTS[1], overwrite=True)

    assert np.array_equal(source.data, CUBE)
    assert np.array_equal(q.read(tmp_path / "b.ome.zarr").data, COUNTS[1])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.hdr", "a.img", "b.ome.zarr"]


def test_a_coordinate_system_is_never_dropped_silently(tmp_path):
    stack = q.read(write_envi(tmp_path / "a.bil", CUBE, extra="map info = {Albers, 1, 1, 5, 6, 2, 2, Tokyo}"))

    with pytest.raises(q.InputError, match="coordinate system"):
        q.write(tmp_path / "b.tif", stack)


@pytest.mark.parametrize("version", [2, 3])
def test_the_no_data_of_a_zarr_from_xarray(tmp_path, version):
    import xarray

    dataset = xarray.Dataset({"cube": (("band", "y", "x"), CUBE.astype(np.float32))})
    dataset.to_zarr(
        tmp_path / "a.zarr", encoding={"cube": {"_FillValue": -9999}}, zarr_format=version, consolidated=False
    )

    assert (q.read(tmp_path / "a.zarr").axes, q.read(tmp_path / "a.zarr").nodata) == ("CYX", -9999)
