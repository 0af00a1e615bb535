/* What the files that work between passes share: the parts of a packed mixture, the sizes of its
   covariances, and the functions that they call in each other but Python does not. */
#pragma once
#include <string.h>

#include "kernel.h"

/* Pointers to the parts of a packed mixture, which kernel.h lists. */
typedef struct {
    double *weights, *means, *covariances;
    double *scales, *precisions, *conditional_variances, *decomposition, *collapsed;
} parts;

/* Returns the number of distinct covariances. */
static inline ptrdiff_t covariance_count(const pyem_structure *s) {
    return s->tied ? 1 : s->k;
}

/* Returns which of the distinct covariances belongs to component j. */
static inline ptrdiff_t covariance_of(const pyem_structure *s, ptrdiff_t j) {
    return s->tied ? 0 : j;
}

/* Returns the number of distinct variances in one covariance. */
static inline ptrdiff_t variance_count(const pyem_structure *s) {
    return s->shape == PYEM_SPHERICAL ? 1 : s->d;
}

/* Returns the number of entries in one covariance. */
static inline ptrdiff_t covariance_size(const pyem_structure *s) {
    return s->shape == PYEM_MATRIX ? s->d * s->d : variance_count(s);
}

/* Returns how far apart the variances of adjacent columns lie in a covariance. */
static inline ptrdiff_t diagonal_step(const pyem_structure *s) {
    return s->shape == PYEM_MATRIX ? s->d + 1 : s->shape == PYEM_DIAGONAL;
}

/* Returns how many columns share each variance: all d of them in a sphere, and otherwise 1. */
static inline double columns_per_variance(const pyem_structure *s) {
    return s->shape == PYEM_SPHERICAL ? (double)s->d : 1;
}

static inline int has_equalities(const pyem_structure *s) {
    return s->equal_volume || s->equal_shape || s->equal_orientation;
}

/* Returns the number of entries in the weights, means and covariances together. */
static inline ptrdiff_t parameters_size(const pyem_structure *s) {
    return s->k + s->k * s->d + covariance_count(s) * covariance_size(s);
}

/* Returns the length of a pass's sums, which add a log-likelihood and a total weight. */
static inline ptrdiff_t sums_size(const pyem_structure *s) {
    return parameters_size(s) + 2;
}

static inline void copy(double *to, const double *from, ptrdiff_t count) {
    memcpy(to, from, (size_t)count * sizeof(double));
}

static inline void clear(double *values, ptrdiff_t count) {
    memset(values, 0, (size_t)count * sizeof(double));
}

static inline double total(const double *values, ptrdiff_t count) {
    double sum = 0;
    FOR (i, count)
        sum += values[i];
    return sum;
}

/* m_step.c */
parts pyem_unpack(const pyem_structure *structure, const double *packed);
ptrdiff_t pyem_factor(const pyem_structure *structure, parts mixture);
int pyem_is_frozen(const pyem_objective *objective, ptrdiff_t m);
int pyem_is_near_singular(const pyem_objective *objective, parts mixture, ptrdiff_t m);

/* constraints.c */
ptrdiff_t pyem_decomposition_size(const pyem_structure *structure);
void pyem_equalise(const pyem_structure *structure, const double *counts, double extra_count,
                   parts mixture, int rounds);

/* matrix.c */
void pyem_multiply(ptrdiff_t d, const double *A, const double *B, int B_is_upper, double *out);
