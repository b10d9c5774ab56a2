// Runs each kernel of a SPIR-V module on the first OpenCL device, and prints what it stores.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { ITEMS = 64, ROUNDS = 16, MAX_KERNELS = 64, MAX_MODULE = 1 << 22 };

static void check(cl_int status, const char *what) {
  if (status != CL_SUCCESS) {
    fprintf(stderr, "%s failed with OpenCL error %d\n", what, status);
    exit(2);
  }
}
#define CHECK(call) check(call, #call)

static void run(cl_context context, cl_command_queue queue, cl_kernel kernel) {
  char name[256];
  CHECK(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
  cl_ulong state = 1;
  for (int round = 0; round < ROUNDS; round++) {
    cl_uint words[2][ITEMS];
    for (int i = 0; i < ITEMS; i++) {
      state = state * 6364136223846793005u + 1442695040888963407u;
      words[0][i] = 0xdeadbeef;
      words[1][i] = round == 0 ? (cl_uint)(i - ITEMS / 2) : (cl_uint)(state >> 32);
    }
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++) {
      cl_int status;
      buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof words[i], words[i], &status);
      check(status, "clCreateBuffer");
      CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    }
    size_t size = ITEMS;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, sizeof words[0], words[0], 0, NULL, NULL));
    for (int i = 0; i < ITEMS; i++)
      printf("%s %d %d %x\n", name, round, i, words[0][i]);
    for (int i = 0; i < 2; i++)
      CHECK(clReleaseMemObject(buffers[i]));
  }
}

int main(void) {
  static char module[MAX_MODULE];
  size_t size = fread(module, 1, sizeof module, stdin);
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "clCreateContext");
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  check(status, "clCreateCommandQueueWithProperties");
  cl_program program = clCreateProgramWithIL(context, module, size, &status);
  check(status, "clCreateProgramWithIL");
  CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
  cl_kernel kernels[MAX_KERNELS];
  cl_uint count;
  CHECK(clCreateKernelsInProgram(program, MAX_KERNELS, kernels, &count));
  for (cl_uint i = 0; i < count; i++)
    run(context, queue, kernels[i]);
}
