// The strides differ, so no test at run time can stand in for the facts.
void by_type(float *out, const short *in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] * 0.25f;
}

static inline void halve(int *restrict out, const int *restrict in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[2 * i] * in[2 * i];
}
void by_scope(int *out, const int *in, int n) { halve(out, in, n); }

static inline void square(int *restrict out, const int *restrict in) { *out = *in * *in; }
void by_scope_of_one_iteration(int *out, const int *in, int n) {
  for (int i = 0; i < n; i++) square(out + i, in + 2 * i);
}
