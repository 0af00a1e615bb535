/* Which builds of the pass this compiler and processor family get. */
#include "kernel.h"

#if defined(__x86_64__)
#define PYEM_X86
#endif

typedef ptrdiff_t pyem_pass_function(const pyem_points *, const pyem_mixture *,
                                     const pyem_request *);
pyem_pass_function pyem_pass_baseline, pyem_pass_avx2, pyem_pass_avx512;
typedef ptrdiff_t pyem_cholesky_function(ptrdiff_t, ptrdiff_t, const double *, double *,
                                         double *, double *);
pyem_cholesky_function pyem_cholesky_baseline, pyem_cholesky_avx2, pyem_cholesky_avx512;
