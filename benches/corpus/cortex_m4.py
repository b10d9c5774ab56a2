"""The cycles of executed Thumb-2 code on Cortex-M4, by the timings in Arm's manual."""
import re

SLOW = {"(ld|st)rd": 3, "[su]div": 7, "v(div|sqrt)": 14, r"vf?n?m(l?[as])\.": 3}
REFILL = 2


def cycles(executed: list[str], taken: int) -> int:
    """A load holds the core for two cycles whatever follows, unless it follows a load that does not give its address."""
    total, loaded = REFILL * taken, ""
    for instruction in executed:
        name, operands = [*instruction.split(None, 1), ""][:2]
        address = re.findall(r"\w+", operands.partition("[")[2])
        is_load = bool(re.match(r"v?ldr(?!d)", name))
        is_slow_store = re.match(r"v?str(?!d)", name) and (name[0] == "v" or re.search(r"\[\w+, \w", operands))
        if is_load or is_slow_store:
            total += 1 if loaded and loaded not in address else 2
        elif "{" in operands:
            total += 2 + operands.partition("{")[2].count(",")
        else:
            total += next((count for pattern, count in SLOW.items() if re.match(pattern, name)), 1)
        loaded = operands.split(",")[0] if is_load else ""
    return total
