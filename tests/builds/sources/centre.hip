// What HIP's headers would declare.
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct ihipStream_t *);

__attribute__((global)) void centre(unsigned *out, const unsigned *in) {
  typedef char bytes __attribute__((ext_vector_type(4)));
  int lane = __builtin_amdgcn_workitem_id_x();
  out[lane] = __builtin_bit_cast(unsigned, __builtin_bit_cast(bytes, in[lane] & 0x0f0f0f0f) - (bytes)8);
}
