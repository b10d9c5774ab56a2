// Functions that are compiled both for the host and for AMDGPU, where the interpreter runs them.
// None has undefined behaviour, and none depends on a NaN's bits or on which zero a minimum picks.

typedef unsigned long long u64;
typedef long long i64;
typedef unsigned u32;
typedef unsigned short u16;
typedef _Float16 f16;
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
typedef float f32x2 __attribute__((ext_vector_type(2)));
typedef u16 u16x2 __attribute__((ext_vector_type(2)));

#define INLINE static inline __attribute__((always_inline))
#define FLOAT_TYPE(name, type, word)                                                  \
    INLINE type as_##name(u64 x) {                                                    \
        union { word bits; type value; } u = {(word)x};                               \
        return u.value != u.value ? (type)__builtin_nan("") : u.value;                \
    }                                                                                 \
    INLINE u64 of_##name(type x) {                                                    \
        union { type value; word bits; } u = {x};                                     \
        return x != x ? 77 : u.bits;                                                  \
    }
FLOAT_TYPE(f16, f16, u16)
FLOAT_TYPE(f32, float, u32)
FLOAT_TYPE(f64, double, u64)

INLINE u64 pair(u32 high, u32 low) { return (u64)high << 32 | low; }
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define WORDS u32 x = a, y = b, z = c
#define HALVES f16 x = as_f16(a), y = as_f16(b), z = as_f16(c)
#define SINGLES float x = as_f32(a), y = as_f32(b), z = as_f32(c)
#define DOUBLES double x = as_f64(a), y = as_f64(b), z = as_f64(c)
#define ORDERINGS(x, y) ((x < y) | (x <= y) << 1 | (x > y) << 2 | (x >= y) << 3 | (x == y) << 4 | (x != y) << 5)

#ifdef __AMDGPU__
INLINE u64 first(u64 x) {
    return pair(__builtin_amdgcn_readfirstlane(x >> 32), __builtin_amdgcn_readfirstlane(x));
}
// Each comes twice: with its own arguments in each lane, and with the first lane's in all.
#define KERNEL(name)                                                                             \
    INLINE u64 name##_body(u64 a, u64 b, u64 c);                                                 \
    void name(u64 a, u64 b, u64 c, __attribute__((address_space(1))) u64 *out) {                 \
        *out = name##_body(a, b, c);                                                             \
    }                                                                                            \
    void name##_uniform(u64 a, u64 b, u64 c, __attribute__((address_space(1))) u64 *out) {       \
        *out = name##_body(first(a), first(b), first(c));                                        \
    }                                                                                            \
    INLINE u64 name##_body(u64 a, u64 b, u64 c)
#else
#include <stdio.h>
static struct { const char *name; u64 (*run)(u64, u64, u64); } kernels[100];
static int count;
#define KERNEL(kernel)                                                                           \
    static u64 kernel(u64 a, u64 b, u64 c);                                                      \
    __attribute__((constructor)) static void add_##kernel(void) {                                \
        kernels[count].name = #kernel, kernels[count++].run = kernel;                            \
    }                                                                                            \
    static u64 kernel(u64 a, u64 b, u64 c)

int main(void) {
    for (u64 a, b, c; scanf("%llx %llx %llx", &a, &b, &c) == 3;)
        for (int i = 0; i < count; i++) printf("%s %llx\n", kernels[i].name, kernels[i].run(a, b, c));
}
#endif

// These hold in the mode of graphics too, where LLVM folds their factors into omod.
INLINE float ordinary(u64 x) {
    union { u32 bits; float value; } u = {((u32)x & 0x01ffffff) | 0x3e000000};
    return u.value;
}
KERNEL(scaled) {
    float x = ordinary(a), y = ordinary(b), z = ordinary(c);
    return pair(of_f32((x + y) * 0.5f), of_f32((y + z) * 4.0f) ^ of_f32(__builtin_fmaf(x, y, z) * 2.0f));
}
KERNEL(scaled_and_clamped) {
    return of_f32(__builtin_fminf(__builtin_fmaxf((ordinary(a) + ordinary(b)) * 0.5f, 0), 1));
}

#ifndef GRAPHICS
KERNEL(bitwise) { WORDS; return pair((x & y) | (~x & z), (x ^ y ^ z) + ~(x | y) + ((x & z) | y)); }
KERNEL(shifts) { WORDS; return pair((x << (y & 31)) + z, (x >> (z & 31)) ^ ((int)y >> (x & 31))); }
KERNEL(rotates) { WORDS; return pair(__builtin_rotateleft32(x, 7) + y, __builtin_rotateright32(y, z)); }
KERNEL(fields) { WORDS; return pair((x >> 5 & 0x3ff) | y << 12, (int)(z << 9) >> 20); }
KERNEL(extensions) { return (i64)(signed char)a + (i64)(short)b * 3 + (int)c; }
KERNEL(counts) {
    WORDS;
    return pair(__builtin_popcount(x) + __builtin_bitreverse32(y), (y ? __builtin_clz(y) : 40) * 64 + (z ? __builtin_ctz(z) : 50));
}
KERNEL(extremes) {
    WORDS;
    return pair(MIN(MIN(x, y), z) ^ MAX((int)x, (int)y), MIN(MAX((int)z, -5), 900) + MAX(y, z));
}
KERNEL(saturating) {
    WORDS;
    return pair(x + y < x ? ~0u : x + y, y > z ? y - z : 0);
}
KERNEL(products) { WORDS; return (u64)x * y + c + (u64)((i64)(int)y * (int)z); }
KERNEL(short_products) {
    WORDS;
    return pair((x & 0xffffff) * (y & 0xffffff) + z, (u32)((int)(x << 8) >> 8) * (u32)((int)(z << 8) >> 8));
}
KERNEL(quotients) { WORDS; return pair(x / (y | 1), z % (x | 4) + x / 7); }
KERNEL(wide_sums) { return a + b - c + (a << 3); }
KERNEL(wide_products) { return a * b + c; }
KERNEL(wide_shifts) { return (a << (c & 63)) ^ (b >> (a & 63)) ^ (u64)((i64)c >> (b & 63)); }
KERNEL(orderings) { WORDS; return pair(ORDERINGS(x, y) << 8 | ORDERINGS((int)y, (int)z), ORDERINGS(a, b) << 8 | ORDERINGS((i64)b, (i64)c)); }
KERNEL(shorts) {
    u16 x = a, y = b, z = c;
    return pair((u16)(x + y) >> (z & 15), ORDERINGS((short)x, (short)z) + (u16)MAX((short)(y - z), (short)x));
}
KERNEL(packed_shorts) {
    u16x2 x = __builtin_bit_cast(u16x2, (u32)a), y = __builtin_bit_cast(u16x2, (u32)b);
    return __builtin_bit_cast(u32, __builtin_elementwise_max(x + y.yx, x * y - (u16)3));
}

KERNEL(f32_arithmetic) { SINGLES; return pair(of_f32(x * y - z), of_f32(__builtin_fmaf(-x, __builtin_fabsf(y), z))); }
KERNEL(f32_literals) { SINGLES; return pair(of_f32(__builtin_fmaf(x, 1.7f, y)), of_f32(__builtin_fmaf(x, z, -0.3f) + 4.0f)); }
KERNEL(f32_extremes) { SINGLES; return pair(of_f32(__builtin_fminf(__builtin_fminf(x, y), z) + 0.0f), of_f32(__builtin_fmaxf(x, -y) + 0.0f)); }
KERNEL(f32_clamps) {
    SINGLES;
    return pair(of_f32(__builtin_fminf(__builtin_fmaxf(x + y, 0), 1) + 0.0f), of_f32(__builtin_fminf(__builtin_fmaxf(y * z, 2), 4)));
}
KERNEL(f32_rounding) { SINGLES; return pair(of_f32(__builtin_floorf(x)) ^ of_f32(__builtin_ceilf(y)), of_f32(__builtin_truncf(y)) ^ of_f32(__builtin_rintf(z))); }
KERNEL(f32_orderings) { SINGLES; return ORDERINGS(x, y) | !(y < z) << 8 | __builtin_isunordered(x, z) << 9; }
KERNEL(classes) {
    return __builtin_isfpclass(as_f32(a), 0x90) | __builtin_isfpclass(as_f32(b), 0x12c) << 1 | __builtin_isfpclass(as_f64(c), 0x258) << 2;
}
KERNEL(f32_exponents) {
    SINGLES;
    int exponent;
    float mantissa = __builtin_frexpf(__builtin_isfinite(x) ? x : 3, &exponent);
    return pair(of_f32(__builtin_ldexpf(y, (int)c % 300)), of_f32(mantissa) + exponent);
}
KERNEL(f32_integers) {
    SINGLES;
    return pair(of_f32((int)a) ^ of_f32((u32)b), (x > -2e9f && x < 2e9f ? (int)x : 1) + (y >= 0 && y < 4e9f ? (u32)y : 2));
}
KERNEL(f32_pairs) {
    SINGLES;
    f32x2 sum = (f32x2){x, y} * (f32x2){z, x} - (f32x2){y, y} + 2.0f;
    return pair(of_f32(sum.x), of_f32(sum.y));
}
KERNEL(f64_arithmetic) { DOUBLES; return of_f64(x * y - z) ^ of_f64(__builtin_fma(x, -y, __builtin_fabs(z))) << 1; }
KERNEL(f64_clamps) { DOUBLES; return of_f64(__builtin_fmin(__builtin_fmax(x + y, 0), 1) + 0.0) + ORDERINGS(y, z); }
KERNEL(f64_exponents) {
    DOUBLES;
    int exponent;
    double mantissa = __builtin_frexp(__builtin_isfinite(x) ? x : 3, &exponent);
    return (of_f64(mantissa) + exponent) ^ of_f64(__builtin_ldexp(y, (int)c % 2200)) << 1 ^ of_f64(__builtin_floor(z)) >> 1;
}
KERNEL(conversions) {
    return pair(of_f32(as_f64(a)), of_f16(as_f32(b)) ^ of_f32(as_f16(c))) ^ of_f64(as_f32(c)) ^ of_f64((int)b) >> 1;
}
KERNEL(f16_arithmetic) { HALVES; f16 product = x * y; return pair(of_f16(product - z), of_f16(-x + z) << 8 | ORDERINGS(x, y)); }
KERNEL(f16_clamps) {
    HALVES;
    f16 sum = x + y;
    return of_f16(__builtin_fminf16(__builtin_fmaxf16(sum, 0), 1) + (f16)0);
}
KERNEL(f16_pairs) {
    f16x2 x = __builtin_bit_cast(f16x2, (u32)a), y = __builtin_bit_cast(f16x2, (u32)b);
    f16x2 product = x * y.yx, sum = product - y;
    return pair(of_f16(sum.x), of_f16(sum.y));
}
KERNEL(mixed_precision) { return of_f32(__builtin_fmaf(as_f16(a), as_f32(b), as_f16(c >> 16))); }

KERNEL(collatz) {
    u32 n = (a & 63) + 1, steps = 0;
    for (; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
    return steps;
}
KERNEL(nested_loops) {
    u32 sum = c;
    for (u32 i = 0; i < (a & 7); i++)
        for (u32 j = 0; j <= i + (b & 3); j++) {
            if ((sum & 31) == 9) return pair(i, j);
            if (sum & 4) continue;
            sum = sum * 5 + j;
        }
    return sum;
}
KERNEL(branching_loops) {
    WORDS;
    if (x & 1) {
        for (u32 i = 0; i < (y & 7); i++) z = z * z + i;
    } else if (y & 2) {
        do z = (z >> 3) ^ 1; while (z > 40);
    } else {
        z = __builtin_bitreverse32(z) / (x | 1);
    }
    return z;
}
KERNEL(escape_time) {
    float x = 0, y = 0, real = ordinary(a) - 1, imaginary = ordinary(b);
    u32 n = 0;
    for (; n < 12 && x * x + y * y < 4; n++) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary, x = next;
    }
    return pair(n, of_f32(x));
}
#endif
