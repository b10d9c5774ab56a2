"""What check-cmsis and score-cmsis share: Arm's CMSIS-DSP, and running tools."""
import fcntl
import hashlib
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

VERSION = "1.10.3"
SHA256 = "307d32298faa7c58db912851027fce35f886fec7eb1a27c4b309ce1a97f47519"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "eqmir" / "cmsis"


def run(*command: object, stdin: str | None = None) -> subprocess.CompletedProcess[str]:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, input=stdin, timeout=1200, check=False)
    if done.returncode or "load request ignored" in done.stderr or "warning: eqmir" in done.stderr:
        sys.exit(f"{done.stderr[:4000]}\nfailed: {shlex.join(words)}")
    return done


def fetch() -> Path:
    """Arm's source package of the library, unpacked."""
    root = CACHE / f"cmsisdsp-{VERSION}"
    CACHE.mkdir(parents=True, exist_ok=True)
    # The tests run this from several processes at once.
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            download(root)
    return root


def download(root: Path) -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        run(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary=cmsisdsp",
            f"--dest={scratch}", f"cmsisdsp=={VERSION}")
        archive = Path(scratch) / f"{root.name}.tar.gz"
        if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
            sys.exit(f"{archive.name} is not the release that this script knows")
        with tarfile.open(archive) as packed:
            packed.extractall(scratch)
        (Path(scratch) / root.name).rename(root)
