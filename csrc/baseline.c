/* The pass that every CPU can run (SSE2 or NEON), and the choice of a better one. */
#include "targets.h"

#define WIDTH 2
#define NAME(function) pyem_##function##_baseline
#include "pass.h"

#ifdef PYEM_X86
#include <cpuid.h>

/* Whether the CPU has these features, and the system saves these registers.
   __builtin_cpu_supports would need __cpu_model, which some Apple toolchains lack. */
static int supports(unsigned features, unsigned registers) {
    unsigned a, b, c, d, basic = bit_FMA | bit_OSXSAVE;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic) return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & registers) == registers && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (b & features) == features;
}
#endif

const char *pyem_instruction_set(int index) {
#ifdef PYEM_X86
    if (index == 1 && supports(bit_AVX2, 0x06)) return "avx2";
    if (index == 2 && supports(bit_AVX512F | bit_AVX512DQ | bit_AVX512VL, 0xe6)) return "avx512";
#endif
    return index == 0 ? "baseline" : NULL;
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
