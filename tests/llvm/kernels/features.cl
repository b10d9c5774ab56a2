// Calls, inline assembly, stack objects, local memory and a divergent loop.
__attribute__((noinline)) float helper(float x, int n) { return n > 3 ? x * 2.5f : x + 1.0f; }

kernel void features(global float *out, global const int *counts, local float *shared, int stride) {
  int lane = __builtin_amdgcn_workitem_id_x(), marked;
  float table[40];
  for (int i = 0; i < 40; i++) table[i] = out[i * stride] + 0.75f;
  __asm__ volatile("v_add_f32 %0, %1, %2" : "=v"(marked) : "v"(lane + 7), "v"(12345));
  float sum = 0;
  for (int i = 0; i < counts[lane]; i++) sum += table[(i + marked) % 40] / (i + 1);
  shared[lane] = helper(sum, lane);
  __builtin_amdgcn_s_barrier();
  out[lane] = shared[lane ^ 1];
}
