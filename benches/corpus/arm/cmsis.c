// Runs CMSIS-DSP's filter, matrix and transform functions at many sizes, and prints for each a hash
// of every buffer that it could have written.
#include "arm_math.h"
#include <stdio.h>

enum { SIZE = 2304 };
#define BUFFERS(T, name) static struct { _Alignas(16) T x[SIZE], y[SIZE], out[SIZE], state[SIZE], spare[SIZE]; } name
BUFFERS(float32_t, f32);
BUFFERS(float64_t, f64);
BUFFERS(q31_t, q31);
BUFFERS(q15_t, q15);

static float noise(void) {
  static uint32_t seed = 1;
  seed = seed * 1664525 + 1013904223;
  return (int32_t)seed / 4294967296.0f;
}

static uint32_t mix(uint32_t hash, const void *bytes, size_t size) {
  for (const unsigned char *at = bytes; size; at += 4, size -= 4) {
    uint32_t word;
    memcpy(&word, at, 4);
    hash = (hash ^ word) * 16777619u;
    hash ^= hash >> 15;
  }
  return hash;
}

#define SCALE_f32 1
#define SCALE_f64 1.1
#define SCALE_q31 2e8
#define SCALE_q15 4e3

// Runs the statements for each n, with B as the buffers of type T.
#define SIZES(first, last, next, name, T, ...)                                                     \
  do {                                                                                             \
    static __typeof__(T) fresh;                                                                    \
    __typeof__(T) *B = &T;                                                                         \
    uint32_t hash = 1;                                                                             \
    for (int i = 0; i < SIZE; i++) fresh.x[i] = noise() * SCALE_##T, fresh.y[i] = noise() * SCALE_##T; \
    for (int n = first; n <= last; next) {                                                         \
      T = fresh;                                                                                   \
      __VA_ARGS__;                                                                                 \
      hash = mix(hash, B, sizeof T);                                                               \
    }                                                                                              \
    printf("arm_%s_%s %08x\n", #name, #T, (unsigned)hash);                                         \
  } while (0)
#define FILTER(...) SIZES(1, 21, n++, __VA_ARGS__)
#define TRANSFORM(...) SIZES(32, 512, n *= 2, __VA_ARGS__)
// a is symmetric and positive definite, so that every decomposition goes to its end.
#define MATRIX(name, T, ...)                                                                       \
  SIZES(1, 13, n++, name, T,                                                                       \
        arm_matrix_instance_##T a = {n, n, B->x}, b = {n, n, B->y}, c = {n, n, B->out}, d = {n, n, B->state}; \
        for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++)                                   \
          B->x[i * n + j] = B->x[j * n + i] + (i == j) * n;                                        \
        __VA_ARGS__)

#define TAPS (2 * (n % 7) + 4)
#define STAGES (n % 5 + 1)

#define ANY_TYPE(T)                                                                                \
  FILTER(fir, T, arm_fir_instance_##T s; arm_fir_init_##T(&s, TAPS, B->y, B->state, n);            \
         arm_fir_##T(&s, B->x, B->out, n));                                                        \
  FILTER(fir_decimate, T, arm_fir_decimate_instance_##T s;                                         \
         arm_fir_decimate_init_##T(&s, TAPS, 2, B->y, B->state, 2 * n);                            \
         arm_fir_decimate_##T(&s, B->x, B->out, 2 * n));                                           \
  FILTER(correlate, T, arm_correlate_##T(B->x, n, B->y, TAPS, B->out));                            \
  MATRIX(mat_sub, T, arm_mat_sub_##T(&a, &b, &c));                                                 \
  MATRIX(mat_trans, T, arm_mat_trans_##T(&b, &c))

#define NOT_DOUBLE(T)                                                                              \
  FILTER(conv, T, arm_conv_##T(B->x, n, B->y, TAPS, B->out));                                      \
  FILTER(conv_partial, T, arm_conv_partial_##T(B->x, n + 4, B->y, TAPS, B->out, 2, n));            \
  FILTER(fir_interpolate, T, arm_fir_interpolate_instance_##T s;                                   \
         arm_fir_interpolate_init_##T(&s, 2, TAPS, B->y, B->state, n);                             \
         arm_fir_interpolate_##T(&s, B->x, B->out, n));                                            \
  FILTER(fir_lattice, T, arm_fir_lattice_instance_##T s;                                           \
         arm_fir_lattice_init_##T(&s, TAPS, B->y, B->state); arm_fir_lattice_##T(&s, B->x, B->out, n)); \
  FILTER(iir_lattice, T, arm_iir_lattice_instance_##T s;                                           \
         arm_iir_lattice_init_##T(&s, TAPS, B->y, B->y + 64, B->state, n);                         \
         arm_iir_lattice_##T(&s, B->x, B->out, n));                                                \
  MATRIX(mat_add, T, arm_mat_add_##T(&a, &b, &c));                                                 \
  MATRIX(mat_vec_mult, T, arm_mat_vec_mult_##T(&a, B->y, B->out));                                 \
  MATRIX(mat_cmplx_trans, T, arm_mat_cmplx_trans_##T(&b, &c))

#define FLOATING(T)                                                                                \
  FILTER(biquad_cascade_df2T, T, arm_biquad_cascade_df2T_instance_##T s;                           \
         arm_biquad_cascade_df2T_init_##T(&s, STAGES, B->y, B->state);                             \
         arm_biquad_cascade_df2T_##T(&s, B->x, B->out, n));                                        \
  FILTER(householder, T, B->spare[0] = arm_householder_##T(B->x, 1e-12f, n, B->out));              \
  MATRIX(mat_mult, T, arm_mat_mult_##T(&a, &b, &c));                                               \
  MATRIX(mat_inverse, T, arm_mat_inverse_##T(&a, &c));                                             \
  MATRIX(mat_cholesky, T, arm_mat_cholesky_##T(&a, &c));                                           \
  MATRIX(mat_ldlt, T, uint16_t pivots[16]; arm_mat_ldlt_##T(&a, &c, &d, pivots));                  \
  MATRIX(mat_qr, T, arm_mat_qr_##T(&a, 1e-12f, &c, &d, B->spare, B->spare + 64, B->spare + 128));  \
  MATRIX(mat_solve_upper_triangular, T, arm_mat_solve_upper_triangular_##T(&a, &b, &c));           \
  MATRIX(mat_solve_lower_triangular, T, arm_mat_solve_lower_triangular_##T(&a, &b, &c))

// The NEON transforms take their output and a scratch buffer apart.
#ifdef ARM_MATH_NEON
#define CFFT(T, s, inverse) arm_cfft_##T(s, B->x, B->out, B->state, inverse)
#define RFFT(s, inverse) arm_rfft_fast_f32(s, B->x, B->out, B->state, inverse)
#else
#define CFFT(T, s, inverse) arm_cfft_##T(s, B->x, inverse, 1)
#define RFFT(s, inverse) arm_rfft_fast_f32(s, B->x, B->out, inverse)
#endif
#define COMPLEX(T)                                                                                 \
  TRANSFORM(cfft, T, arm_cfft_instance_##T s; arm_cfft_init_##T(&s, n); CFFT(T, &s, 0));           \
  TRANSFORM(cfft_inverse, T, arm_cfft_instance_##T s; arm_cfft_init_##T(&s, n); CFFT(T, &s, 1))

static void floating(void) {
  FLOATING(f32);
  FLOATING(f64);
  FILTER(biquad_cascade_df1, f32, arm_biquad_casd_df1_inst_f32 s;
         arm_biquad_cascade_df1_init_f32(&s, STAGES, B->y, B->state);
         arm_biquad_cascade_df1_f32(&s, B->x, B->out, n));
  FILTER(biquad_cascade_stereo_df2T, f32, arm_biquad_cascade_stereo_df2T_instance_f32 s;
         arm_biquad_cascade_stereo_df2T_init_f32(&s, STAGES, B->y, B->state);
         arm_biquad_cascade_stereo_df2T_f32(&s, B->x, B->out, n));
  FILTER(fir_sparse, f32, arm_fir_sparse_instance_f32 s; int32_t delays[] = {0, 2, 3, 7, 11};
         arm_fir_sparse_init_f32(&s, 5, B->y, B->state, delays, 11, n);
         arm_fir_sparse_f32(&s, B->x, B->out, B->spare, n));
  FILTER(lms, f32, arm_lms_instance_f32 s; arm_lms_init_f32(&s, TAPS, B->y, B->state, 0.1f, n);
         arm_lms_f32(&s, B->x, B->x + 64, B->out, B->spare, n));
  FILTER(lms_norm, f32, arm_lms_norm_instance_f32 s;
         arm_lms_norm_init_f32(&s, TAPS, B->y, B->state, 0.1f, n);
         arm_lms_norm_f32(&s, B->x, B->x + 64, B->out, B->spare, n));
  FILTER(levinson_durbin, f32, B->x[0] = n; arm_levinson_durbin_f32(B->x, B->out, B->spare, n));
  MATRIX(mat_scale, f32, arm_mat_scale_f32(&a, 0.3f, &c));
  MATRIX(mat_cmplx_mult, f32, arm_mat_cmplx_mult_f32(&a, &b, &c));
}

static void transforms(void) {
  COMPLEX(f32);
  COMPLEX(q31);
  COMPLEX(q15);
  TRANSFORM(cfft, f64, arm_cfft_instance_f64 s; arm_cfft_init_f64(&s, n); arm_cfft_f64(&s, B->x, 0, 1));
  TRANSFORM(rfft_fast, f32, arm_rfft_fast_instance_f32 s; arm_rfft_fast_init_f32(&s, n); RFFT(&s, 0));
  TRANSFORM(rfft_fast_inverse, f32, arm_rfft_fast_instance_f32 s; arm_rfft_fast_init_f32(&s, n); RFFT(&s, 1));
  TRANSFORM(rfft_fast, f64, arm_rfft_fast_instance_f64 s; arm_rfft_fast_init_f64(&s, n);
            arm_rfft_fast_f64(&s, B->x, B->out, 0); arm_rfft_fast_f64(&s, B->y, B->state, 1));
#ifndef ARM_MATH_NEON
  TRANSFORM(cfft_radix2, f32, arm_cfft_radix2_instance_f32 s; arm_cfft_radix2_init_f32(&s, n, n & 64 ? 1 : 0, 1);
            arm_cfft_radix2_f32(&s, B->x));
  SIZES(16, 1024, n *= 4, cfft_radix4, f32, arm_cfft_radix4_instance_f32 s;
        arm_cfft_radix4_init_f32(&s, n, n == 64, 1); arm_cfft_radix4_f32(&s, B->x));
#endif
}

int main(void) {
  ANY_TYPE(f32);
  ANY_TYPE(f64);
  ANY_TYPE(q31);
  ANY_TYPE(q15);
  NOT_DOUBLE(f32);
  NOT_DOUBLE(q31);
  NOT_DOUBLE(q15);
  MATRIX(mat_mult, q31, arm_mat_mult_q31(&a, &b, &c));
  MATRIX(mat_mult, q15, arm_mat_mult_q15(&a, &b, &c, B->spare));
  floating();
  transforms();
}
