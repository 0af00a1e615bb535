/* The pass that every CPU can run (SSE2, NEON or scalar), and the choice of a better one. */
#include "targets.h"

#ifdef PYEM_WIDTH_1
#define WIDTH 1
#else
#define WIDTH 2
#endif
#define PASS pyem_pass_baseline
#include "pass.h"

const char *pyem_instruction_set(int index) {
#ifdef PYEM_X86
    if (index == 1 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return "avx2";
    if (index == 2 && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return "avx512";
#endif
    return index != 0 ? NULL : WIDTH == 1 ? "scalar" : "baseline";
}

ptrdiff_t pyem_pass(int instruction_set, const pyem_points *points,
                    const pyem_mixture *mixture, const pyem_request *request) {
#ifdef PYEM_X86
    if (instruction_set == 2) return pyem_pass_avx512(points, mixture, request);
    if (instruction_set == 1) return pyem_pass_avx2(points, mixture, request);
#endif
    (void)instruction_set;
    return pyem_pass_baseline(points, mixture, request);
}
