"""backplane's OpenMP and BLAS beside PyTorch's, JAX's and SciPy's. Each case runs this file as a process of its own."""

import importlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="on one CPU, loops get no threads")


def in_new_process(function, *arguments, **variables):
    # Threads that spin would make a busy machine slower still.
    variables = {**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", **variables}
    command = [sys.executable, __file__, function.__name__, *arguments]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def cholesky_of(name):
    if name == "backplane":
        import backplane

        return lambda a: backplane.call("cholesky", a)
    if name == "torch":
        import torch

        return lambda a: torch.linalg.cholesky(torch.from_numpy(a)).numpy()
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", "cpu")
    return lambda a: np.asarray(jax.numpy.linalg.cholesky(a))


def check_factorisation(cholesky, seed=0):
    # Large enough for every BLAS to use its threads.
    size = 300
    factor = np.tril(np.random.default_rng(seed).uniform(-1, 1, (size, size)), -1) + size * np.eye(size)
    np.testing.assert_allclose(cholesky(factor @ factor.T), factor, rtol=0, atol=1e-11)


def mapped(name):
    return {line.split(maxsplit=5)[5] for line in Path("/proc/self/maps").read_text().splitlines() if name in line}


def factorise_in_turn_and_at_once(when, *names):
    if when == "after all imports":
        for name in names:
            importlib.import_module(name)
    functions = []
    for name in names:
        functions.append(cholesky_of(name))
        for function in functions:
            check_factorisation(function)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check_factorisation, functions * 8, range(16)))
    assert len(mapped("/libgomp")) == 1, mapped("/libgomp")


@pytest.mark.parametrize("when", ["after each import", "after all imports"])
@pytest.mark.parametrize("order", ["backplane torch", "torch backplane", "backplane jax", "jax backplane"])
def test_both_factorise_in_either_order_of_import_and_on_several_threads(order, when):
    in_new_process(factorise_in_turn_and_at_once, when, *order.split())


def test_both_factorise_when_pytorch_makes_its_blas_global():
    in_new_process(factorise_in_turn_and_at_once, "after each import", "torch", "backplane", TORCH_USE_RTLD_GLOBAL="1")


def team_of_backplane(plugin):
    import backplane

    backplane.load(plugin)
    return set(backplane.call("team", 12).tolist())


def share_threads(plugin, first):
    importlib.import_module(first)
    import torch

    torch.ones(1 << 20).exp()
    running = set(map(int, os.listdir("/proc/self/task")))
    team = team_of_backplane(plugin)
    assert len(team) == 2 and team <= running, (team, running)


@needs_two_cpus
@pytest.mark.parametrize("first", ["backplane", "torch"])
def test_loops_run_on_the_threads_that_pytorch_has_started(build_dir, first):
    in_new_process(share_threads, build_dir / "tests/libteam.so", first)


def keep_thread_counts(plugin, first):
    importlib.import_module(first)
    import torch

    torch.set_num_threads(1)
    assert len(team_of_backplane(plugin)) == 2
    for count in (1, 3):
        torch.set_num_threads(count)
        check_factorisation(cholesky_of("backplane"))
        assert torch.get_num_threads() == count
        check_factorisation(cholesky_of("torch"))


@needs_two_cpus
@pytest.mark.parametrize("first", ["backplane", "torch"])
def test_pytorch_and_backplane_keep_their_own_numbers_of_threads(build_dir, first):
    in_new_process(keep_thread_counts, build_dir / "tests/libteam.so", first)


def factorise_in_a_child():
    cholesky = cholesky_of("backplane")
    import torch

    class Factorisations(torch.utils.data.Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, seed):
            check_factorisation(cholesky, seed)
            return seed

    torch.ones(1 << 20).exp()
    check_factorisation(cholesky)
    loader = torch.utils.data.DataLoader(Factorisations(), None, num_workers=1, multiprocessing_context="fork")
    assert list(loader) == [0, 1]


def test_a_forked_worker_of_a_data_loader_factorises_after_its_parent_has_used_threads():
    in_new_process(factorise_in_a_child)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
