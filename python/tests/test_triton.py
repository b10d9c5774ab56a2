import pytest

START = "import eqmir, softmax; from softmax import build, GPUTarget\n"
SHOW = "import softmax; print(softmax.build().asm['amdgcn'])"


@pytest.mark.parametrize(("cpu", "lanes"), [("gfx942", 64), ("gfx1100", 32), ("gfx1201", 32)])
def test_enabling_changes_the_code_and_disabling_restores_it(python, cpu, lanes):
    python(START + f"""
target = GPUTarget("hip", "{cpu}", {lanes})
theirs = build(target)
eqmir.triton.enable(check=True)
ours = build(target)
assert ours.asm["hsaco"] != theirs.asm["hsaco"] and ours.hash != theirs.hash
assert ours.asm["llir"] == theirs.asm["llir"]
eqmir.triton.disable()
assert build(target).hash == theirs.hash
""")


def test_the_variable_does_what_the_call_does(python, tmp_path):
    asks_first = "import importlib.util; assert importlib.util.find_spec('triton')\n"
    by_variable = python(asks_first + SHOW, EQMIR_TRITON="1")
    assert by_variable == python("import eqmir; eqmir.triton.enable()\n" + SHOW, TRITON_CACHE_DIR=str(tmp_path / "new"))
    assert by_variable != python(SHOW, EQMIR_TRITON="0")


def test_the_cache_key_follows_the_plugin_and_every_rule_file(python):
    python(START + """
import os, pathlib, shutil
rules = pathlib.Path("set/sub")
rules.mkdir(parents=True)
write = lambda name, weight: (rules / name).write_text(f"(eqmir-rules 1 amdgpu) (weight pressure {weight})")
write("a.rules", 1)
os.environ["EQMIR_PLUGIN"] = shutil.copy(eqmir._command.COMMAND.with_name("libeqmir_llvm.so"), "./copy.so")
eqmir.triton.enable(rules="set")
keys = [build().hash]
assert build().hash == keys[0]
for change in (
    lambda: write("a.rules", 2),
    lambda: write("b.rules", 3),
    (rules / "a.rules").unlink,
    lambda: os.system("echo >>copy.so"),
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
run = eqmir.triton.run
eqmir.triton.enable()
eqmir.triton.run = lambda arguments, *rest: print(*arguments) or run(arguments, *rest)
build()
"""
    assert " -disable-lsr -disable-machine-licm" in python(script, DISABLE_LLVM_OPT="disable-lsr,disable-machine-licm")


def test_code_that_triton_cannot_assemble_is_dropped(python):
    script = "import eqmir; eqmir.triton.enable(); eqmir.triton._better = lambda *_: 'v_no_such_thing v0'\n" + SHOW
    assert python(script, "Triton's assembler rejects ours") == python(SHOW)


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
    script = "import eqmir, os; eqmir.triton.enable(); os.environ['EQMIR_LLC'] = 'absent'\n" + SHOW
    assert python(script, "softmax keeps Triton's code") == python(SHOW)
