"""ENVI as users save it, and as it breaks."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_qtrpca as q
from scenes import cube, noisy, rms, write_envi

CUBE = np.random.default_rng(0).integers(1, 200, (8, 16, 20)).astype(np.int16)
FIELDS = "wavelength units = Nanometers\nwavelength = {\n1, 2, 3, 4,\n5, 6, 7, 8}\n"
FIELDS += "bbl = {1,1,0,1,1,1,1,1}\ndata ignore value = -9999\n"


@pytest.mark.parametrize("interleave", ["bsq", "BIL", "bip"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8", "u2", "u4", "i8", "u8"])
@pytest.mark.parametrize("byte_order", [0, 1])
def test_every_layout_by_header_or_data_file(tmp_path, interleave, dtype, byte_order):
    header = write_envi(tmp_path / "a.raw", CUBE.astype(dtype), interleave, byte_order=byte_order, offset=7)

    for path in header, tmp_path / "a.raw":
        assert np.array_equal(q.read(path).data.compute(), CUBE)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n\n\t"),
        lambda text: "\ufeff" + text,
        lambda text: text.upper(),
        lambda text: text.replace(" = ", "=").replace("data type", "data  type"),
        lambda text: text.replace("8}", "8,\n}"),
        lambda text: text.replace("5, 6", "; bands = 3\n5, 6"),
        lambda text: text + "description = {bands = 99,\n samples = 1}\nsensor type =\n",
    ],
)
def test_headers_as_people_save_them(tmp_path, change):
    header = write_envi(tmp_path / "a.bil", CUBE, extra=FIELDS)
    header.write_bytes(change(header.read_text()).encode())

    stack = q.read(header)

    assert np.array_equal(stack.data.compute(), CUBE)
    assert (stack.wavelengths, stack.wavelength_unit, stack.bad_bands, stack.nodata) == (
        tuple(range(1, 9)),
        "nm",
        (2,),
        -9999,
    )


def test_an_empty_unit_and_a_comment(tmp_path):
    stack = q.read(write_envi(tmp_path / "a.bil", CUBE, extra="wavelength units =\n; samples = 3\n"))

    assert (stack.wavelength_unit, stack.shape) == (None, CUBE.shape)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lines = 16", "lines = 17", r"a\.bil has 5120 bytes.*5440"),
        ("lines = 16", "lines = 15", r"a\.bil has 5120 bytes.*4800"),
        ("lines = 16", "lines = 999999999999", "describes"),
        ("lines = 16", "lines = -1", "lines"),
        ("lines = 16", "lines = 16\nlines = 8", "twice"),
        ("ENVI", "NROWS 16", "not an ENVI header"),
        ("data type = 2", "data type = 6", "data type"),
        ("1, 2, 3", "1,5, 2,5, 3,5", "wavelength"),
        ("1,1}", "1,1", "never closed"),
        ("ENVI", "ENVI\nfile compression = 1", "compression"),
    ],
)
def test_a_bad_header_names_its_fault(tmp_path, old, new, message):
    header = write_envi(tmp_path / "a.bil", CUBE, extra=FIELDS)
    header.write_text(header.read_text().replace(old, new))

    with pytest.raises(q.InputError, match=message):
        q.read(header)


def test_bad_bands_and_a_no_data_border_stay_out_of_the_fit(tmp_path):
    truth = 1000 * cube(8, 40, 44)
    values, results = noisy(truth, 20).astype(np.int16), []
    values[:, :, :6] = -9999
    for garbage in 0, 30000:
        values[2] = np.random.default_rng(0).integers(garbage + 1, size=(40, 44))
        results.append(q.recover(write_envi(tmp_path / f"{garbage}.bil", values, extra=FIELDS)).low_rank)

    assert np.array_equal(*results, equal_nan=True)
    assert np.isnan(results[0][2]).all()
    assert np.isnan(results[0][:, :, :6]).all()
    assert rms(results[0], truth) < 10


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, 260), st.integers(0, 6), st.text("{}=,;\n\r 0123456789-.einfabµ\0", max_size=6)),
        min_size=1,
        max_size=3,
    )
)
def test_a_mangled_header_opens_or_is_an_input_error(tmp_path, edits):
    header = write_envi(
        tmp_path / "a.bil", CUBE, extra=FIELDS + "map info = {UTM, 1, 1, 5, 6, 2, 2, 11, North, WGS-84}\n"
    )
    text = header.read_text()
    for place, length, new in edits:
        text = text[:place] + new + text[place + length :]
    header.write_bytes(text.encode())

    with contextlib.suppress(q.InputError):
        stack = q.read(header)
        copy = q.read(q.write(tmp_path / "copy.hdr", stack, overwrite=True))
        assert np.array_equal(copy.data.compute(), stack.data.compute(), equal_nan=True)
