"""Other people's projects, built against the moved prefix."""

import json
import re
import shlex
import shutil
import unittest
from pathlib import Path

from prefix import BUILD, PrefixTest, cached, compiler, install_and_move

HERE = Path(__file__).resolve().parent


def compile_command(build, source):
    """The command for that source, or for the large unit that includes it."""
    for each in json.loads((build / "compile_commands.json").read_text()):
        if each["file"].endswith(source) or f'{source}"' in Path(each["file"]).read_text():
            return shlex.split(each["command"])
    raise LookupError(f"nothing compiles {source}")


def large_units(build):
    """The sources of each, in their order. Every CPU level has the same."""
    units = (unit for library in ("core", "ops", "host") for unit in build.glob(f"{library}/**/Unity/*.cxx"))
    return {tuple(re.findall(r'#include "(.*)"', unit.read_text())) for unit in units}


class Hosts(PrefixTest):
    def report(self, *command):
        return dict(line.split(": ", 1) for line in self.run_command(*command).stdout.splitlines())

    def pkg_config(self, *args):
        """Its words, as a shell reads them."""
        flags = self.run_command("pkg-config", *args, PKG_CONFIG_PATH=self.prefix / "lib/pkgconfig").stdout
        return self.run_command("sh", "-c", f"printf '%s\\n' {flags}").stdout.splitlines()

    def test_a_host_and_its_plugin_build_run_and_ship(self):
        self.prefix = install_and_move(self.folder)
        source = shutil.copytree(HERE / "hosts", self.folder / "source")
        build = self.build_project(source, build=self.folder / "build")
        plugin = build / "swish/libswish.so"
        self.assertEqual([name for name in self.needed_libraries(plugin) if "backplane" in name], [])

        # The sample loads swish/ops.toml from its working directory, and prints a 2 by 3 gradient.
        shutil.copy(source / "swish/ops.toml", build / "swish")
        gradient = self.run_command(build / "sample", cwd=build).stdout
        self.assertEqual(len(re.findall(r"\d\.\d+", gradient)), 6, gradient)
        self.tool("gradcheck", build / "swish")

        self.cmake("--install", build, "--prefix", self.folder / "staged")
        app = (self.folder / "staged").rename(self.folder / "mon appli à moi")
        own_plugin_size = plugin.stat().st_size
        for folder in (self.prefix, source, build):
            shutil.rmtree(folder)
        report = self.report(app / "bin/shipped", "swish", "rotary")
        expected = {name: f"{app}/lib/backplane/lib{name}.so" for name in ("swish", "rotary")}
        expected.update(plugins=f"{app}/lib/backplane/plugins", x="1.5", gradcheck="pass", ranks="1", sparse="0.75")
        self.assertEqual(report, expected)
        self.assertEqual(Path(report["swish"]).stat().st_size, own_plugin_size)
        self.assertEqual(sorted(path.name for path in app.iterdir()), ["bin", "lib"])
        self.assertFalse((app / "lib/backplane/libblas_matmul.so").exists())
        mpi = "lib/backplane/libbackplane_mpi.so"
        self.assertEqual((app / mpi).exists(), (BUILD / mpi).exists())

    def test_pkg_config_builds_a_host_and_a_plugin(self):
        flags = self.pkg_config("--cflags", "--libs", "backplane", "backplane-gradcheck")
        self.run_command(*compiler("CXX"), "-std=c++20", HERE / "hosts/shipped.cpp", "-o", "host", *flags)
        report = self.report(self.folder / "host")
        self.assertEqual((report["plugins"], report["x"]), (f"{self.prefix}/lib/backplane/plugins", "1.5"))

        flags = self.pkg_config("--cflags", "--libs", "backplane-plugin")
        source = HERE / "../../plugins/rotary/rotary.c"
        self.run_command(*compiler("C"), "-shared", "-fPIC", source, "-o", "libturn.so", "-lm", *flags)
        self.assertIn("rotary", self.tool("backplane", "list", self.folder / "libturn.so").stdout)

    def test_a_project_in_c_alone_gets_an_optimised_plugin_and_ships_where_it_likes(self):
        options = ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",)
        build = self.build_project(HERE / "c_host", *options, build=self.folder / "build")
        self.assertIn(f"{self.prefix}/lib/backplane/", self.run_command(build / "host").stdout)
        self.assertIn("rotary", self.tool("backplane", "list", build / "libturn.so").stdout)
        levels = [word for word in compile_command(build, "rotary.c") if word.startswith("-O")]
        self.assertEqual(levels, [word for word in compiler("C") if word.startswith("-O")] or ["-O2"])

        app = self.folder / "app"
        self.cmake("--install", build, "--prefix", app)
        self.assertIn(f"{app}/lib/app/backplane/", self.run_command(app / "libexec/app/host").stdout)

    def test_the_build_tree_is_a_package_too(self):
        self.prefix = BUILD
        build = self.build_project(HERE / "c_host", build=self.folder / "build")
        self.assertIn(f"{BUILD}/lib/backplane/", self.run_command(build / "host").stdout)

    @unittest.skipUnless(shutil.which(cached("CMAKE_Fortran_COMPILER")), "there is no Fortran compiler")
    def test_a_project_in_fortran_alone_links_the_core(self):
        sanitizers = " ".join(word for word in compiler("C") if word.startswith("-fsanitize"))
        fortran = cached("CMAKE_Fortran_COMPILER")
        options = (f"-DCMAKE_Fortran_COMPILER={fortran}", f"-DCMAKE_Fortran_FLAGS={sanitizers}")
        build = self.build_project(HERE / "fortran_host", *options, build=self.folder / "build")
        self.assertEqual(self.run_command(build / "host").stdout.split(), ["T", "F"])

    def test_what_the_package_cannot_give_is_refused_by_name(self):
        start = "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n"
        found = "find_package(backplane REQUIRED)\nadd_custom_target(app)\n"
        for number, (code, complaint) in enumerate([
            ("find_package(backplane 99 REQUIRED)", "version: " + cached("CMAKE_PROJECT_VERSION")),
            ("find_package(backplane REQUIRED COMPONENTS core cuda)", "no backplane::cuda"),
            (found + "backplane_install_host(ap)", 'no target "ap"'),
            (found + "backplane_install_host(app LIBRARY_DESTINATION /opt)", "relative to the prefix"),
            (found + "backplane_install_host(app DROP_INS swash)", 'without the drop-in "swash"'),
        ]):
            with self.subTest(code):
                (self.folder / "CMakeLists.txt").write_text(start + code)
                run = self.configure(self.folder, self.folder / f"build{number}", status=1)
                self.assertIn(complaint, " ".join(run.stderr.split()))

    def test_as_a_subproject_it_keeps_to_itself(self):
        build = self.folder / "build"
        query = build / ".cmake/api/v1/query/codemodel-v2"
        query.parent.mkdir(parents=True)
        query.touch()
        options = ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_C_FLAGS=", "-DCMAKE_CXX_FLAGS=-ffast-math")
        self.configure(HERE / "subproject", build, *options, "-DBACKPLANE_WARNINGS_AS_ERRORS=ON")

        model = json.loads(next(build.glob(".cmake/api/v1/reply/codemodel-*.json")).read_text())["configurations"][0]
        targets = {target["name"] for target in model["targets"]}
        plain = {name for name in targets if not name.startswith("backplane_")}
        self.assertEqual(plain, {"backplane", "bench", "gradcheck", "rotary"})
        self.assertEqual(targets & {"backplane_bench", "backplane_command", "backplane_gradcheck_program"}, set())
        cache = (build / "CMakeCache.txt").read_text()
        self.assertIn("\nCMAKE_BUILD_TYPE:STRING=\n", cache)
        self.assertNotRegex(cache, r"\n(CPACK_|CMAKE_PROJECT_VERSION|CMAKE_INSTALL_LIBDIR|MPI_|CLI11_|BUILD_TESTING)")

        self.assertEqual([word for word in compile_command(build, "host.c") if re.match("-[WwOfm]|-std", word)], [])
        for source in ("graph/engine.cpp", "gemm/blocks.cpp", "activation/softmax.cpp", "optimizers/adam.cpp"):
            command = compile_command(build, source)
            self.assertIn([word for word in command if word.startswith("-O")][-1], ("-O2", "-O3"))
            self.assertEqual([word for word in command if word.endswith("fast-math")][-1], "-fno-fast-math")

    @unittest.skipUnless(cached("BACKPLANE_UNITY_BUILD") == "ON", "this build is made file by file")
    def test_as_a_subproject_it_compiles_the_units_that_were_tested(self):
        build = self.folder / "build"
        self.configure(HERE / "subproject", build, "-DCMAKE_UNITY_BUILD_BATCH_SIZE=3")
        self.assertNotEqual(large_units(BUILD), set())
        self.assertEqual(large_units(build / "backplane"), large_units(BUILD))


if __name__ == "__main__":
    unittest.main()
