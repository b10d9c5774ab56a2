"""Builds the wheel and installs it in a new environment, which sees the Triton of this one or of the newest."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# scripts/install-tools makes both.
NEWEST = Path(f"{sys.prefix}-newest")
TRITONS = {"oldest": sysconfig.get_path("purelib"), "newest": sysconfig.get_path("purelib", vars={"base": NEWEST})}


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a place")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-build-isolation", "--no-index", "-w", folder, ROOT / "python"], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    install = ["--python", folder / "venv/bin/python", "install", "--no-index", *folder.glob("*.whl")]
    subprocess.run([*pip, *install], check=True)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "a-triton.pth").write_text("import os, sys; sys.path.append(os.environ.get('TRITON_FOLDER', '/absent'))")
    return folder / "venv"


@pytest.fixture
def python(environment, tmp_path):
    """Runs a script there, beside the examples, and gives what it printed. A warning is an error. Nothing is on the path."""
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_name("stand_in.py"), tmp_path)

    def run(script, warns=None, triton="oldest", **variables):
        own = {"TRITON_CACHE_DIR": str(tmp_path / "cache"), "TRITON_FOLDER": TRITONS[triton], "PATH": ""}
        # Triton 3.9 warns unless this is set.
        own["TRITON_DEFAULT_FP_FUSION"] = "1"
        variables = os.environ | own | variables
        command = [environment / "bin/python", "-c", script]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert warns in done.stderr if warns else done.stderr == "", done.stderr
        return done.stdout

    return run
