import pytest

START = "import eqmir, softmax; from softmax import build, GPUTarget\n"
SHOW = "import softmax; print(softmax.build().asm['amdgcn'])"


both_tritons = pytest.mark.parametrize("triton", ["oldest", "newest"])


@both_tritons
@pytest.mark.parametrize(("cpu", "lanes"), [("gfx942", 64), ("gfx1100", 32), ("gfx1201", 32)])
def test_enabling_changes_the_code_and_disabling_restores_it(python, triton, cpu, lanes):
    python(START + f"""
target = GPUTarget("hip", "{cpu}", {lanes})
theirs = build(target)
eqmir.triton.enable(check=True)
ours = build(target)
assert ours.asm["hsaco"] != theirs.asm["hsaco"] and ours.hash != theirs.hash
assert ours.asm["llir"] == theirs.asm["llir"]
eqmir.triton.disable()
assert build(target).hash == theirs.hash
""", triton=triton)


@both_tritons
def test_a_kernel_says_what_became_of_it_also_from_the_cache(python, triton):
    script = START + "print(build().metadata.eqmir)"
    said = python(script, "eqmir: softmax on gfx942 takes 0.", triton, EQMIR_TRITON="log")
    assert said == python(script, None, triton, EQMIR_TRITON="log")
    assert python(script, None, triton, EQMIR_TRITON="best").startswith("takes 0.")


def test_an_unknown_gpu_draws_one_warning(python):
    assert python(START + """
import warnings
eqmir.triton.enable()
with warnings.catch_warnings(record=True) as issued:
    warnings.simplefilter("always")
    kernels = [build(GPUTarget("hip", "gfx1250", 32)) for _ in range(2)]
print(len(issued), kernels[1].metadata.eqmir)
""", triton="newest", TRITON_ALWAYS_COMPILE="1") == "1 keeps Triton's code: eqmir does not know gfx1250\n"


def test_a_later_triton_is_tried_and_an_earlier_one_refused(python):
    script = START + "import triton; triton.__version__ = '{}'\ntry: eqmir.triton.enable(); print(build().metadata.eqmir)\n"
    script += "except eqmir.Error as error: print(error)"
    assert python(script.format("4.1.0+git1"), triton="newest").startswith("takes 0.")
    assert "needs Triton 3.6 or later" in python(script.format("3.5.1"))


@both_tritons
@pytest.mark.parametrize(("fault", "verdict", "code"), [("none", "same", False), ("ours", "DIFFERENT", True), ("both", "unsteady", False)])
def test_a_program_is_measured_through_the_driver(python, triton, fault, verdict, code):
    script = f"import sys, eqmir; sys.argv = ['', 'stand_in.py', '{fault}']\ntry: eqmir.measure.main()\n"
    own, line, status = python(script + "except SystemExit as end: print(end.code)", triton=triton).splitlines()
    assert line.startswith(f"softmax: results {verdict}; 2.0000 -> 1.5000 ms, measured 0.750; it takes 0.")
    assert (own, status) == ("two launches counted", str(code))


def test_the_variable_does_what_the_call_does(python, tmp_path):
    asks_first = "import importlib.util; assert importlib.util.find_spec('triton')\n"
    by_variable = python(asks_first + SHOW, EQMIR_TRITON="1")
    assert by_variable == python("import eqmir; eqmir.triton.enable()\n" + SHOW, TRITON_CACHE_DIR=str(tmp_path / "new"))
    assert by_variable != python(SHOW, EQMIR_TRITON="0")


def test_the_cache_key_follows_the_code_generator_and_every_rule_file(python):
    python(START + """
import pathlib, shutil
rules = pathlib.Path("set/sub")
rules.mkdir(parents=True)
write = lambda name, weight: (rules / name).write_text(f"(eqmir-rules 1 amdgpu) (weight pressure {weight})")
write("a.rules", 1)
eqmir._command.COMMAND = pathlib.Path(shutil.copytree(eqmir._command.COMMAND.parent, "bin"), "eqmir").absolute()
def change_build():
    with open("bin/eqmir-llc", "r+b") as file:
        file.seek(15)
        file.write(b"x")
eqmir.triton.enable(rules="set")
keys = [build().hash]
assert build().hash == keys[0]
for change in (
    lambda: write("a.rules", 2),
    lambda: write("b.rules", 3),
    (rules / "a.rules").unlink,
    change_build,
):
    change()
    keys.append(build().hash)
assert len(set(keys)) == 5
""")


def test_the_dump_shows_the_code_that_runs(python):
    printed = python(SHOW, EQMIR_TRITON="1", AMDGCN_ENABLE_DUMP="1")
    code = python(SHOW, EQMIR_TRITON="1")
    assert printed == "// -----// AMDGCN Dump //----- //\n" + code + code
    assert code != python(SHOW)


def test_llvms_optimizations_can_be_switched_off(python):
    assert python(SHOW, EQMIR_TRITON="1", DISABLE_LLVM_OPT="1") == python(SHOW, DISABLE_LLVM_OPT="1")
    script = START + """
run = eqmir._kernels.run_quietly
eqmir.triton.enable()
eqmir._kernels.run_quietly = lambda arguments, *rest: print(*arguments) or run(arguments, *rest)
build()
"""
    assert " -disable-lsr -disable-machine-licm" in python(script, DISABLE_LLVM_OPT="disable-lsr,disable-machine-licm")


@both_tritons
def test_code_that_cannot_be_assembled_is_dropped(python, triton):
    script = "import eqmir; eqmir.triton.enable(); eqmir._kernels._against = lambda *_: ('v_no_such_thing v0', '')\n" + SHOW
    assert python(script, "softmax keeps Triton's code", triton) == python(SHOW, triton=triton)


def test_other_back_ends_are_left_alone(python):
    python(START + """
from triton.compiler.compiler import make_backend
key = lambda: make_backend(GPUTarget("cuda", 80, 32)).hash()
before = key()
eqmir.triton.enable()
assert key() == before
""")


def test_a_missing_llc_raises_or_warns(python):
    script = START + "try: eqmir.triton.enable()\nexcept eqmir.Error as error: print(error)"
    assert "cannot find absent" in python(script, EQMIR_LLC="absent")
    assert python(SHOW, "EQMIR_TRITON has no effect", EQMIR_TRITON="1", EQMIR_LLC="absent") == python(SHOW)


def test_a_kernel_that_fails_keeps_tritons_code(python):
    script = "import eqmir, os; eqmir.triton.enable(); os.environ['DISABLE_LLVM_OPT'] = 'no-such-flag'\n" + SHOW
    assert python(script, "softmax keeps Triton's code", "newest") == python(SHOW, triton="newest")
