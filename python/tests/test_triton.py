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


def test_rules_are_part_of_the_cache_key(python):
    python(START + """
keys = set()
for weight in 1, 2, 2:
    open("mine.rules", "w").write(f"(eqmir-rules 1 amdgpu) (weight pressure {weight})")
    eqmir.triton.enable(rules="mine.rules")
    keys.add(build().hash)
assert len(keys) == 2
""")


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
