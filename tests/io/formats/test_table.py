import csv

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.errors import InputError, SeveralArrays

SPECTRA = np.random.default_rng(0).integers(10, 900, (6, 8)) / 4 + 0.1
BANDS = tuple(400.5 + 2 * np.arange(8))
NAMES = tuple(f"näyte {number}" for number in range(6))


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def in_rows(names=NAMES, corner="sample"):
    return [[corner, *BANDS], *([name, *spectrum] for name, spectrum in zip(names, SPECTRA, strict=True))]


def in_columns(names=NAMES, corner="Wavelength (nm)"):
    return list(zip(*in_rows(names, corner), strict=True))


@pytest.fixture
def opened(tmp_path):
    def read(text, variable=None, name="a.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return q.read(tmp_path / name, variable)

    return read


SAVED_AS = {
    "plain": lines,
    "windows": lambda rows: "\ufeff" + lines(rows).replace("\n", "\r\n") + "\r\n\r\n",
    "decimal commas": lambda rows: lines(rows, ";").replace(".", ","),
    "title": lambda rows: "Run 7\nLaser\t532\n\n" + lines(rows, "\t"),
    "padded": lambda rows: "Run 7,,,,,,,,,,\n" + lines(rows).replace("\n", ",,,\n,,,\n"),
    "comments": lambda rows: "# made 1,2\n" + lines(rows[:3]) + "# again\n" + lines(rows[3:]) + "End\n",
    "quoted": lambda rows: lines([[f'"{cell}"'.replace(".", ",") for cell in row] for row in rows]),
    "spaces": lambda rows: lines([[f'"{cell}"' if " " in str(cell) else cell for cell in row] for row in rows], "  "),
}


@pytest.mark.parametrize("layout", [in_rows, in_columns])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_is_the_same_however_it_was_saved(opened, assert_holds, layout, form):
    stack = opened(SAVED_AS[form](layout()))

    assert_holds(stack, SPECTRA, "TC")
    assert (stack.wavelengths, stack.labels) == (BANDS, {"T": NAMES})


def test_the_spectral_axis_has_its_name_and_unit(opened):
    titled = opened(lines(in_columns(corner="Raman shift [cm-1]")))
    suffixed = opened(lines([["", *(f"{band} nm" for band in BANDS)], *in_rows()[1:]]))

    assert (titled.spectral_name, titled.wavelength_unit) == ("Raman shift", "cm-1")
    assert (suffixed.wavelengths, suffixed.wavelength_unit) == (BANDS, "nm")


@pytest.mark.parametrize("transposed", [False, True])
def test_bare_numbers_from_numpy(tmp_path, transposed):
    table = np.vstack([BANDS, SPECTRA])
    np.savetxt(tmp_path / "a.TXT", table.T if transposed else table, header="my spectra")

    stack = q.read(tmp_path / "a.TXT")

    assert np.array_equal(stack.source, SPECTRA)
    assert (stack.wavelengths, stack.labels) == (BANDS, {})


def test_empty_cells_are_gaps(opened):
    rows = in_rows()
    rows[1][-1], rows[2][1], rows[3][4] = "", "#N/A", "NaN"

    assert np.argwhere(np.isnan(opened(lines(rows)).source)).tolist() == [[0, 7], [1, 0], [2, 3]]


def test_rows_may_be_called_by_a_hash_and_a_number(opened):
    names = "blank", "#1", "#2", "#3", "#4", "#5"

    assert opened(lines(in_rows(names))).labels["T"] == names


def test_a_labspec_series(tmp_path):
    times = "0", "60.5", "121", "181.5", "242", "302.5"
    text = "#Acq. time (s)=\t60\n#Detector temperature (°C)=\t-60.1\n" + lines(in_rows(times, ""), "\t")
    (tmp_path / "a.txt").write_text(text, encoding="cp1252")

    stack = q.read(tmp_path / "a.txt")

    assert np.array_equal(stack.source, SPECTRA)
    assert (stack.wavelengths, stack.labels) == (BANDS, {"T": times})


@pytest.mark.parametrize("separator", ["\t", " "])
def test_a_labspec_map_with_a_missing_point(opened, separator):
    points = [(x, y) for x in (-1, 1.5) for y in (10, 12, 14)][:-1]
    rows = [["", "", *BANDS], *([*point, *spectrum] for point, spectrum in zip(points, SPECTRA, strict=False))]
    expected = SPECTRA.reshape(2, 3, 8).transpose(1, 0, 2).copy()
    expected[2, 1] = np.nan

    stack = opened(lines(rows, separator))

    np.testing.assert_array_equal(stack.data, expected)
    assert (stack.axes, stack.scale, stack.position) == ("YXC", {"Y": 2, "X": 2.5}, {"Y": 10, "X": -1})


def test_points_on_no_grid_are_a_series(opened):
    stack = opened(lines([["", "", *BANDS], *([at, 2 * at, *spectrum] for at, spectrum in enumerate(SPECTRA))]))

    assert (stack.axes, stack.labels["T"][1]) == ("TC", "1, 2")


def test_two_ordered_edges_need_a_choice(opened):
    text = lines(in_rows(range(10, 70, 10), ""))

    with pytest.raises(SeveralArrays, match="'rows' or 'columns'"):
        opened(text)
    assert np.array_equal(opened(text, "rows").source, SPECTRA)
    assert np.array_equal(opened(text, "columns").source, SPECTRA.T)


@pytest.mark.parametrize(
    ("line", "cell", "message"),
    [
        (3, "12a", "line 3: '12a'"),
        (7, '"1,234"', "line 7.*thousands"),
        (4, "1,2", "line 4.*10 cells"),
        (1, "x", "line 1"),
    ],
)
def test_a_bad_cell_is_named(opened, line, cell, message):
    rows = in_rows()
    rows[line - 1][2] = cell

    with pytest.raises(InputError, match=message):
        opened(lines(rows))


@pytest.mark.parametrize("layout", [in_rows, in_columns])
@pytest.mark.parametrize("cell", ["", "#REF!", "about 400.5"])
def test_a_spoilt_first_wavelength_drops_no_band(opened, layout, cell):
    with pytest.raises(InputError, match="where a wavelength should"):
        opened(lines(layout()).replace("400.5", cell, 1))


def test_a_row_of_units_under_the_names(opened):
    names, *rows = in_columns(corner="Wavelength")

    stack = opened(lines([names, ["nm", *["counts"] * 6], *rows]))

    assert (stack.labels["T"], stack.wavelength_unit) == (NAMES, "nm")


@pytest.mark.parametrize("text", ["", "Imaged on 3 May, 2024\nat 20 C\n", lines(SPECTRA)])
def test_other_text_is_refused(opened, text):
    with pytest.raises(InputError, match=r"no table|no spectral axis"):
        opened(text)


def test_a_folder_of_tables_is_listed_without_its_notes(tmp_path):
    (tmp_path / "a.csv").write_text(lines(in_rows()), "utf-8")
    (tmp_path / "notes.txt").write_text("Laser 532\nPower 10\n")
    (tmp_path / "Results.csv").write_text(lines([["", "Area", "Mean"], *([n + 1, 9, 7.5] for n in range(9))]))

    assert q.io.stacks_in(tmp_path) == [tmp_path / "a.csv"]
    assert not q.io.is_stack(tmp_path / "notes.txt")


def test_tables_beside_images_change_nothing(tmp_path):
    (tmp_path / "reference.csv").write_text(lines(in_rows()), "utf-8")
    bands = [q.write(tmp_path / f"band{band}.tif", np.ones((8, 8), np.uint8)) for band in range(2)]

    assert q.io.is_stack(tmp_path)
    assert q.io.stacks_in(tmp_path) == bands


def test_a_header_claims_binary_data_but_no_table(tmp_path):
    q.write(tmp_path / "a.hdr", np.arange(60, dtype=np.uint16).reshape(3, 4, 5), axes="CYX")
    (tmp_path / "a.img").rename(tmp_path / "a.txt")
    (tmp_path / "a.csv").write_text(lines(in_rows()), "utf-8")

    assert (q.read(tmp_path / "a.txt").format, q.read(tmp_path / "a.csv").format) == ("envi", "csv")


def cells_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("layout", [in_rows, in_columns])
def test_results_are_tables_like_their_input(opened, tmp_path, layout):
    stack = opened(lines(layout()))

    [outcome] = q.recover_files(tmp_path / "a.csv", tmp_path / "out", method=q.TRPCA(tolerance=0.1))

    assert outcome.status == "done", outcome.error
    result = q.read(tmp_path / "out" / "a_low_rank.csv")
    assert (result.shape, result.wavelengths, result.labels) == (stack.shape, BANDS, stack.labels)
    assert cells_of(tmp_path / "out" / "a_low_rank.csv")[0][1:] == [str(cell) for cell in layout()[0][1:]]


@pytest.mark.parametrize("direction", ["rows", "columns"])
def test_text_stays_text(tmp_path, direction):
    names = "=1+1", "@SUM(A1)", "'-x", 'a;"b",\nc', "#1", "-1.5"
    stack = q.Stack(SPECTRA, "TC", wavelengths=BANDS, labels={"T": names}, metadata={"table": direction})

    path = q.write(tmp_path / "a.csv", stack.but(spectral_name="=shift", wavelength_unit="1/cm"))

    assert [cell for row in cells_of(path) for cell in row if cell.startswith(tuple("=+-@"))] == ["-1.5"]
    back = q.read(path)
    assert (back.labels["T"], back.spectral_name, back.wavelength_unit) == (names, "=shift", "1/cm")
    assert np.array_equal(back.source, SPECTRA)


@pytest.mark.parametrize(("axes", "shape"), [("XC", (6, 8)), ("YXC", (2, 3, 8)), ("YXC", (3, 8, 2))])
def test_a_scan_is_written_with_its_coordinates_and_gaps(tmp_path, axes, shape):
    values = SPECTRA.reshape(shape).copy()
    values[1, 2] = np.nan
    scale = dict.fromkeys(axes[:-1], 0.5)

    back = q.read(q.write(tmp_path / "a.csv", q.Stack(values, axes, scale=scale, units={"X": "µm"}, nodata=-1)))

    np.testing.assert_array_equal(back.data, values)
    assert (back.axes, back.scale, back.units) == (axes, scale, {"X": "µm"})


@pytest.mark.parametrize("gap", ["", "NaN", "#N/A"])
def test_one_missing_wavelength_leaves_the_others(tmp_path, gap):
    (tmp_path / "a.csv").write_text(f"spectrum \\ band (nm),400,{gap},402\na,1,2,3\nb,4,5,6\n")

    np.testing.assert_equal(q.read(tmp_path / "a.csv").wavelengths, (400, np.nan, 402))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("spectrum \\ band (nm),400,oops,402\na,1,2,3\nb,4,5,6\n", 1),
        ("band (nm) \\ spectrum,a,b\n400,1,4\noops,2,5\n402,3,6\n", 3),
    ],
)
def test_a_word_among_the_wavelengths_under_our_own_corner_is_named(tmp_path, text, line):
    (tmp_path / "a.csv").write_text(text)

    with pytest.raises(q.InputError, match=f"line {line}: 'oops' stands where a wavelength should"):
        q.read(tmp_path / "a.csv")


@pytest.mark.parametrize("direction", ["rows", "columns"])
def test_band_names_that_are_mostly_numbers_come_back(tmp_path, direction):
    stack = q.Stack(np.eye(2, 3), "TC", band_names=("405", "488", "TL"), metadata={"table": direction})

    back = q.read(q.write(tmp_path / "a.csv", stack))

    assert (back.band_names, back.spectral_name, back.shape) == (stack.band_names, None, (2, 3))
