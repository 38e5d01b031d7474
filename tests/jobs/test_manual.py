"""The manual's commands for clusters run as written, on real ones."""

import pytest
from support.manual import commands, type_in, write_project


def assert_each_runs(backend, real_names):
    write_project()
    printed = [type_in(line, real_names) for line in commands(backend) if " list " not in line]
    assert len(printed) > 1
    assert all("loss NaN" in each for each in printed)


@pytest.mark.slurm
def test_on_slurm(slurm, tmp_path):
    theirs = slurm.submit("--hold", script="echo loss NaN", cwd=tmp_path)
    type_in(f"jupyter consolelog status slurm:{theirs}")  # Before this cluster forgets it.
    slurm.run("scontrol", "release", theirs)
    assert_each_runs("slurm", {"=gpu": "=debug", "1234": theirs})


@pytest.mark.ray
def test_on_ray(cluster):
    theirs = cluster.submit("echo loss NaN")
    real_names = {"http://head:8265": cluster.url, "raysubmit_Xw3Fq": theirs}
    assert_each_runs("ray", real_names)
    (listing,) = (line for line in commands("ray") if " list " in line)
    assert theirs in type_in(listing, real_names)
