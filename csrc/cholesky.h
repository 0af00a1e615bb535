/* Cholesky factors. LAPACK would do, but from 64 columns on it wakes threads that then spin
   through the next pass, at a cost of up to half its speed.

   Row i of L solves L z = (row i of A), so this is the pass's own forward substitution,
   with rows of A for points. */

typedef union {
    vec v[4];
    double at[4 * WIDTH];
} strip;

/* 0 if A is not positive definite. `z` is d rows of scratch. */
static int factor(ptrdiff_t d, const double *A, double *L, double *reciprocal, row *z,
                  const double *zeros) {
    for (ptrdiff_t start = 0; start < d; start += 4 * WIDTH) {
        ptrdiff_t n = d - start < 4 * WIDTH ? d - start : 4 * WIDTH;
        strip norm = {0};
        FOR(a, start + n) {
            EACH(u, 4) z[a].v[u] = splat(0);
            FOR(i, n) z[a].at[i] = A[a * d + start + i];
        }
        TILES(a, start, solve_tile(size, a, 0, z, d, zeros, L, reciprocal, z, norm.v))
        for (ptrdiff_t a = start; a < start + n; a++) {
            double pivot = A[a * d + a] - norm.at[a - start];
            if (!(pivot > 0 && pivot <= DBL_MAX)) return 0;
            FOR(b, d) L[a * d + b] = b < a ? z[b].at[a - start] : 0;
            reciprocal[a] = 1 / (L[a * d + a] = sqrt(pivot));
            solve_tile(1, a, 0, z, d, zeros, L, reciprocal, z, norm.v);
        }
    }
    return 1;
}

/* With the unit vector e_i for a point, z is row i of inverse(L)', and |z|^2 is entry (i, i) of
   the precision matrix. Coordinates before i are 0, so each strip solves a smaller triangle. */
static void invert(ptrdiff_t d, const double *L, const double *reciprocal, double *inverse,
                   double *residuals, row *z, const double *zeros) {
    for (ptrdiff_t start = 0; start < d; start += 4 * WIDTH) {
        ptrdiff_t left = d - start, n = left < 4 * WIDTH ? left : 4 * WIDTH;
        strip norm = {0};
        FOR(a, left) EACH(u, 4) z[a].v[u] = splat(0);
        FOR(i, n) z[i].at[i] = 1;
        TILES(a, left, solve_tile(size, a, 0, z, d, zeros, L + start * (d + 1),
                                  reciprocal + start, z, norm.v))
        FOR(i, n) residuals[start + i] = 1 / norm.at[i];
        if (inverse) FOR(i, n) FOR(a, d)
            inverse[(start + i) * d + a] = a < start ? 0 : z[a - start].at[i];
    }
}

ptrdiff_t pyem_cholesky(ptrdiff_t count, ptrdiff_t d, const double *matrices, double *factors,
                         double *inverses, double *residuals) {
    char *memory = malloc((size_t)d * (sizeof(row) + 2 * sizeof(double)) + 64);
    if (!memory) return PYEM_NO_MEMORY;
    row *z = (row *)ALIGNED(memory);
    double *zeros = memset(z + d, 0, (size_t)d * sizeof(double)), *reciprocal = zeros + d;
    FOR(j, count) {
        double *L = factors + j * d * d, *inverse = inverses ? inverses + j * d * d : NULL;
        if (factor(d, matrices + j * d * d, L, reciprocal, z, zeros))
            invert(d, L, reciprocal, inverse, residuals + j * d, z, zeros);
        else
            memset(residuals + j * d, 0, (size_t)d * sizeof(double));
    }
    free(memory);
    return PYEM_DONE;
}
