/* Which builds of this library the processor can run. Python asks the baseline build, and then
   loads the best. */
#include "kernel.h"
#ifdef __x86_64__
#include <cpuid.h>

/* __builtin_cpu_supports would be shorter, but it needs a symbol that some Apple tools lack. */
int pyem_instruction_sets(void) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    unsigned basic = bit_FMA | bit_OSXSAVE;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    if ((ecx & basic) != basic)
        return 1;

    /* Wide registers can be used only if the operating system saves them between threads. */
    unsigned saved, ymm_state = 0x06, zmm_state = 0xe6;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));

    unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512VL;
    int has_extended_features = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    if (!has_extended_features || !(ebx & bit_AVX2) || (saved & ymm_state) != ymm_state)
        return 1;
    return (ebx & avx512) == avx512 && (saved & zmm_state) == zmm_state ? 3 : 2;
}
#else
int pyem_instruction_sets(void) {
    return 1;
}
#endif
