//! The recipes of `docs/plugin.md` for compilers that are not clang.

use crate::{Project, assert_has};

#[test]
#[ignore = "needs LLVM 23, and IREE from scripts/install-tools"]
fn irees_kernels_compile() {
    let script = "${XDG_CACHE_HOME:-$HOME/.cache}/eqmir/iree/bin/iree-compile product.mlir -o product.vmfb \
            --iree-hal-target-device=hip --iree-rocm-target=gfx942 --iree-hal-dump-executable-intermediates-to=ir
        eqmir compile ir/*.optimized.ll --mcpu gfx942 --compare --stats -o product.hsaco
        test -s product.hsaco";
    let ran = Project::new().run(script);
    assert_has(&ran.stderr, "eqmir: product_dispatch_0");
    assert_has(&ran.ok(), "of the cycles");
}

#[test]
#[ignore = "needs LLVM 22"]
fn rust_firmware_is_optimized_in_its_link() {
    let script = r#"RUSTC_BOOTSTRAP=1 rustc firmware.rs --edition 2024 --crate-type bin -Zcrate-attr=no_main -O \
            --target thumbv7em-none-eabihf -Ctarget-cpu=cortex-m7 -Clinker-plugin-lto -Clinker=ld.lld-22 \
            -Clink-arg=--entry=cube -Clink-arg=-mllvm=-unroll-count=1 -Clink-arg=-mllvm=-load="$LIB" -Clink-arg=-mllvm=-eqmir-stats -Wlinker-messages"#;
    let ran = Project::new().run(script);
    assert_has(&ran.stderr, "pipelined by");
    ran.ok();
}
