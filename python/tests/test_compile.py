import subprocess

import pytest
from conftest import NEWEST

READ = "import eqmir; ir = open('quantized.ll').read()\n"


def test_the_wheel_has_the_command_and_its_code_generator(environment, python, tmp_path):
    command = [environment / "bin/eqmir", "compile", "quantized.ll", "-S", "-o", "-"]
    assembly = subprocess.check_output(command, cwd=tmp_path, text=True, env={"PATH": ""})
    assert python(READ + "print(eqmir.compile(ir, cpu='gfx1100'), end='')") == assembly
    assert python(READ + "print(eqmir.compile(ir, disable='rewriting'), end='')") != assembly


def test_auditwheel_accepts_the_tag(environment):
    [wheel] = environment.parent.glob("*.whl")
    said = subprocess.check_output([NEWEST / "bin/auditwheel", "show", wheel], text=True)
    assert f'platform tag: "{wheel.stem.split("-")[-1]}"' in " ".join(said.split())


def test_objects_and_code_objects_come_as_bytes(python):
    script = "for kind in 'object', 'code-object': code = eqmir.compile(ir.encode(), output=kind); print(code[1:4], code[16])"
    assert python(READ + script) == "b'ELF' 1\nb'ELF' 3\n"


@pytest.mark.parametrize(("call", "message"), [
    ("'define nonsense', cpu='gfx942'", ":1:8: error: expected type"),
    ("ir, cpu='gfx942'", "was made for gfx1100"),
    ("ir, rules='absent.rules'", "absent.rules"),
    ("ir, disable='no-such-rule'", "no-such-rule"),
    ("ir, output='text'", "must be one of"),
])
def test_a_failure_is_an_exception(python, call, message):
    assert message in python(READ + f"try: eqmir.compile({call})\nexcept eqmir.Error as error: print(error)")


def test_an_interrupted_call_ends_llc(python, tmp_path):
    llc = tmp_path / "llc"
    llc.write_text('#!/bin/sh\necho $$ >started\nkill -INT $CALLER\nexec sleep 600\n')
    llc.chmod(0o755)
    script = READ + """
import os, pathlib, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["CALLER"] = str(os.getpid())
try: eqmir.compile(ir)
except KeyboardInterrupt:
    status = pathlib.Path("/proc", open("started").read().strip(), "status")
    print(not status.exists() or "zombie" in status.read_text())
"""
    assert python(script, EQMIR_LLC=str(llc)) == "True\n"
