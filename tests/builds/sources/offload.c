typedef char bytes __attribute__((ext_vector_type(4)));

void centre(unsigned *words, int count) {
#pragma omp target map(words[:count])
  for (int index = 0; index < count; index++)
    words[index] = __builtin_bit_cast(unsigned, __builtin_bit_cast(bytes, words[index] & 0x0f0f0f0f) - (bytes)8);
}

// What the device's runtime would define.
#pragma omp begin declare target device_type(nohost)
int __kmpc_target_init(void *kernel, void *launch) { return -1; }
void __kmpc_target_deinit(void) {}
#pragma omp end declare target
