/* Compiles one kernel for each processor that is named, and prints what a launch needs.
 *
 *   cc resources.c $(pkg-config --cflags --libs warpsmith) -o resources
 *   ./resources sm_90 gfx942 */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <warpsmith.h>

static const char IR[] = "@tile = internal addrspace(3) global [64 x float] undef\n"
                         "define ptx_kernel void @pick(i8 %index, ptr addrspace(1) %out) {\n"
                         "  %table = alloca [100 x float]\n"
                         "  %entry = getelementptr float, ptr %table, i8 %index\n"
                         "  %value = load volatile float, ptr %entry\n"
                         "  store volatile float %value, ptr addrspace(3) @tile\n"
                         "  store float %value, ptr addrspace(1) %out\n"
                         "  ret void\n"
                         "}\n";

static void print_kernel(const warpsmith_kernel *kernel) {
  printf("  %s: %" PRIu64 " bytes shared, %" PRIu64 " in its frame\n", kernel->name, kernel->shared_bytes,
         kernel->frame_bytes);
  for (size_t i = 0; i < kernel->param_count; i++)
    printf("    %" PRIu64 " bytes at %" PRIu64 "\n", kernel->params[i].size, kernel->params[i].offset);
  if (kernel->registers)
    printf("    up to %" PRIu32 " threads in waves of %" PRIu32 ", with %" PRIu32 " VGPRs\n", kernel->max_threads,
           kernel->registers->wave_size, kernel->registers->vgprs);
}

static bool compile_for(const char *processor) {
  char arch[64];
  snprintf(arch, sizeof arch, "--arch=%s", processor);
  const char *options[] = {arch, "--remarks"};
  warpsmith_input input = {.name = "pick.ll", .bytes = IR, .size = strlen(IR)};
  warpsmith_result *result = warpsmith_compile(&input, 1, options, 2);
  fputs(warpsmith_result_log(result), stderr);

  bool is_compiled = warpsmith_result_status(result) == WARPSMITH_OK;
  size_t size;
  if (warpsmith_result_code(result, &size))
    printf("%s: %zu bytes of code\n", processor, size);
  const warpsmith_kernel *kernel;
  for (size_t i = 0; (kernel = warpsmith_result_kernel(result, i)); i++)
    print_kernel(kernel);
  const warpsmith_remark *remark;
  for (size_t i = 0; (remark = warpsmith_result_remark(result, i)); i++)
    printf("  %s in %s: %s\n", remark->topic, remark->function, remark->message);

  warpsmith_result_free(result);
  return is_compiled;
}

int main(int argc, char **argv) {
  printf("warpsmith %s\n", warpsmith_version());
  for (int i = 1; i < argc; i++)
    if (!compile_for(argv[i]))
      return 1;
  return 0;
}
