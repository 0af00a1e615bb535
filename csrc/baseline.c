/* The pass that every CPU can run (SSE2, NEON or scalar), and the choice of a better one. */
#include "targets.h"

#ifdef PYEM_WIDTH_1
#define WIDTH 1
#else
#define WIDTH 2
#endif
#define NAME(function) pyem_##function##_baseline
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

#ifdef PYEM_X86
#define CHOOSE(function, set) \
    (set == 2 ? function##_avx512 : set == 1 ? function##_avx2 : function##_baseline)
#else
#define CHOOSE(function, set) ((void)set, function##_baseline)
#endif

ptrdiff_t pyem_pass(int instruction_set, const pyem_points *points,
                    const pyem_mixture *mixture, const pyem_request *request) {
    return CHOOSE(pyem_pass, instruction_set)(points, mixture, request);
}

ptrdiff_t pyem_cholesky(int instruction_set, ptrdiff_t count, ptrdiff_t d,
                        const double *matrices, double *factors, double *inverses,
                        double *residuals) {
    return CHOOSE(pyem_cholesky, instruction_set)(count, d, matrices, factors, inverses,
                                                  residuals);
}
