"""Machine-learning kernels in Triton, compiled ahead of time: triton_kernels.py FOLDER CPU."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

C = tl.constexpr


@triton.jit
def matmul(A, B, Cp, M, N, K, sam, sbk, scm, BM: C, BN: C, BK: C, G: C, ACT: C):
    pid = tl.program_id(0)
    nm = tl.cdiv(M, BM)
    nn = tl.cdiv(N, BN)
    gid = pid // (G * nn)
    first = gid * G
    gs = min(nm - first, G)
    pm = first + ((pid % (G * nn)) % gs)
    pn = (pid % (G * nn)) // gs
    om = (pm * BM + tl.arange(0, BM)) % M
    on = (pn * BN + tl.arange(0, BN)) % N
    ok = tl.arange(0, BK)
    a = A + om[:, None] * sam + ok[None, :]
    b = B + ok[:, None] * sbk + on[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, tl.cdiv(K, BK)):
        x = tl.load(a, mask=ok[None, :] < K - k * BK, other=0.0)
        y = tl.load(b, mask=ok[:, None] < K - k * BK, other=0.0)
        acc = tl.dot(x, y, acc)
        a += BK
        b += BK * sbk
    if ACT:
        acc = acc * tl.sigmoid(1.702 * acc)
    cm = pm * BM + tl.arange(0, BM)
    cn = pn * BN + tl.arange(0, BN)
    tl.store(
        Cp + scm * cm[:, None] + cn[None, :], acc.to(Cp.dtype.element_ty), mask=(cm[:, None] < M) & (cn[None, :] < N)
    )


@triton.jit
def scaled_mm(A, B, Cp, SA, SB, M, N, K, sam, sbn, scm, BM: C, BN: C, BK: C, INT: C):
    om = tl.program_id(0) * BM + tl.arange(0, BM)
    on = tl.program_id(1) * BN + tl.arange(0, BN)
    ok = tl.arange(0, BK)
    a = A + om[:, None] * sam + ok[None, :]
    b = B + on[None, :] * sbn + ok[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K // BK):
        sa = tl.load(SA + om * (K // BK) + k)
        sb = tl.load(SB + (on // 128) * (K // BK) + k)
        acc += tl.dot(tl.load(a), tl.load(b)).to(tl.float32) * sa[:, None] * sb[None, :]
        a += BK
        b += BK
    tl.store(Cp + scm * om[:, None] + on[None, :], acc.to(Cp.dtype.element_ty))


@triton.jit
def w4a16(A, Q, S, Z, Cp, M, N, K, BM: C, BN: C, BK: C):
    om = tl.program_id(0) * BM + tl.arange(0, BM)
    on = tl.program_id(1) * BN + tl.arange(0, BN)
    ok = tl.arange(0, BK)
    a = A + om[:, None] * K + ok[None, :]
    q = Q + (ok[:, None] // 8) * N + on[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K // BK):
        g = k * BK // 128
        s = tl.load(S + g * N + on)
        z = (tl.load(Z + g * (N // 8) + on // 8) >> ((on % 8) * 4)) & 15
        w = (tl.load(q) >> ((ok % 8) * 4)[:, None]) & 15
        w = (w - z[None, :]).to(s.dtype) * s[None, :]
        acc = tl.dot(tl.load(a, mask=om[:, None] < M, other=0.0), w, acc)
        a += BK
        q += (BK // 8) * N
    tl.store(Cp + N * om[:, None] + on[None, :], acc.to(Cp.dtype.element_ty), mask=om[:, None] < M)


@triton.jit
def softmax(Y, X, sx, sy, rows, cols, B: C):
    for r in tl.range(tl.program_id(0), rows, tl.num_programs(0)):
        o = tl.arange(0, B)
        x = tl.load(X + r * sx + o, mask=o < cols, other=-float("inf")).to(tl.float32)
        e = tl.exp(x - tl.max(x, 0))
        tl.store(Y + r * sy + o, e / tl.sum(e, 0), mask=o < cols)


@triton.jit
def layernorm(X, Y, W, Bi, Mean, Rstd, stride, N, eps, B: C):
    row = tl.program_id(0)
    X += row * stride
    Y += row * stride
    m = tl.zeros([B], tl.float32)
    for off in range(0, N, B):
        c = off + tl.arange(0, B)
        m += tl.load(X + c, mask=c < N, other=0.0).to(tl.float32)
    mean = tl.sum(m, 0) / N
    v = tl.zeros([B], tl.float32)
    for off in range(0, N, B):
        c = off + tl.arange(0, B)
        x = tl.load(X + c, mask=c < N, other=0.0).to(tl.float32)
        x = tl.where(c < N, x - mean, 0.0)
        v += x * x
    rstd = 1 / tl.sqrt(tl.sum(v, 0) / N + eps)
    tl.store(Mean + row, mean)
    tl.store(Rstd + row, rstd)
    for off in range(0, N, B):
        c = off + tl.arange(0, B)
        k = c < N
        x = tl.load(X + c, mask=k, other=0.0).to(tl.float32)
        tl.store(Y + c, (x - mean) * rstd * tl.load(W + c, mask=k) + tl.load(Bi + c, mask=k), mask=k)


@triton.jit
def swiglu(G, U, Y, n, B: C):
    o = tl.program_id(0) * B + tl.arange(0, B)
    g = tl.load(G + o, mask=o < n).to(tl.float32)
    tl.store(Y + o, g * tl.sigmoid(g) * tl.load(U + o, mask=o < n).to(tl.float32), mask=o < n)


@triton.jit
def dropout(X, Y, n, p, seed, B: C):
    o = tl.program_id(0) * B + tl.arange(0, B)
    x = tl.load(X + o, mask=o < n)
    tl.store(Y + o, tl.where(tl.rand(seed, o) > p, x / (1 - p), 0.0), mask=o < n)


@triton.jit
def fp8quant(X, Y, S, B: C):
    r = tl.program_id(0) * 16 + tl.arange(0, 16)
    o = r[:, None] * B + tl.arange(0, B)[None, :]
    x = tl.load(X + o).to(tl.float32)
    s = tl.maximum(tl.max(tl.abs(x), 1), 1e-10) / 240.0
    tl.store(Y + o, tl.clamp(x / s[:, None], -240.0, 240.0).to(Y.dtype.element_ty))
    tl.store(S + r, s)


@triton.jit
def flash(Q, K, V, Out, L, scale, sh, N, D: C, BM: C, BN: C, CAUSAL: C):
    sm = tl.program_id(0)
    base = tl.program_id(1).to(tl.int64) * sh
    om = sm * BM + tl.arange(0, BM)
    on = tl.arange(0, BN)
    od = tl.arange(0, D)
    q = tl.load(Q + base + om[:, None] * D + od[None, :])
    kp = K + base + on[None, :] * D + od[:, None]
    vp = V + base + on[:, None] * D + od[None, :]
    m = tl.full([BM], -float("inf"), tl.float32)
    total = tl.full([BM], 1.0, tl.float32)
    acc = tl.zeros([BM, D], tl.float32)
    hi = (sm + 1) * BM if CAUSAL else N
    for n in range(0, hi, BN):
        qk = tl.dot(q, tl.load(kp + n * D)) * (scale * 1.44269504)
        if CAUSAL:
            qk = tl.where(om[:, None] >= n + on[None, :], qk, -1.0e6)
        mn = tl.maximum(m, tl.max(qk, 1))
        p = tl.math.exp2(qk - mn[:, None])
        al = tl.math.exp2(m - mn)
        total = total * al + tl.sum(p, 1)
        acc = tl.dot(p.to(q.dtype), tl.load(vp + n * D), acc * al[:, None])
        m = mn
    tl.store(L + tl.program_id(1) * N + om, m + tl.math.log2(total))
    tl.store(Out + base + om[:, None] * D + od[None, :], (acc / total[:, None]).to(q.dtype))


@triton.jit
def flashbwd(Q, K, V, DO, DK, DV, L, De, scale, sh, N, D: C, BM: C, BN: C):
    base = tl.program_id(1).to(tl.int64) * sh
    on = tl.program_id(0) * BN + tl.arange(0, BN)
    od = tl.arange(0, D)
    t = base + on[:, None] * D + od[None, :]
    k = tl.load(K + t)
    v = tl.load(V + t)
    dk = tl.zeros([BN, D], tl.float32)
    dv = tl.zeros([BN, D], tl.float32)
    for s in range(tl.program_id(0) * BN, N, BM):
        om = s + tl.arange(0, BM)
        qT = tl.load(Q + base + om[None, :] * D + od[:, None])
        pT = tl.math.exp2(tl.dot(k, qT) - tl.load(L + om)[None, :])
        pT = tl.where(om[None, :] >= on[:, None], pT, 0.0)
        do = tl.load(DO + base + om[:, None] * D + od[None, :])
        dv += tl.dot(pT.to(k.dtype), do)
        ds = pT * (tl.dot(v, tl.trans(do)) - tl.load(De + om)[None, :])
        dk += tl.dot(ds.to(k.dtype), tl.trans(qT))
    tl.store(DV + t, dv)
    tl.store(DK + t, dk * scale)


def cases(cpu):
    f8 = "fp8e4b8" if cpu == "gfx942" else "fp8e5" if cpu == "gfx1100" else "fp8e4nv"

    def mm(t, bm, bn, bk, act=0):
        return f"*{t} *{t} *{t} " + "i32 " * 6, dict(BM=bm, BN=bn, BK=bk, G=8, ACT=act)

    def fa(t, d, bm, bn, c):
        return f"*{t} " * 4 + "*fp32 fp32 i32 i32", dict(D=d, BM=bm, BN=bn, CAUSAL=c)

    cdna = cpu.startswith("gfx9")
    yield "mm_f16", matmul, *mm("fp16", 128, 128, 64 if cdna else 32), 4
    yield "mm_f16_big", matmul, *mm("fp16", 256, 256 if cdna else 128, 64 if cdna else 32), 8
    yield "mm_bf16_gelu", matmul, *mm("bf16", 128, 64, 32, 1), 4
    yield "mm_i8", scaled_mm, "*i8 *i8 *bf16 *fp32 *fp32 " + "i32 " * 6, dict(BM=64, BN=128, BK=128, INT=1), 4
    yield (
        "mm_fp8",
        scaled_mm,
        f"*{f8} *{f8} *bf16 *fp32 *fp32 " + "i32 " * 6,
        dict(BM=64, BN=128, BK=128 if cpu != "gfx1100" else 32, INT=0),
        4,
    )
    yield "w4a16_f16", w4a16, "*fp16 *i32 *fp16 *i32 *fp16 i32 i32 i32", dict(BM=32, BN=64, BK=64), 4
    yield "w4a16_bf16", w4a16, "*bf16 *i32 *bf16 *i32 *bf16 i32 i32 i32", dict(BM=32, BN=64, BK=64), 4
    yield "softmax", softmax, "*fp16 *fp16 i32 i32 i32 i32", dict(B=4096), 8
    yield "layernorm", layernorm, "*bf16 " * 4 + "*fp32 *fp32 i32 i32 fp32", dict(B=2048), 4
    yield "swiglu", swiglu, "*bf16 " * 3 + "i32", dict(B=2048), 4
    yield "dropout", dropout, "*fp16 *fp16 i32 fp32 u32", dict(B=1024), 4
    yield "fp8quant", fp8quant, f"*bf16 *{f8} *fp32", dict(B=128), 4
    yield "flash_f16_d64", flash, *fa("fp16", 64, 128 if cdna else 64, 64 if cdna else 32, 0), 4
    yield "flash_bf16_d128_causal", flash, *fa("bf16", 128, 128 if cdna else 64, 64 if cdna else 32, 1), 4
    yield "flashbwd", flashbwd, "*fp16 " * 6 + "*fp32 *fp32 fp32 i32 i32", dict(D=64, BM=32, BN=128 if cdna else 64), 4


def build(cases, folder, cpu, small_buffers=True):
    target = GPUTarget("hip", cpu, 64 if cpu.startswith("gfx9") else 32)
    # What Triton's JIT finds for tensors whose sizes 16 divides, and which are under 2 GB.
    aligned, small = [["tt.divisibility", 16]], [["tt.pointer_range", 32]] * small_buffers
    for name, kernel, types, constants, warps in cases(cpu):
        if cpu.startswith("gfx10") and name.endswith(("bf16_gelu", "w4a16_bf16", "causal", "fp8")):
            continue  # Triton has no product of these types for RDNA 2
        signature = dict(zip(kernel.arg_names, types.split())) | dict.fromkeys(constants, "constexpr")
        facts = {(i,): aligned + small * (t[0] == "*") for i, t in enumerate(types.split()) if t[0] in "*i"}
        built = triton.compile(
            ASTSource(kernel, signature, constants, facts), target=target, options={"num_warps": warps}
        )
        Path(folder, f"triton-{name}.ll").write_text(built.asm["llir"])


if __name__ == "__main__":
    build(cases, *sys.argv[1:])
