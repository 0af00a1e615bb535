#include "targets.h"

#ifdef PYEM_X86
#define WIDTH 4
#define PASS pyem_pass_avx2
#define TARGET "avx2,fma"
#include "pass.h"
#endif
