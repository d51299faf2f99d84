"""NumPy writes a file, backplane loads and saves it, and NumPy judges the result."""
import io
import itertools
import os
import pickle
import subprocess
import tempfile
import unittest
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np

CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def as_file(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def widened(array):
    if array.dtype.kind == "c":
        return array.astype(array.dtype.newbyteorder("<"), order="C")
    wide = {"b": "?", "i": "<i8", "u": "<i8", "f": "<f8" if array.itemsize == 8 else "<f4"}[array.dtype.kind]
    return array.astype(wide, order="C")


def sample(code, shape):
    random = np.random.default_rng(1)
    if code[0] in "iu":
        limits = np.iinfo(code)
        return np.asarray(random.integers(limits.min, min(limits.max, 2**63 - 1), shape, code, endpoint=True))
    values = np.asarray(random.normal(size=shape))
    if code[0] == "c":
        return np.asarray(values + 1j * random.normal(size=shape), code)
    return np.asarray(values > 0) if code == "b1" else values.astype(code)


def rewrite(files, suffix="npy"):
    """Returns the files as backplane saved them, and its error."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.{suffix}") for index in range(len(files))]
        for path, content in zip(paths, files):
            path.write_bytes(content)
        run = subprocess.run([os.environ["REWRITE_NPY"], *paths], capture_output=True, text=True)
        assert run.returncode == bool(run.stderr) or (suffix != "npy" and run.returncode == 0), run
        return [path.read_bytes() for path in paths], run.stderr


class Exchange(unittest.TestCase):
    def assert_survive(self, arrays, version=None):
        results, error = rewrite([as_file(array, version) for array in arrays])
        self.assertEqual(error, "")
        for array, result in zip(arrays, results):
            self.assertTrue(result == as_file(widened(array)), f"{array.dtype.str} {array.shape} {array.strides}")

    def test_every_type_order_and_version_comes_back_as_numpy_would_write_it(self):
        for version in [(1, 0), (2, 0), (3, 0)]:
            cases = itertools.product(CODES, "<>", "CF")
            arrays = [sample(code, (2, 3, 4)).astype(end + code, order) for code, end, order in cases]
            self.assert_survive(arrays, version)

    def test_scalars_empty_arrays_and_high_ranks_survive(self):
        shapes = [(), (0,), (1,), (3, 0, 2), (10**9, 0), *[(2,) + (1,) * ones + (3,) for ones in range(31)]]
        self.assert_survive([sample("f4", shape).copy("F") for shape in shapes])
        self.assert_survive([sample("i2", ()), sample("u1", (0, 2))])

    def test_arrays_larger_than_the_conversion_buffer_survive(self):
        cases = itertools.product(["<f8", ">f4", "<i2"], "CF")
        self.assert_survive([sample(code[1:], (61, 111, 41)).astype(code, order) for code, order in cases])

    def test_every_float16_is_widened_exactly(self):
        halves = np.arange(2**16, dtype="u2").view("f2")
        (result,), error = rewrite([as_file(halves)])
        self.assertEqual(error, "")
        got, is_number = np.load(io.BytesIO(result)), ~np.isnan(halves)
        np.testing.assert_array_equal(np.isnan(got), ~is_number)
        self.assertEqual(got[is_number].tobytes(), halves[is_number].astype("f4").tobytes())

    def test_every_spelling_of_a_type_reads_as_numpy_reads_it(self):
        names = [name for name in np.sctypeDict if isinstance(name, str)]
        codes = [*np.typecodes["All"], *CODES, "f08"]
        files, wanted = [], []
        for descr in names + [order + code for code in codes for order in ["", "<", ">", "=", "|"]]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                dtype = np.dtype(descr)
            if dtype.kind in "biuf" and dtype.itemsize <= 8:
                file, array = io.BytesIO(), np.array([0, 1, 100, -1 if dtype.kind in "if" else 2], dtype)
                np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": (4,)})
                files.append(file.getvalue() + array.tobytes())
                wanted.append(as_file(widened(array)))
        self.assertEqual(rewrite(files), (wanted, ""))

    def test_of_several_arrays_in_one_file_the_first_is_read(self):
        first = as_file(np.arange(3.0))
        self.assertEqual(rewrite([first + as_file(np.arange(5))]), ([first], ""))

    def test_what_no_tensor_can_hold_is_refused_by_name(self):
        archive = io.BytesIO()
        np.savez(archive, x=np.ones(2))
        files = {
            "complex long doubles": as_file(np.ones(2, np.clongdouble)),
            "Python objects": as_file(np.array([{}, None])),
            "structured": as_file(np.zeros(2, [("a", "f4"), ("b", "i4")])),
            "datetimes": as_file(np.array(["2020-01-01"], "M8[D]")),
            "timedeltas": as_file(np.zeros(1, "m8[s]")),
            "strings": as_file(np.array(["ab"])),
            "9223372036854775808 does not fit in int64": as_file(np.array([1, 2**63], "u8")),
            ".npz": archive.getvalue(),
            "pickle": pickle.dumps(np.ones(2)),
        }
        for cause, content in files.items():
            self.assertIn(cause, rewrite([content])[1])


def as_archive(save, arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


class Archives(unittest.TestCase):
    ARRAYS = {"é/x": sample("f4", (300, 500)).T, "n": sample("i2", ()), "none": np.ones(0), "zeros": np.zeros(10**6)}

    def assert_survives(self, content, arrays, *causes):
        for suffix in ("stored", "deflated"):
            (result,), error = rewrite([content], suffix)
            self.assertEqual(len(error.splitlines()), len(causes), error)
            for cause in causes:
                self.assertIn(cause, error)
            with np.load(io.BytesIO(result)) as loaded:
                self.assertEqual(loaded.files, sorted(arrays))
                for name, array in arrays.items():
                    self.assertTrue(as_file(loaded[name]) == as_file(widened(array)), name)

    def test_stored_deflated_and_empty_archives_survive(self):
        for save, arrays in itertools.product([np.savez, np.savez_compressed], [self.ARRAYS, {}]):
            self.assert_survives(as_archive(save, arrays), arrays)

    def test_an_archive_with_the_records_of_a_huge_one_survives(self):
        with mock.patch.multiple(zipfile, ZIP64_LIMIT=100, ZIP_FILECOUNT_LIMIT=2):
            content = as_archive(np.savez_compressed, self.ARRAYS)
        self.assertIn(b"PK\6\6", content)
        self.assert_survives(content, self.ARRAYS)

    def test_a_member_that_no_tensor_can_hold_leaves_the_others_readable(self):
        plain = {"x": np.arange(3.0)}
        odd = {"labels": np.array(["cat"]), "options": np.array({}), "key": np.array([2**63], "u8")}
        file = io.BytesIO(as_archive(np.savez, {**odd, **plain}))
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = b"a comment"
            archive.writestr("notes/", "")
            archive.writestr("notes/readme.txt", "text")
        causes = ["labels: the array holds strings", "pickled", "does not fit", "readme.txt: this member"]
        self.assert_survives(file.getvalue(), plain, *causes)


if __name__ == "__main__":
    unittest.main()
