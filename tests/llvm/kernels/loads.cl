// Loads that may, and may not, come sooner. loads.rs says what becomes of each kernel.
#define KERNEL __kernel __attribute__((amdgpu_flat_work_group_size(1, 256))) void
#define LANE __builtin_amdgcn_workitem_id_x()
#define FENCE(order) __builtin_amdgcn_fence(order, "workgroup")
#define BARRIER FENCE(__ATOMIC_RELEASE), __builtin_amdgcn_s_barrier(), FENCE(__ATOMIC_ACQUIRE)
#define ROLLED _Pragma("nounroll")
typedef __global uint *words;

static uint mix(uint x) {
  for (int i = 0; i < 12; i++) x = (x ^ x >> 7) * 2654435761u;
  return x;
}

KERNEL small_branches(words out, words a, words b, uint n) {
  uint x = a[LANE];
  if (LANE < n) x = mix(x + b[LANE]);
  if (LANE & 2) x = mix(x ^ b[LANE + 512]);
  out[LANE] = x;
}

KERNEL uniform_branches(words out, words a, words b, uint n) {
  uint x = mix(a[LANE]);
  if (n & 1) x = mix(x + b[LANE]);
  x = mix(x + a[LANE + 256]);
  if (n & 1) x = mix(x - b[LANE + 256]);
  out[LANE] = x;
}

KERNEL both_arms(words out, words a, words b, uint n) {
  __local uint shared[256];
  uint x = mix(a[LANE]);
  if (LANE < n) shared[LANE] = x = mix(x + b[LANE]);
  else x = x * a[2 * LANE + 1024] + b[3 * LANE];
  out[LANE] = x + shared[LANE] * (LANE < n);
}

KERNEL past_barrier(words out, words a, words b) {
  __local uint shared[256];
  shared[LANE] = mix(a[LANE]);
  BARRIER;
  out[LANE] = shared[LANE ^ 1] + b[LANE];
}

KERNEL after_published_store(words out, words a, words b) {
  if (LANE & 1) out[LANE] = 1;
  uint x = mix(a[LANE]);
  BARRIER;
  out[LANE + 256] = x + b[LANE];
}

KERNEL after_store(words out, words a, words b, uint n) {
  uint x = a[LANE];
  if (LANE < n) out[LANE] = x;
  out[LANE + 256] = mix(x) + b[LANE];
}

KERNEL after_store_elsewhere(words restrict out, words a, words b, uint n) {
  uint x = a[LANE];
  if (LANE < n) out[LANE] = x;
  out[LANE + 256] = mix(x) + b[LANE];
}

KERNEL volatile_load(words out, words a, volatile __global uint *b, uint n) {
  uint x = mix(a[LANE]);
  if (LANE < n) x = mix(x + b[LANE]);
  out[LANE] = x;
}

KERNEL loaded_condition(words out, words a, words b) {
  uint x = a[LANE];
  if (x & 1) x = mix(x + b[LANE]);
  out[LANE] = x;
}

KERNEL past_arithmetic_assembly(words out, words a, words b) {
  uint x = a[LANE];
  __asm volatile("v_xor_b32 %0, 1, %0" : "+v"(x));
  out[LANE] = mix(x) + b[LANE];
}

KERNEL after_other_assembly(words out, words a, words b) {
  uint x = a[LANE];
  __asm volatile("s_nop 0" : "+v"(x));
  out[LANE] = mix(x) + b[LANE];
}

// The pointer enters the loop in a class that a load's base may not have.
KERNEL stepped_pointer(words out, words a, uint n, long stride) {
  words row = a + __builtin_amdgcn_workgroup_id_x() * stride;
  uint x = 0;
  ROLLED for (uint i = 0; i < (n & 7); i++, row += stride & 1023) x = mix(x + row[LANE]);
  out[LANE] = x;
}

KERNEL uniform_loop(words out, words index, words a, uint n) {
  uint x = 0;
  ROLLED for (uint i = 0; i < (n & 7); i++) x = mix(x + a[index[i * 256 + LANE] & 1023]);
  out[LANE] = x;
}

KERNEL divergent_loop(words out, words index, words a, uint n) {
  uint x = 0;
  ROLLED for (uint i = LANE; i < (n & 1023); i += 200) x = mix(x + a[index[i] & 1023]);
  out[LANE] = x;
}

KERNEL loop_with_store(words out, words index, words a, uint n) {
  ROLLED for (uint i = LANE; i < (n & 1023); i += 256) out[i] = mix(a[index[i] & 1023]);
}

KERNEL loop_that_searches(words out, words index, words a) {
  uint i = LANE, x = 0;
  ROLLED do x = mix(x + a[index[i++] & 1023]); while (x & 3);
  out[LANE] = x;
}
