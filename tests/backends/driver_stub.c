/* Stands in for libcuda, so that the launcher runs through NVIDIA's real Python bindings.
   Device memory is host memory, and the one kernel takes the absolute value of bf16 numbers.
   A first number that is one of the driver's error codes makes the launch end in that error.
   STUB_LACKS names a function that the driver does not have, and each process that takes a
   context adds its id to the file STUB_CONTEXTS. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, INVALID_PTX = 218,
       NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700, CAPABILITY_MAJOR = 75,
       ERROR_LOG_BUFFER = 5 };
static int has_context, pending;

int cuGetProcAddress_v2(const char *name, void **found, int version, uint64_t flags, int *status) {
  if (!strcmp(name, "cuGetProcAddress")) name = "cuGetProcAddress_v2";
  *found = 0;
  if (getenv("STUB_LACKS") && !strcmp(name, getenv("STUB_LACKS"))) return 0;
  *found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  return 0;
}
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuGetErrorString(int error, const char **text) { *text = "the stub's error"; return 0; }
int cuInit(unsigned flags) { return flags; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int length, int device) { strncpy(name, "Stub", length); return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == CAPABILITY_MAJOR ? 9 : 0;
  return 0;
}
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &has_context; return 0; }
int cuCtxSetCurrent(void *context) {
  has_context = context == &has_context;
  if (getenv("STUB_CONTEXTS")) {
    FILE *owners = fopen(getenv("STUB_CONTEXTS"), "a");
    fprintf(owners, "%d\n", getpid());
    fclose(owners);
  }
  return 0;
}

int cuModuleLoadData(char **module, const char *image) {
  *module = strdup(image);
  return !has_context ? INVALID_CONTEXT : strstr(image, ".target sm_75") ? 0 : INVALID_PTX;
}
int cuModuleLoadDataEx(char **module, const char *image, unsigned count, int *options, void **values) {
  for (unsigned i = 0; i < count; i++)
    if (options[i] == ERROR_LOG_BUFFER) strcpy(values[i], "ptxas line 5; error : Unknown target");
  return cuModuleLoadData(module, image);
}
int cuModuleGetFunction(char **function, char *module, const char *name) {
  return (*function = strstr(module, name)) ? 0 : NOT_FOUND;
}
int cuModuleUnload(char *module) { free(module); return 0; }
int cuFuncSetAttribute(char *function, int attribute, int value) { return 0; }

int cuMemAlloc(void **address, size_t size) { *address = malloc(size); return size ? 0 : INVALID_VALUE; }
int cuMemFree(void *address) { free(address); return 0; }
int cuMemsetD8(void *address, unsigned char byte, size_t size) { memset(address, byte, size); return 0; }
int cuMemcpyHtoD(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoDAsync(void *to, void *from, size_t size, void *stream) { memcpy(to, from, size); return 0; }

int cuEventCreate(clock_t **event, unsigned flags) { *event = malloc(sizeof(clock_t)); return 0; }
int cuEventDestroy(clock_t *event) { free(event); return 0; }
int cuEventRecord(clock_t *event, void *stream) { *event = clock(); return 0; }
int cuEventQuery(clock_t *event) { return pending; }
int cuEventSynchronize(clock_t *event) { return pending; }
int cuEventElapsedTime(float *ms, clock_t *start, clock_t *end) {
  *ms = 1000.0 * (*end - *start) / CLOCKS_PER_SEC;
  return 0;
}

int cuLaunchKernel(char *function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream,
                   uint16_t ***parameters, void **extra) {
  uint16_t *from = *parameters[5], *to = *parameters[6];
  if (grid_y * grid_z * block_y * block_z != 1 || stream || extra) return INVALID_VALUE;
  if (*from == OUT_OF_MEMORY) return OUT_OF_MEMORY;
  if (*from == NOT_READY || *from == ILLEGAL_ADDRESS) pending = *from;
  for (size_t i = 0; i < 8ul * blocks * threads; i++) to[i] = from[i] & 0x7fff;
  return 0;
}
