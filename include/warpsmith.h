/* warpsmith: LLVM IR in, NVIDIA or AMD code out.
 *
 * There is no global state, and any number of threads may compile at once. No function prints or exits.
 * Whatever a result hands out lives until the result is freed. Strings are UTF-8, and end with a zero.
 * A later version may add members at the end of the structs that it hands out, so take each by its pointer. */

#ifndef WARPSMITH_H
#define WARPSMITH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* LLVM IR as text or bitcode, or an `ar` archive of it. */
typedef struct warpsmith_input {
  const char *name; /* What errors call it. May be NULL. */
  const void *bytes;
  size_t size;
  bool is_library; /* Only what the other inputs use is taken from a library. */
} warpsmith_input;

typedef enum warpsmith_status {
  WARPSMITH_OK = 0,
  WARPSMITH_USAGE = 1,    /* The options are wrong. */
  WARPSMITH_INPUT = 2,    /* The input is invalid, or needs something that the target does not have. */
  WARPSMITH_INTERNAL = 3, /* A bug in warpsmith. */
} warpsmith_status;

/* A parameter's place among a kernel's arguments, in bytes. */
typedef struct warpsmith_param {
  uint64_t offset, size, align;
} warpsmith_param;

/* What a wave takes of AMD's register files. */
typedef struct warpsmith_registers {
  uint32_t sgprs;
  uint32_t vgprs; /* With the AGPRs, which lie in the same file. */
  uint32_t agprs;
  uint32_t sgpr_spills, vgpr_spills;
  uint32_t occupancy; /* How many waves fit on a SIMD, as far as registers decide. */
  uint32_t wave_size;
} warpsmith_registers;

/* For NVIDIA, these are what is known before ptxas has run. */
typedef struct warpsmith_kernel {
  const char *name;
  const warpsmith_param *params;
  size_t param_count;
  uint64_t param_bytes;
  uint64_t shared_bytes;  /* The static shared memory (LDS) of a block, that of its callees included. */
  uint64_t frame_bytes;   /* Its own fixed-size stack objects, for each thread. */
  uint64_t stack_bytes;   /* Its frame with the deepest chain of its callees' and, on AMD, with spills. */
  bool has_dynamic_stack; /* A dynamic alloca, recursion or an indirect call may take more. */
  uint32_t max_threads;   /* The most threads in a block, or 0. */
  uint32_t block[3];      /* The only size of a block that is allowed, or zeros. */
  uint32_t cluster[3];    /* The only number of blocks in a cluster that is allowed, or zeros. */
  const warpsmith_registers *registers; /* NULL but for AMD's GCN and RDNA. */
} warpsmith_kernel;

/* Something slow that the compiler could not mend. */
typedef struct warpsmith_remark {
  const char *topic; /* "local-memory", "generic-access", "fence" or "spills". More may come. */
  const char *function;
  const char *message;
  const char *reason;
  const char *file;      /* NULL without debug information. */
  uint32_t line, column; /* Counted from 1, or 0. */
} warpsmith_remark;

typedef struct warpsmith_result warpsmith_result;

/* Links, optimizes and compiles. It never returns NULL.
 *
 * An option is one of these, or a flag of `warpsmith llc --help` such as "-mattr=+ptx87":
 *   --arch=NAME        the processor, such as sm_90a or gfx942
 *   -O0 to -O3         the default is -O3
 *   --emit=FORM        code-object (the default; PTX for NVIDIA), asm, obj or llvm-ir
 *   --jobs=N           the most threads to use
 *   --remarks          make remarks
 *   --find-libdevice   link libdevice from a CUDA toolkit, if it is called */
warpsmith_result *warpsmith_compile(const warpsmith_input *inputs, size_t input_count, const char *const *options,
                                    size_t option_count);

warpsmith_status warpsmith_result_status(const warpsmith_result *result);

/* The error with its place, or else the warnings, a line each. What debugging flags wrote comes first. */
const char *warpsmith_result_log(const warpsmith_result *result);

/* NULL after an error. A zero follows the code, so text is a string; `*size` leaves it out. `size` may be NULL. */
const void *warpsmith_result_code(const warpsmith_result *result, size_t *size);

/* These return NULL past the last one. */
const warpsmith_kernel *warpsmith_result_kernel(const warpsmith_result *result, size_t index);
const warpsmith_remark *warpsmith_result_remark(const warpsmith_result *result, size_t index);

/* `result` may be NULL. */
void warpsmith_result_free(warpsmith_result *result);

const char *warpsmith_version(void);

#ifdef __cplusplus
}
#endif

#endif
