"""A second model of Cortex-M7's time, for a list of executed instructions. It shares no code with eqmir's.

llvm-mca writes results back in order, so that a long instruction holds up the short ones behind it. This
model does not. It has two hazards that were measured on an STM32H743 and that llvm-mca lacks: a
multiply-accumulate pairs with no VLDR or VSTR, and keeps a VADD waiting for three cycles. Latencies are llvm-mca's.
"""
import re
from collections import Counter, defaultdict
from typing import NamedTuple


class Kind(NamedTuple):
    mnemonics: str
    unit: str
    latency: int
    double_latency: int = 0
    accumulator_wait: int = 0  # how long after issue it reads what it adds to


KINDS = [
    Kind(r"vf?n?m(l?[as])\.f", "float", 6, 11, 3),
    Kind(r"v(div|sqrt)", "float", 16, 30),
    Kind(r"vn?mul", "float", 3, 7),
    Kind(r"v(add|sub|cvt|rint)", "float", 3, 4),
    Kind(r"v?(ld|pop)", "load", 2),
    Kind(r"v?(st|push)", "store", 1),
    Kind(r"v", "move", 1),
    Kind(r"[su]div", "multiply", 7),
    Kind(r"[su]?m?ml[as]|umaal", "multiply", 2, 0, 1),
    Kind(r"[su]?m?mu", "multiply", 2),
    Kind(r"(b|bl|bl?x|cbn?z|b(eq|ne|hs|lo|mi|pl|v[sc]|hi|ls|[gl][et]))(\.w)?$", "branch", 1),
    Kind(r"", "integer", 1),
]
UNITS = {"integer": 2, "load": 2, "move": 2}  # and one of each other kind
ISSUE_WIDTH, STORE_WAIT, ADD_WAIT = 2, 2, 3


def registers(text: str) -> list[str]:
    names: list[str] = []
    for name in re.findall(r"\b([rsd]\d+|lr|sp)\b", text):
        names += [f"s{2 * int(name[1:]) + half}" for half in (0, 1)] if name[0] == "d" else [name]
    return names


def operands(mnemonic: str, text: str, kind: Kind) -> tuple[list[str], dict[str, int]]:
    """The registers that it writes, and those that it reads, each with how long after issue."""
    if kind.unit in ("load", "store"):
        parts = re.match(r"([^\[{]*)([\[{]?)(.*)", text)
        before, bracket, after = parts.groups() if parts else ("", "", "")
        data, address = (registers(after), registers(before)) if bracket == "{" else (registers(before), registers(after))
        reads = dict.fromkeys(address, 0)
        return (data, reads) if kind.unit == "load" else ([], dict.fromkeys(data, STORE_WAIT) | reads)
    each = [registers(operand) for operand in text.split(",")]
    has_none = kind.unit == "branch" or re.match(r"v?cm[pn]|tst|teq", mnemonic)
    count = 0 if has_none else 2 if re.match(r"[su]m(ull|lal|lsld|aal)", mnemonic) else 1
    written, read = sum(each[:count], []), each[count:]
    if kind.accumulator_wait:
        added = read.pop() if len(read) > 2 else written
        return written, dict.fromkeys(added, kind.accumulator_wait) | dict.fromkeys(sum(read, []), 0)
    is_also_read = len(each) == 2 and re.match(r"(add|sub|and|orr|eor|bic|adc|sbc|ls[lr]|asr|movt)", mnemonic)
    return written, dict.fromkeys(sum(read, written if is_also_read else []), 0)


def cycles(executed: list[str]) -> int:
    ready: dict[str, int] = defaultdict(int)
    last: dict[str, int] = defaultdict(lambda: -ADD_WAIT - 1)
    now, taken = 0, Counter[str]()
    for line in executed:
        mnemonic, text = (line.split(None, 1) + [""])[:2]
        kind = next(kind for kind in KINDS if re.match(kind.mnemonics, mnemonic))
        written, read = operands(mnemonic, text, kind)
        is_double = kind.double_latency > 0 and "f64" in mnemonic
        role = "accumulate" if kind is KINDS[0] else mnemonic[:4]
        waits = {"accumulate": max(last["vldr"], last["vstr"]) + 1, "vldr": last["accumulate"] + 1,
                 "vstr": last["accumulate"] + 1, "vadd": last["accumulate"] + ADD_WAIT + 1}
        is_full = taken.total() >= ISSUE_WIDTH or taken[kind.unit] >= UNITS.get(kind.unit, 1) or (is_double and taken.total() > 0)
        start = max(now + is_full, waits.get(role, 0), *(ready[name] - wait for name, wait in read.items()))
        if start > now:
            now, taken = start, Counter()
        last[role] = now
        if "{" in text:
            now += (len(registers(text[text.index("{"):])) - 1) // 2
        taken[kind.unit] += ISSUE_WIDTH if is_double or "{" in text else 1
        ready.update(dict.fromkeys(written, now + (kind.double_latency if is_double else kind.latency)))
    return now + 1
