/* Cholesky factors. LAPACK would do, but from 64 columns on it wakes threads that then spin
   through the next pass, at a cost of up to half its speed.

   Row i of L solves L z = (row i of A), so this is the pass's own forward substitution,
   with rows of A for points. */

/* Factors A, with its diagonal multiplied by `keep` and less any `floor`. 0 if that is not
   positive definite. `z` is d rows of scratch, and `zeros` is d zeros and room for d more. */
static int factor(ptrdiff_t d, const double *A, double keep, const double *floor, double *L,
                  row *z, double *zeros) {
    double *reciprocal = zeros + d;
    for (ptrdiff_t start = 0; start < d; start += 4 * WIDTH) {
        ptrdiff_t n = d - start < 4 * WIDTH ? d - start : 4 * WIDTH;
        union { vec v[4]; double at[4 * WIDTH]; } norm = {0};
        FOR(a, start + n) {
            EACH(u, 4) z[a].v[u] = splat(0);
            FOR(i, n) z[a].at[i] = A[a * d + start + i];
            if (a >= start) {
                double pivot = A[a * d + a] * keep - (floor ? floor[a] : 0) - norm.at[a - start];
                if (!(pivot > 0 && pivot <= DBL_MAX)) return 0;
                FOR(b, d) L[a * d + b] = b < a ? z[b].at[a - start] : 0;
                reciprocal[a] = 1 / (L[a * d + a] = sqrt(pivot));
            }
            solve_tile(1, a, 0, z, d, zeros, L, reciprocal, z, norm.v);
        }
    }
    return 1;
}

ptrdiff_t NAME(cholesky)(ptrdiff_t count, ptrdiff_t d, const double *matrices, double thinnest,
                         const double *floor, double *factors) {
    char *memory = malloc((size_t)d * (sizeof(row) + 2 * sizeof(double)) + 64);
    if (!memory) return PYEM_NO_MEMORY;
    row *z = (row *)ALIGNED(memory);
    double *zeros = memset(z + d, 0, (size_t)d * sizeof(double));
    ptrdiff_t j = 0;
    for (; j < count; j++) {
        const double *A = matrices + j * d * d;
        double *L = factors + j * d * d;
        if (floor && !factor(d, A, 1 - thinnest, floor, L, z, zeros)) break;
        if (!factor(d, A, 1, NULL, L, z, zeros)) break;
    }
    free(memory);
    return j == count ? PYEM_DONE : j;
}
