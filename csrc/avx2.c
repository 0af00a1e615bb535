#include "targets.h"

#ifdef PYEM_X86
#define WIDTH 4
#define NAME(function) pyem_##function##_avx2
#define TARGET "avx2,fma"
#include "pass.h"
#endif
