//! Described targets under qemu: one written by hand between two runs of llc, and generated ones inside clang.

use crate::common::{path, plugin, shell};

#[test]
#[ignore = "needs LLVM 22, z3 and qemu"]
fn real_code_gets_shorter_and_gives_the_same_results() {
    let folder = tempfile::tempdir().unwrap();
    let (source, rules) = (path("tests/llvm/kernels/riscv.c"), path("examples/riscv.rules"));
    let script = format!(
        "clang-22 --target=riscv64 -march=rv64im -mabi=lp64 -mcmodel=medany -O2 -g -ffreestanding -S -emit-llvm '{source}' -o all.ll
        llc-22 -O2 -stop-after=finalize-isel all.ll -o - | sed 's/,-zb[ab],/,/; s/,-zb[ab],/,/' > stock.mir
        eqmir rules prove '{rules}'
        eqmir discover stock.mir --rules '{rules}' --disable with-not --mattr=+zbb --budget 20 --no-cache -o found.rules
        grep -q '=> (ANDN ' found.rules
        eqmir opt stock.mir --rules '{rules}' --mattr=+zba,+zbb -o ours.mir
        # This description has no `constant` for $x0, from which the loops of _start count.
        {{ eqmir check stock.mir ours.mir --rules '{rules}' --mattr=+zba,+zbb || true; }} | grep '6 agree, 0 differ'
        for side in stock ours; do
          llc-22 -O2 -mattr=+zba,+zbb -start-after=finalize-isel -verify-machineinstrs -filetype=obj $side.mir -o $side.o
          ld.lld-22 $side.o -o $side
          qemu-riscv64 -cpu rv64,zba=true,zbb=true $side > $side.bin
        done
        cmp stock.bin ours.bin; test $(wc -c < ours.bin) = 4096
        size() {{ llvm-size-22 -A $1.o | awk '/^.text/ {{ print $2 }}'; }}
        test $(size ours) -le $(($(size stock) - 40))"
    );
    shell(folder.path(), &script).ok();
}

#[test]
#[ignore = "needs LLVM 22, z3 and qemu"]
fn a_generated_description_and_a_few_rules_shorten_c_inside_clang() {
    plugin();
    let source = path("tests/llvm/kernels/described.c");
    for (triple, cpu, flags, rules) in [
        ("riscv64", "generic-rv64 --mattr +m", "-march=rv64im -mabi=lp64", "examples/rv64.rules"),
        ("aarch64", "generic", "", "examples/aarch64.rules"),
    ] {
        let (folder, rules) = (tempfile::tempdir().unwrap(), path(rules));
        assert!(std::fs::read_to_string(&rules).unwrap().lines().count() < 60);
        let script = format!(
            "eqmir target {triple} --mcpu {cpu} -o target.rules
            eqmir rules fmt --check target.rules
            eqmir rules prove target.rules '{rules}'
            compile=(clang-22 --target={triple}-linux-gnu {flags} -O2 -g -nostdlib -static -fuse-ld=lld '{source}')
            \"${{compile[@]}}\" -o stock
            eqmir wrap --stats --check --rules target.rules --rules '{rules}' -- \\
              \"${{compile[@]}}\" -Xclang -mllvm -Xclang -verify-machineinstrs -o ours 2> said
            cat said; grep -q 'rejoin: improved.*rejoin-bits' said
            test {triple} = riscv64 || grep -q 'shortfall: improved.*negate-difference' said
            test $(grep -c warning said) = 0
            qemu-{triple} stock > stock.bin; qemu-{triple} ours > ours.bin
            cmp stock.bin ours.bin; test $(wc -c < ours.bin) = 2048
            count() {{ llvm-objdump-22 -d $1 | grep -c '^ *[0-9a-f]*:'; }}
            test $(count ours) -le $(($(count stock) - 5))"
        );
        shell(folder.path(), &script).ok();
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn other_back_ends_are_described_too_and_a_wrong_name_is_an_error() {
    plugin();
    let script = "for each in x86_64:x86-64 powerpc64le:pwr9 mips:mips32r2 riscv32:generic-rv32 s390x:z13; do
          eqmir target ${each%:*} --mcpu ${each#*:} -o target.rules
          eqmir rules check target.rules; test $(grep -c '(opcode' target.rules) -gt 20
        done
        { eqmir target aarch64 --mcpu cortex-z9 -o new.rules || true; } 2>&1 | grep \"'cortex-z9' is not a recognized\"
        test ! -e new.rules";
    shell(tempfile::tempdir().unwrap().path(), script).ok();
}
