/* Cholesky factors, inverses and products of d x d matrices.

   LAPACK and BLAS would do, but from 64 columns on they wake threads that then spin through the
   next pass, at a cost of up to half its speed. And little is needed here. Row i of the Cholesky
   factor L solves L z = (row i of the matrix), which is the forward substitution that the pass
   does for each point. So this file uses the pass's `solve_tile`, with rows for points. */
#include "packed.h"
#include "tiles.h"

/* The rows of a matrix are handled this many at a time, as the lanes of four vectors. */
#define STRIP (4 * WIDTH)

typedef union {
    vec v[4];
    double at[STRIP];
} strip;

static ptrdiff_t at_most(ptrdiff_t value, ptrdiff_t limit) {
    return value < limit ? value : limit;
}

/* ---- Products ---- */

/* The terms of a product that are added at a time. So many strips stay in the first cache. */
#define DEPTH 64

/* Adds to `size` rows of `out` the products of as many rows of A with `n` rows of B, over `depth`
   of their columns. `columns` holds those columns of B. The rows of A and `out` are d apart. */
INLINE void multiply_tile(int size, const double *A, const strip *columns, ptrdiff_t depth,
                          ptrdiff_t n, ptrdiff_t d, double *out) {
    vec sums[4][4];
    UNROLL (p, size)
        UNROLL (u, 4)
            sums[p][u] = splat(0);
    FOR (c, depth)
        UNROLL (p, size)
            UNROLL (u, 4)
                sums[p][u] += A[p * d + c] * columns[c].v[u];
    UNROLL (p, size) {
        strip sum = {{sums[p][0], sums[p][1], sums[p][2], sums[p][3]}};
        FOR (i, n)
            out[p * d + i] += sum.at[i];
    }
}

/* Writes A B'. If B is upper triangular, saying so skips most of its zeros. */
void pyem_multiply(ptrdiff_t d, const double *A, const double *B, int B_is_upper, double *out) {
    strip columns[DEPTH];
    clear(out, d * d);
    for (ptrdiff_t b = 0; b < d; b += STRIP) {
        ptrdiff_t n = at_most(d - b, STRIP);
        for (ptrdiff_t from = B_is_upper ? b / DEPTH * DEPTH : 0; from < d; from += DEPTH) {
            ptrdiff_t depth = at_most(d - from, DEPTH);
            FOR (c, depth)
                UNROLL (u, 4)
                    columns[c].v[u] = splat(0);
            FOR (i, n)
                FOR (c, depth)
                    columns[c].at[i] = B[(b + i) * d + from + c];
            TILES(a, d,
                  multiply_tile(size, A + a * d + from, columns, depth, n, d, out + a * d + b));
        }
    }
}

/* ---- Factors and inverses ---- */

typedef struct {
    ptrdiff_t d;
    row *z;             /* d rows, which hold a strip of right-hand sides and then its solutions */
    double *zeros;      /* d, since `solve_tile` subtracts a mean */
    double *reciprocal; /* d: 1 over each entry on the factor's diagonal */
} workspace;

/* Writes the lower factor L with L L' = A. Returns 0 if A is not positive definite. */
static int factor(const workspace *w, const double *A, double *L) {
    ptrdiff_t d = w->d;
    row *z = w->z;
    for (ptrdiff_t start = 0; start < d; start += STRIP) {
        ptrdiff_t n = at_most(d - start, STRIP);
        strip squares = {0}; /* the sum of the squares in each of these rows of L, so far */
        FOR (a, start + n) {
            UNROLL (u, 4)
                z[a].v[u] = splat(0);
            FOR (i, n)
                z[a].at[i] = A[a * d + start + i];
        }
        TILES(a, start, solve_tile(size, a, 0, z, d, w->zeros, L, w->reciprocal, z, squares.v));
        /* Within the strip, each row must be finished before the next can use it. */
        for (ptrdiff_t a = start; a < start + n; a++) {
            double pivot = A[a * d + a] - squares.at[a - start];
            if (!(pivot > 0 && pivot <= DBL_MAX))
                return 0;
            FOR (b, d)
                L[a * d + b] = b < a ? z[b].at[a - start] : 0;
            L[a * d + a] = sqrt(pivot);
            w->reciprocal[a] = 1 / L[a * d + a];
            solve_tile(1, a, 0, z, d, w->zeros, L, w->reciprocal, z, squares.v);
        }
    }
    return 1;
}

/* Writes the conditional variances of the matrix that `factor` has just factored, and also
   inverse(L)' unless `inverse` is NULL.

   If L z is the i-th unit vector, then z is row i of inverse(L)', and |z|^2 is entry (i, i) of the
   precision. The entries of z before the i-th are 0, so each strip solves a smaller triangle. */
static void invert(const workspace *w, const double *L, double *inverse,
                   double *conditional_variances) {
    ptrdiff_t d = w->d;
    row *z = w->z;
    for (ptrdiff_t start = 0; start < d; start += STRIP) {
        ptrdiff_t left = d - start, n = at_most(left, STRIP);
        const double *corner = L + start * (d + 1), *reciprocal = w->reciprocal + start;
        strip squares = {0};
        FOR (a, left)
            UNROLL (u, 4)
                z[a].v[u] = splat(0);
        FOR (i, n)
            z[i].at[i] = 1;
        TILES(a, left, solve_tile(size, a, 0, z, d, w->zeros, corner, reciprocal, z, squares.v));
        FOR (i, n) {
            conditional_variances[start + i] = 1 / squares.at[i];
            if (inverse)
                FOR (a, d)
                    inverse[(start + i) * d + a] = a < start ? 0 : z[a - start].at[i];
        }
    }
}

/* Returns the j-th array of `size` in an output, or `otherwise` if that output is not wanted. */
static double *output(double *arrays, ptrdiff_t j, ptrdiff_t size, double *otherwise) {
    return arrays ? arrays + j * size : otherwise;
}

ptrdiff_t pyem_cholesky(ptrdiff_t count, ptrdiff_t d, const double *matrices, double *factors,
                        double *inverse_factors, double *precisions,
                        double *conditional_variances) {
    ptrdiff_t size = d * d, spare_size = precisions ? size : 0;
    char *memory =
        malloc((size_t)d * sizeof(row) + (size_t)(3 * d + spare_size) * sizeof(double) + 64);
    if (!memory)
        return PYEM_NO_MEMORY;
    workspace w = {.d = d, .z = (row *)ALIGNED(memory)};
    w.zeros = (double *)(w.z + d);
    w.reciprocal = w.zeros + d;
    double *spare_variances = w.reciprocal + d;
    double *spare_inverse = precisions ? spare_variances + d : NULL;
    clear(w.zeros, d);

    FOR (j, count) {
        double *L = factors + j * size;
        double *inverse = output(inverse_factors, j, size, spare_inverse);
        double *variances = output(conditional_variances, j, d, spare_variances);
        int positive_definite = factor(&w, matrices + j * size, L);
        if (!positive_definite) {
            clear(L, size);
            clear(variances, d);
            if (inverse)
                clear(inverse, size);
        } else if (inverse || conditional_variances) {
            invert(&w, L, inverse, variances);
        }
        if (precisions)
            pyem_multiply(d, inverse, inverse, 1, precisions + j * size);
    }
    free(memory);
    return PYEM_DONE;
}
