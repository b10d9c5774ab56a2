"""Kernels of two more packages, for `build-serving --list`. Nothing is tuned on them. The format is that of serving.py."""
from collections.abc import Iterator

Values = dict[str, object]
Case = tuple[str, str, str, Values, Values, int]

PACKAGES = ["unsloth==2026.10.9", "fla-core==0.6.2"]
GIVEN: Values = {
    "triton_tanh": "triton.language.extra.libdevice.tanh", "triton_cast": "triton.language.cast",
    **{name: f"triton.language.{name}" for name in ("exp", "exp2", "log", "log2")}}


def hip_cases(cpu: str) -> dict[str, list[str]]:
    return {}


def cases(cpu: str) -> Iterator[Case]:
    yield from unsloth("*fp8e4b8" if cpu == "gfx942" else "*fp8e4nv")
    yield from linear_attention()


def unsloth(f8: str) -> Iterator[Case]:
    at = "unsloth.kernels."
    types: Values = {"r|mu": "*fp32", "d?[XYW]|DW|[begh]": "*bf16"}
    rows: Values = {f"{name}_row_stride": 4096 for name in ("X", "Y", "dX", "dY")}
    rows |= dict(W_row_stride=1, r_row_stride=1, n_cols=4096, eps=1e-6, BLOCK_SIZE=4096, HAS_BIAS=True)
    yield "unsloth-rms_fwd", at + "rms_layernorm", "_rms_layernorm_forward", types, rows, 8
    yield "unsloth-layernorm_fwd", at + "layernorm", "layernorm_forward", types, rows, 8
    yield "unsloth-layernorm_bwd", at + "layernorm", "layernorm_backward", types, rows, 8
    yield "unsloth-swiglu_fwd", at + "swiglu", "_fg_kernel", types, dict(BLOCK_SIZE=1024), 4
    yield "unsloth-swiglu_bwd", at + "swiglu", "_DWf_DW_dfg_kernel", types, dict(BLOCK_SIZE=1024), 4
    yield "unsloth-geglu_fwd", at + "geglu", "_exact_forward_kernel", types, dict(BLOCK_SIZE=1024), 4
    yield "unsloth-geglu_bwd", at + "geglu", "_approx_backward_kernel", types, dict(BLOCK_SIZE=1024), 4
    types = {"A|B|w_ptr": f8, "As|Bs|s_ptr": "*fp32", "C|[xy]_ptr": "*bf16", "stride_(ak|bk|cn|As_k|Bs_k)": 1}
    tile: Values = dict(BLOCK_SIZE_M=64, BLOCK_SIZE_N=128, BLOCK_SIZE_K=128, GROUP_SIZE_M=8, BLOCK_N=8, BLOCK_K=512)
    yield "unsloth-fp8_mm", at + "fp8", "_w8a8_block_fp8_matmul", types, tile, 4
    yield "unsloth-fp8_gemv", at + "fp8", "_fp8_rowwise_gemv_kernel", types, tile, 4


def linear_attention() -> Iterator[Case]:
    at = "fla.ops."
    types: Values = {
        "cu_seqlens|chunk_indices|g_gamma|g_cumsum|sink_bias": None, "g|A|h0|ht|lse": "*fp32",
        "[qkvhoux]|beta": "*bf16", "scale": "fp32", "T": "I32"}
    sizes: Values = dict(B=1, H=16, HV=16, HQ=16, G=1, K=128, V=128, D=2048, USE_INITIAL_STATE=True, STORE_FINAL_STATE=True)
    chunk: Values = dict(sizes, BT=64, BK=64, BV=64, USE_G=True)
    yield "fla-chunk_output", at + "common.chunk_o", "chunk_fwd_kernel_o", types, chunk, 4
    yield "fla-chunk_kkt", at + "common.chunk_scaled_dot_kkt", "chunk_scaled_dot_kkt_fwd_kernel", types, chunk, 4
    yield "fla-hgrn", at + "hgrn.fused_recurrent", "fused_recurrent_hgrn_fwd_kernel", types, dict(sizes, BD=128), 2
    yield ("fla-delta_rule", at + "delta_rule.fused_recurrent", "fused_recurrent_delta_rule_fwd_kernel", types,
           dict(sizes, BK=128, BV=8), 1)
    yield "fla-attention", at + "attn.parallel", "parallel_attn_fwd_kernel", types, dict(sizes, BT=128, BS=32, BK=128, BV=128), 4
