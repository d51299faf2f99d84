"""Plugins outside the tree that stand on the installed elementwise and reduction bases."""

import json
import platform
import re
import shlex
import unittest

from prefix import BUILD, ROOT, PrefixTest, cached

SECTION = (ROOT / "docs/plugins.md").read_text(encoding="utf-8").partition("## SIMD operators from formulas")[2]
START = "cmake_minimum_required(VERSION 3.20)\nproject(smooth CXX)\n"
FIND = "find_package(backplane REQUIRED)\n"
ANYTHING_BUT_HIGHWAY = [
    f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Armadillo", "LAPACK", "Boost", "OpenMP")
]


def first_block(language):
    return re.search(rf"^```{re.escape(language)}\n(.*?)^```", SECTION, re.DOTALL | re.MULTILINE)[1]


class Kernels(PrefixTest):
    def project(self, find=FIND):
        """The manual's plugin, in a project that gets backplane with the commands `find`."""
        source = self.folder / "smooth"
        source.mkdir(exist_ok=True)
        (source / "CMakeLists.txt").write_text(START + find + first_block("cmake"))
        (source / "smooth.cpp").write_text(first_block("c++"))
        (source / "ops.toml").write_text('format = 1\n[[plugin]]\nlibrary = "smooth"\n')
        return source

    def compiler_errors(self, source, *flags):
        (self.folder / "wrong.cpp").write_text(source)
        flags = ["-std=c++20", "-fsyntax-only", "-I", self.prefix / "include", *flags]
        return self.run_command(cached("CMAKE_CXX_COMPILER"), *flags, "wrong.cpp", status=1).stderr

    def test_the_manuals_plugin_needs_only_highways_headers_and_passes_to_any_order(self):
        source = self.project()
        build = self.build_project(source, *ANYTHING_BUT_HIGHWAY)
        [library, *_] = build.glob("libsmooth*.so")
        self.assertNotRegex(" ".join(self.needed_libraries(library)), "backplane|lapack|blas|armadillo|omp|hwy")
        report = self.tool("gradcheck", source).stdout
        self.assertEqual(re.findall(r"^pass +(\w+)", report, re.M), ["rms", "squareplus"])
        listed = json.loads(self.tool("backplane", "list", source, "--json").stdout)["operators"]
        self.assertEqual([op["differentiable"] for op in listed], ["any order"] * 2)

    def test_an_unoptimised_plugin_builds_against_the_build_tree_and_loads(self):
        self.prefix = BUILD
        source = self.project()
        self.build_project(source, "-DCMAKE_BUILD_TYPE=Debug")
        self.tool("gradcheck", source, "--effort", "quick")

    def test_a_subproject_gives_a_plugin_the_kernels_and_their_flags(self):
        source = self.project(f'add_subdirectory("{ROOT}" backplane EXCLUDE_FROM_ALL)\n')
        self.configure(source, self.folder / "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        commands = json.loads((self.folder / "build/compile_commands.json").read_text())
        [command] = [each["command"] for each in commands if each["file"].endswith("/smooth.cpp")]
        self.assertLessEqual({"-DBACKPLANE_KERNELS", "-fwrapv", "-O2"}, set(shlex.split(command)))

    def test_highway_is_looked_for_only_when_kernels_are_asked_for(self):
        source = self.project()
        without_highway = "-DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON"
        errors = self.configure(source, self.folder / "build", without_highway, status=1).stderr
        self.assertRegex(" ".join(errors.split()), "smooth asks for KERNELS.*Highway.*libhwy-dev")
        (source / "CMakeLists.txt").write_text(START + FIND + "backplane_add_plugin(smooth smooth.cpp CPU_LEVELS)")
        self.configure(source, self.folder / "build", without_highway)

    @unittest.skipUnless(platform.machine() == "x86_64", "other machines have one CPU level")
    def test_a_plugin_gets_only_the_levels_that_the_package_has(self):
        for present, highest, built in (
            ("baseline avx2 avx512", "avx512", ["avx2", "avx512", "baseline"]),
            ("baseline avx2 avx512", "avx2", ["avx2", "baseline"]),
            ("baseline", "avx512", ["baseline"]),
            ("avx2", "avx512", ["avx2"]),
            ("avx512", "avx2", []),
        ):
            with self.subTest(present=present, highest=highest):
                names = ["core", "plugin", *(f"kernels.{level}" for level in present.split())]
                package = "".join(f"add_library(backplane::{name} INTERFACE IMPORTED)\n" for name in names)
                source = self.project(package + f'include("{self.prefix}/lib/cmake/backplane/BackplanePlugin.cmake")\n')
                options = ["-DBACKPLANE_ALL_CPU_LEVELS=ON", f"-DBACKPLANE_MAX_CPU_LEVEL={highest}"]
                options.append("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
                run = self.configure(source, self.folder / "build", *options, status=0 if built else 1)
                complaint = f"but this backplane has them for {present}"
                self.assertEqual(complaint in " ".join(run.stderr.split()), " " not in present, run.stderr)
                if built:
                    commands = (self.folder / "build/compile_commands.json").read_text()
                    self.assertEqual(sorted(set(re.findall(r"smooth\.(\w+)\.dir", commands))), built)

    def test_an_unknown_level_is_refused_by_name(self):
        run = self.configure(self.project(), self.folder / "build", "-DBACKPLANE_MAX_CPU_LEVEL=sse", status=1)
        self.assertIn('avx2 or avx512, but this one is "sse"', " ".join(run.stderr.split()))

    def test_the_header_names_the_keyword_that_it_needs(self):
        self.assertRegex(self.compiler_errors("#include <backplane/kernels/pack.hpp>"), "#error.*KERNELS")

    def test_a_formula_that_is_missing_or_has_wrong_parameters_does_not_compile(self):
        unary = 'static constexpr auto signature = "f(Tensor x) -> Tensor"; static auto value(auto x) { return x; }'
        reduction = 'static constexpr auto signature = "f(Tensor x, int[]? dim, bool keepdim) -> Tensor";'
        gradient = "static auto gradient(auto g, auto) { return g; }"
        source = f"""
            #include <backplane/kernels.hpp>
            #include <backplane/plugin.hpp>
            using namespace backplane;
            struct A : Unary<A> {{ {unary} }};
            struct B : Reduction<B, Fold::sum> {{ {reduction} static auto term(auto x) {{ return x; }} }};
            struct C : Reduction<C, Fold::sum> {{
                {reduction} {gradient} static auto term(auto x, int) {{ return x; }} }};
            BACKPLANE_PLUGIN(plugin) {{ plugin.add<A, B, C>(); }}
        """
        errors = self.compiler_errors(source, "-DBACKPLANE_KERNELS")
        self.assertRegex(errors, "static.assert.*a Unary has either gradient")
        self.assertRegex(errors, "static.assert.*a Reduction with a term or a finish has")
        self.assertRegex(errors, "no matching function for call to .(C::)?term")


if __name__ == "__main__":
    unittest.main()
