// Every kernel here takes (out, in), with one word of `out` for each work item and 64 of `in`.
#define KERNEL(name) kernel void name(global uint *out, global const uint *in)
#define ID ((int)get_global_id(0))

typedef struct { int count; float weights[2]; } Record;
typedef struct __attribute__((packed)) { uchar tag; uint value; } Tagged;

constant uint primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

KERNEL(choose) {
  uint x = in[ID];
  switch ((int)(x % 13) - 4) {
  case -3: x = x * 7 + in[0]; break;
  case 0: x ^= in[1] >> 3; // falls through
  case 1: x += in[2]; break;
  case 7: x = in[x & 63]; break;
  default: x = ~x;
  }
  out[ID] = x;
}

KERNEL(choose_wide) {
  ulong x = (ulong)(in[ID] & 3) << 33;
  switch (x) {
  case 1UL << 33: out[ID] = in[5]; break;
  case 1UL << 34: out[ID] = in[6] * in[7]; break;
  case 0: out[ID] = 9; break;
  default: out[ID] = in[8] - 1;
  }
}

KERNEL(look_up) { out[ID] = primes[in[ID] & 7] * primes[in[ID] >> 29]; }

KERNEL(reinterpret) {
  global const uchar *bytes = (global const uchar *)in;
  global const ushort *halves = (global const ushort *)bytes;
  float scaled = as_float((in[ID] & 0x007fffff) | 0x3f800000) * 3.0f;
  out[ID] = as_uint(scaled) + bytes[ID] + halves[ID] + as_uchar4(in[ID]).z;
}

KERNEL(records) {
  global const Record *records = (global const Record *)in;
  global const Tagged *tagged = (global const Tagged *)in;
  out[ID] = records[ID & 15].count + as_uint(records[ID & 7].weights[1]) + tagged[ID & 31].tag;
}

KERNEL(vectors) {
  uint4 v = ((global const uint4 *)in)[ID & 15];
  v = v * (uint4)(1, 2, 3, 4) + v.wzyx;
  if (v.x & 1) v ^= (uint4)(1, 2, 3, 4);
  out[ID] = v.x + v.y + v.z + v.w;
}

KERNEL(casts) {
  uint x = in[ID];
  long wide = (long)(short)(char)x;
  ulong narrow = (ulong)(uint)(ushort)(uchar)(x >> 8);
  out[ID] = (uint)(wide >> 3) + (uint)(int)(long)(int)narrow + (ushort)(ulong)x;
}

KERNEL(identities) {
  uint x = in[ID], y = in[63 - ID];
  out[ID] = (x + 0) * 1 + (y - y) + (x ^ x) + (y & y) + (x | 0) + ((x + y) - y) + ((x << 3) << 2) +
            ((x + 5) + 6) + ~~y + (x * 0) + (y >> 0);
}

KERNEL(sum) {
  uint total = 0;
  for (int i = 0; i <= ID; i++) total += (uint)((ulong)in[i] * in[ID] >> 33);
  out[ID] = total;
}

KERNEL(private_array) {
  uint counts[4];
  for (int i = 0; i < 4; i++) counts[i] = in[i];
  for (int i = 0; i < 16; i++) counts[in[(ID + i) & 63] & 3] += i;
  out[ID] = counts[ID & 3];
}

KERNEL(neighbours) {
  local uint shared[64];
  shared[get_local_id(0)] = in[ID];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[ID] = shared[(get_local_id(0) + 1) % get_local_size(0)];
}
