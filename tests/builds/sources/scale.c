void scale(float *restrict out, const float *restrict in, float gain, int count) {
  for (int index = 0; index < count; index++)
    out[index] = (in[index] * gain + 1) * in[index];
}
