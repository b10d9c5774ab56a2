//! The end of each command's `--help`. `tests/llvm/help.rs` runs every example.

pub(super) const EQMIR: &str = "\
Examples:
  eqmir compile kernel.ll --compare
  eqmir opt kernel.mir -o better.mir --stats
  llc-22 -mcpu=gfx1100 -stop-before=si-fold-operands kernel.ll -o - | eqmir opt -
  eqmir opt kernel.mir --rules mine.rules --explain

Exit status: 0 for success, 1 for a negative verdict, 2 for bad input or usage.";

pub(super) const COMPILE: &str = "\
Examples:
  eqmir compile kernel.ll --compare
  eqmir compile kernel.ll --mcpu gfx1100 --best -o kernel.hsaco --report kernel.html
  eqmir compile kernel.ll -S -o - --stats -- -fp-contract=fast";

pub(super) const WRAP: &str = "\
Examples:
  eqmir wrap --stats -- clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -O3 -nogpulib kernel.ll -o kernel.hsaco
  eqmir wrap --dry-run --rules mine.rules -- clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -flto kernel.ll";

pub(super) const OPT: &str = "\
Examples:
  eqmir opt kernel.mir -o better.mir --stats --check
  eqmir opt kernel.mir -o better.mir --report kernel.html
  eqmir opt kernel.mir -o /dev/null --why-not omod-f32 --fp-mode ieee=false
  eqmir opt kernel.mir -o /dev/null --dot kernel.dot --around %39";

pub(super) const CHECK: &str = "\
Examples:
  eqmir check kernel.mir better.mir --trials 64";

pub(super) const PIPELINE: &str = "\
Examples:
  llc-22 -O3 -mcpu=cortex-m7 -stop-before=pipeliner loop.ll -o loop.mir
  eqmir pipeline loop.mir -o faster.mir --stats --report loop.html
  eqmir pipeline loop.mir --expander peel";

pub(super) const PRELEGALIZE: &str = "\
Examples:
  eqmir prelegalize spirv.mir -o typed.mir
  eqmir prelegalize spirv.mir --simplify --stats";

pub(super) const MINE: &str = "\
Examples:
  eqmir mine kernel.mir --length 3 --top 10";

pub(super) const DISCOVER: &str = "\
Examples:
  eqmir discover kernel.ll --budget 10 --no-cache -o found.rules
  eqmir opt kernel.mir -o better.mir --rules found.rules --stats";

pub(super) const DESCRIBE: &str = "\
Examples:
  eqmir describe V_FMA_F32_e64 --mcpu gfx1100
  eqmir describe VMLAS --mcpu cortex-a9";

pub(super) const COMPLETIONS: &str = "\
Examples:
  source <(eqmir completions bash)
  eqmir completions zsh > _eqmir";

pub(super) const RULES: &str = "\
Examples:
  eqmir rules check mine.rules && eqmir rules prove mine.rules";

pub(super) const RULES_LIST: &str = "\
Examples:
  eqmir rules list mine.rules";

pub(super) const RULES_EXPORT: &str = "\
Examples:
  eqmir rules export edited
  eqmir opt kernel.mir --no-default-rules --rules edited";

pub(super) const RULES_CHECK: &str = "\
Examples:
  eqmir rules check mine.rules";

pub(super) const RULES_PROVE: &str = "\
Examples:
  eqmir rules prove mine.rules --timeout 10
  eqmir rules prove --only negated-select --verbose";

pub(super) const RULES_TEST: &str = "\
Examples:
  eqmir rules test mine.rules --cases 100 --functions 20
  eqmir rules test mine.rules --update";

pub(super) const RULES_FMT: &str = "\
Examples:
  eqmir rules fmt mine.rules
  eqmir rules fmt --check mine.rules";

pub(super) const RULES_LSP: &str = "\
Examples:
  eqmir rules lsp --rules mine.rules < /dev/null";

pub(super) const TARGET: &str = "\
Examples:
  eqmir target riscv64 --mcpu generic-rv64 --mattr +m,+zba -o rv64.rules
  eqmir target aarch64 --mcpu generic -o aarch64.rules";
