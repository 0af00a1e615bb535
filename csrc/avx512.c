#include "targets.h"

#ifdef PYEM_X86
#define WIDTH 8
#define NAME(function) pyem_##function##_avx512
#define TARGET "avx512f,avx512dq,avx512vl,fma"
#include "pass.h"
#endif
