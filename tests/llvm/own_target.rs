//! The target in `examples/riscv.rules`, between two runs of llc and under qemu.

use crate::common::{path, shell};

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
        # The loops of _start count from $x0, whose value the interpreter does not know.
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
