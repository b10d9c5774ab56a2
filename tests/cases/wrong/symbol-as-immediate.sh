#!/bin/sh
# Nor may a true rule put a symbol in a field that only holds a small constant.
set -e
work=$(mktemp -d); trap 'rm -r "$work"' EXIT; cd "$work"
echo '(eqmir-rules 1 arm) (rule xor-constant (t2EORrr ?x (t2MOVi32imm ?a)) => (t2EORri ?x ?a))' > mine.rules
echo 'int g; int f(int x) { return x ^ (int)&g; }' > f.c
"$EQMIR" wrap --rules mine.rules -- clang-22 --target=thumbv7em-none-eabihf -mcpu=cortex-m4 -O2 -Werror -S f.c
grep -q 'movt' f.s
