"""Limits, variables and other libraries that a host's process may have. BUILD_DIR names the build folder."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_DIR"]).resolve()
CPUS = len(os.sched_getaffinity(0))
# Only a host that hangs comes near this.
PATIENCE = 120
RIGHT, NO_MEMORY = "right", "out of memory"


def library(name):
    return BUILD / f"tests/lib{name}.so"


class HostTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def run_program(self, *command, **variables):
        """The lines that it printed."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
        environment = {**inherited, **{name: str(value) for name, value in variables.items()}}
        run = subprocess.run(
            command, env=environment, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE
        )
        self.assertEqual((run.returncode, run.stderr), (0, ""), run.stdout)
        return run.stdout.splitlines()

    def host(self, steps, *more, **variables):
        """Runs steps of environment.cpp."""
        return self.run_program(BUILD / "tests/embedding_environment", *steps.split(), *more, **variables)


class Shortage(HostTest):
    def test_a_factorisation_without_address_space_is_an_error_and_works_once_there_is_some(self):
        for work in ("factorise", "multiply"):
            with self.subTest(work):
                self.assertEqual(self.host(f"add leave 64 {work} unlimit {work}"), [RIGHT, NO_MEMORY, RIGHT])

    def test_any_amount_of_address_space_gives_the_right_result_or_that_error(self):
        for mebibytes in (8, 150, 200, 310, 450, 600):
            with self.subTest(mebibytes):
                lines = self.host(f"add set_threads 4 leave {mebibytes} factorise")
                self.assertIn(lines[1], (RIGHT, NO_MEMORY) if mebibytes < 450 else (RIGHT,))

    def test_after_one_factorisation_others_need_no_more_buffers(self):
        self.assertEqual(self.host("invert 2 set_threads 4 leave 64 factorise"), [RIGHT])

    def test_other_operators_do_not_need_the_room_that_lapack_does(self):
        self.assertEqual(self.host("leave 64 add"), [RIGHT])

    def test_a_loop_runs_serially_if_there_is_no_room_for_stacks(self):
        self.assertEqual(self.host("set_threads 4 leave 4 loop nested loop running_threads"), [RIGHT, RIGHT, "1"])
        self.assertEqual(self.host("set_threads 2 leave 64 loop", OMP_STACKSIZE="1 G"), [RIGHT])

    def test_work_runs_serially_if_no_more_threads_are_allowed(self):
        self.assertEqual(self.host("invert 2 set_threads 4 forbid_threads loop factorise"), [RIGHT] * 2)


class ThreadCount(HostTest):
    def test_the_default_does_not_depend_on_what_happened_before_it_was_read(self):
        for before in ("invert 100", "set_openmp_threads 7", "pin"):
            with self.subTest(before):
                self.assertEqual(self.host(f"{before} threads"), self.host("threads"))
                self.assertEqual(self.host(f"{before} threads", OMP_NUM_THREADS="3,2"), ["3"])

    def test_the_default_is_the_same_if_openmp_binds_threads(self):
        self.assertEqual(self.host("threads", OMP_PROC_BIND="true"), self.host("threads"))

    @unittest.skipIf(CPUS == 1, "it needs two CPUs")
    def test_a_thread_that_is_pinned_to_one_cpu_starts_no_team_unless_openmp_pinned_it(self):
        self.assertEqual(self.host("invert 2 running_threads set_threads 2 pin factorise loop running_threads")[::3],
                         self.host("invert 2 running_threads running_threads"))
        self.assertEqual(self.host("set_threads 2 loop running_threads", OMP_PROC_BIND="true"), [RIGHT, "2"])

    def test_blas_and_lapack_end_with_whatever_team_openmp_grants(self):
        for variables in ({"OMP_THREAD_LIMIT": 1}, {"OMP_DYNAMIC": "true"}, {"OMP_MAX_ACTIVE_LEVELS": 0}):
            with self.subTest(variables):
                lines = self.host("multiply factorise", OMP_NUM_THREADS=2, KMP_WARNINGS="off", **variables)
                self.assertEqual(lines, [RIGHT] * 2)
        self.assertEqual(self.host("set_threads 2 multiply nested multiply child multiply"), [RIGHT] * 3)

    def test_forks_beside_a_thread_that_factorises_harm_neither_side(self):
        self.assertEqual(self.host("set_threads 2 forks", OMP_WAIT_POLICY="passive"), [RIGHT])


class AnotherLapack(HostTest):
    def test_the_hosts_with_64_bit_integers_gets_none_of_our_calls(self):
        for name in ("wide_lapack", "part_of_wide_lapack"):
            with self.subTest(name):
                self.assertEqual(self.host("factorise multiply", LD_PRELOAD=library(name)), [RIGHT] * 2)

    def test_a_plugin_whose_calls_would_go_to_it_is_refused_and_so_is_the_lapack_that_it_brought(self):
        self.assertEqual(self.host("load", library("links_lapack")), [RIGHT])
        lines = self.host("load", library("links_lapack"), "factorise", LD_PRELOAD=library("wide_lapack"))
        self.assertRegex(lines[0], r"liblinks_lapack.so: links .* 32 bits, .*libwide_lapack.so, whose integers have 64")
        self.assertRegex(lines[1], r"^eigh: this program has .*libwide_lapack.so, whose integers have 64 bits")

    def test_the_serial_openblas_is_called_by_one_thread_at_a_time(self):
        lines = self.host("set_threads 2 many_threads", LD_PRELOAD=library("serial_openblas"))
        self.assertEqual(lines, [RIGHT, "as it was"])

    def test_a_pool_of_pthreads_rests_during_small_calls_and_gets_its_count_back(self):
        lines = self.host("set_threads 2 many_threads", LD_PRELOAD=library("pthread_openblas"))
        self.assertEqual(lines, [RIGHT, "as it was"])


class Paths(HostTest):
    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def copy(self, file, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(file, self.folder / name)

    def test_a_core_that_was_found_by_a_relative_path_finds_its_plugins_after_a_chdir(self):
        (self.folder / "relative").symlink_to(BUILD / "lib")
        self.assertEqual(self.host("chdir / add factorise", LD_LIBRARY_PATH="relative"), [RIGHT] * 2)

    def test_a_relative_plugin_path_begins_where_the_program_started(self):
        self.copy(BUILD / "lib/backplane/libswish.so", "libraries/libown.so")
        self.write("manifests/ops.toml", '[[plugin]]\nlibrary = "own"\n')
        self.assertEqual(self.host("chdir manifests load ops.toml", BACKPLANE_PLUGIN_PATH="libraries"), [RIGHT])

    def test_a_plugin_that_changes_the_working_folder_does_not_hide_the_next(self):
        self.copy(BUILD / "lib/backplane/libswish.so", "libown.so")
        self.write("ops.toml", f'[[plugin]]\nlibrary = "{library("moves_away")}"\n[[plugin]]\nlibrary = "own"\n')
        self.assertEqual(self.host("load ops.toml"), [RIGHT])
        report = self.run_program(BUILD / "bin/gradcheck", library("moves_away"), "libown.so", "--effort", "quick")
        self.assertIn("swish", "".join(report))

    def test_a_second_library_that_ships_backplane_finds_its_own_plugins(self):
        second = self.copy(library("wide_lapack"), "second/libsecond.so")
        self.copy(BUILD / "lib/libbackplane.so.1", "second/libbackplane.so.1")
        self.copy(BUILD / "lib/backplane/libswish.so", "second/backplane/libown.so")
        self.write("second/backplane/plugins/own/ops.toml", '[[plugin]]\nlibrary = "own"\n')
        self.write("ops.toml", '[[plugin]]\nlibrary = "own"\n')
        self.assertNotEqual(self.host("load_shipped own"), [RIGHT])
        self.assertEqual(self.host("add dlopen", second, "load_shipped", "own"), [RIGHT] * 2)
        self.assertEqual(self.host("dlopen second/libsecond.so chdir / load", self.folder), [RIGHT])
        self.assertEqual(self.host("load second/backplane/plugins/own"), [RIGHT])


if __name__ == "__main__":
    unittest.main()
