"""The Fortran and Rust plugins of docs/languages.md, built against a moved installation in each way that it names."""

import re
import shutil
import unittest

from prefix import ROOT, PrefixTest, cached

BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/languages.md").read_text(), re.DOTALL))
has_fortran = unittest.skipUnless(shutil.which(cached("CMAKE_Fortran_COMPILER")), "no Fortran compiler")
has_rust = unittest.skipUnless(shutil.which("rustc"), "no rustc")


class Languages(PrefixTest):
    def setUp(self):
        super().setUp()
        (self.folder / "cube.f90").write_text(BLOCKS["fortran"])
        (self.folder / "cube.rs").write_text(BLOCKS["rust"])

    def write_project(self, call):
        (self.folder / "CMakeLists.txt").write_text(re.sub(r"backplane_add_.*", call, BLOCKS["cmake"]))

    def assert_sound(self, library):
        self.assertRegex(self.tool("gradcheck", library).stdout, r"pass +cube")
        symbols = self.run_command("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout.split()
        self.assertEqual(symbols, ["backplane_plugin"])
        self.assertEqual([name for name in self.needed_libraries(library) if "backplane" in name], [])

    @has_fortran
    def test_fortran_with_cmake(self):
        (self.folder / "CMakeLists.txt").write_text(BLOCKS["cmake"])
        compiler = f"-DCMAKE_Fortran_COMPILER={cached('CMAKE_Fortran_COMPILER')}"
        self.assert_sound(self.build_project(self.folder, compiler) / "libcube.so")

    @has_rust
    def test_rust_with_cmake_is_built_again_after_an_edit(self):
        self.write_project("backplane_add_rust_plugin(cube cube.rs)")
        build = self.build_project(self.folder)
        self.assert_sound(build / "libcube.so")
        (self.folder / "cube.rs").write_text(BLOCKS["rust"].replace("3.0 *", "-3.0 *"))
        self.cmake("--build", build)
        self.tool("gradcheck", build / "libcube.so", status=1)

    @has_rust
    def test_rust_with_rustc_alone(self):
        self.run_command("sh", "-ec", BLOCKS["sh"], PREFIX=self.prefix)
        self.assert_sound(self.folder / "libcube.so")

    @unittest.skipUnless(shutil.which("cargo"), "no cargo")
    def test_rust_with_cargo(self):
        (self.folder / "Cargo.toml").write_text(BLOCKS["toml"].replace("PREFIX", str(self.prefix)))
        self.run_command("cargo", "build", "--offline", "--target-dir", "target")
        self.assert_sound(self.folder / "target/debug/libcube.so")

    def test_a_missing_compiler_is_named_and_is_an_error_unless_the_plugin_is_optional(self):
        absent = f"-DBACKPLANE_RUSTC={self.folder}/absent"
        self.write_project("backplane_add_rust_plugin(cube cube.rs)")
        self.assertIn("cube needs rustc 1.63", self.configure(self.folder, "build", absent, status=1).stderr)
        self.write_project("backplane_add_rust_plugin(cube cube.rs OPTIONAL)")
        self.assertIn("cube is left out", self.configure(self.folder, "build", absent).stdout)


if __name__ == "__main__":
    unittest.main()
