"""Whole jobs: the C++ tests on several ranks, and how a job begins and ends."""

import os
import shutil
import unittest

from launch import BUILD, JobTest

SCENARIOS = BUILD / "tests/mpi_scenarios"
UNIT_TESTS = BUILD / "tests/test_mpi"


class Collectives(JobTest):
    def test_the_unit_tests_pass_on_two_and_on_three_ranks(self):
        for ranks in (2, 3):
            with self.subTest(ranks):
                report = self.launch(ranks, UNIT_TESTS, "--report_level=short", "--report_sink=stdout")
                self.assertEqual(sum("has passed" in line for line in report), ranks)
                self.assertNotIn("skipped", "".join(report))


class Beginning(JobTest):
    def test_loading_the_plugin_does_not_start_mpi(self):
        self.assertEqual(self.launch(2, SCENARIOS, "load"), ["started false"] * 2)

    def test_without_a_launcher_a_program_is_alone_and_never_starts_mpi(self):
        self.assertEqual(self.launch(None, SCENARIOS, "count"), ["rank 0 of 1", "started false"])

    def test_with_a_launcher_the_first_use_starts_mpi(self):
        self.assertCountEqual(self.launch(2, SCENARIOS, "count"), ["rank 0 of 2", "rank 1 of 2", *["started true"] * 2])

    def test_a_host_keeps_its_own_mpi_and_its_own_messages(self):
        self.assertEqual(self.launch(2, SCENARIOS, "host"), ["ranks 2 2"] * 2)

    def test_ranks_divide_the_cores_that_they_share_unless_told_otherwise(self):
        unbound = ["--bind-to", "none", SCENARIOS, "threads"]
        self.assertEqual(self.launch(2, *unbound), [str(max(1, len(os.sched_getaffinity(0)) // 2))] * 2)
        self.assertEqual(self.launch(2, *unbound, OMP_NUM_THREADS="3"), ["3"] * 2)

    def test_a_build_without_mpi_serves_one_process_and_refuses_a_launcher(self):
        libraries = shutil.copytree(BUILD / "lib", self.folder / "lib", symlinks=True)
        (libraries / "backplane/libbackplane_mpi.so").unlink()
        # They look for the libraries beside their folder, and with some linkers no variable comes before that.
        (self.folder / "tests").mkdir()
        self.launch(None, shutil.copy(UNIT_TESTS, self.folder / "tests"))
        lines = self.launch(2, shutil.copy(SCENARIOS, self.folder / "tests"), "count", succeeds=False)
        self.assertIn("install MPI and build backplane again", lines[0])


class ForeignLauncher(JobTest):
    """Each case has the variables that a launcher gives one of two processes."""

    def test_a_launcher_that_the_plugins_mpi_does_not_understand_is_named(self):
        for variables in (
            {"PMI_RANK": "0", "PMI_SIZE": "2"},
            {"PMI_ID": "0", "MPI_LOCALNRANKS": "2"},
            {"PMI_ID": "1", "MPI_LOCALNRANKS": "1"},
            {"PMIX_RANK": "1"},
        ):
            with self.subTest(variables):
                [line] = self.launch(None, SCENARIOS, "count", succeeds=False, **variables)
                self.assertRegex(line, r"(MPICH|PMIx).* as one of several \(\w+=\d\), but the plugin's MPI, .*MPI")

    def test_it_is_named_also_if_the_host_started_mpi(self):
        [line] = self.launch(None, SCENARIOS, "host", succeeds=False, PMI_RANK="0", PMI_SIZE="2")
        self.assertIn("PMI_SIZE=2", line)

    def test_srun_without_a_process_manager_is_named(self):
        [line] = self.launch(None, SCENARIOS, "count", succeeds=False, SLURM_PROCID="0", SLURM_STEP_NUM_TASKS="2")
        self.assertIn("srun --mpi=pmix", line)

    def test_a_process_that_was_launched_alone_is_rank_0_of_1(self):
        for variables in ({"PMI_RANK": "0", "PMI_SIZE": "1"}, {"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}):
            with self.subTest(variables):
                self.assertEqual(self.launch(None, SCENARIOS, "count", **variables)[0], "rank 0 of 1")


class Ending(JobTest):
    def test_a_rank_that_dies_ends_the_job_with_an_error(self):
        for how in ("kill", "uncaught", "caught"):
            with self.subTest(how):
                self.assertNotIn("survived", self.launch(2, SCENARIOS, how, succeeds=False))

    def test_a_rank_that_returns_early_is_named_and_fails_the_job_even_if_all_return_0(self):
        message = "all_reduce: the ranks disagree on what to do: rank 0 calls all_reduce, but rank 1 has ended"
        self.assertEqual(self.launch(3, SCENARIOS, "return", succeeds=False), [message] * 2)

    def test_a_host_that_finalises_early_is_named(self):
        self.assertIn("rank 1 has ended", "".join(self.launch(2, SCENARIOS, "host_returns", succeeds=False)))

    def test_the_exit_of_a_forked_child_is_not_the_ranks(self):
        self.assertEqual(self.launch(2, SCENARIOS, "fork"), ["ranks 2"] * 2)


if __name__ == "__main__":
    unittest.main()
