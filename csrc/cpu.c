/* Which builds of this library the processor can run. Ask the baseline build. */
#include "kernel.h"
#ifdef __x86_64__
#include <cpuid.h>
#endif

int pyem_instruction_sets(void) {
#ifdef __x86_64__ /* __builtin_cpu_supports would need __cpu_model, which some Apple tools lack. */
    unsigned a, b, c, d, saved, basic = bit_FMA | bit_OSXSAVE;
    unsigned wide = bit_AVX512F | bit_AVX512DQ | bit_AVX512VL;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic) return 1;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0)); /* the registers that are kept */
    if (__get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2 && (saved & 0x06) == 0x06)
        return (b & wide) == wide && (saved & 0xe6) == 0xe6 ? 3 : 2;
#endif
    return 1;
}
