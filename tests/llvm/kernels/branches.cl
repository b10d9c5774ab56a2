// A piecewise curve, whose pieces are too long for LLVM to make selects of.
static float curve(float t) {
  if (t >= 2.0f) return 0.0f;
  if (t > 1.0f) return ((t - 5.0f) * t + 8.0f) * t * -0.5f + 2.0f;
  return ((3.0f * t - 5.0f) * t * t + 2.0f) * 0.5f;
}

kernel void branches(global float *out, global const float *in) {
  int lane = __builtin_amdgcn_workitem_id_x();
  out[lane] = curve(in[lane]) * curve(in[lane + 64]);
}
