/* The kernel's interface. cffi reads this file too, less its preprocessor lines. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define FOR(i, count) for (ptrdiff_t i = 0; i < (count); i++)

/* n x d floats in any layout. Strides are in bytes. */
typedef struct {
    const char *data;
    ptrdiff_t n, d, row_stride, column_stride;
    int single; /* float32 rather than float64 */
} pyem_points;

enum { PYEM_SPHERICAL, PYEM_DIAGONAL, PYEM_MATRIX };

/* k Gaussians. Each has 1 or d variances or a d x d lower Cholesky factor, by `shape`;
   a tied mixture has one such scale for them all. */
typedef struct {
    ptrdiff_t k;
    int shape, tied;
    const double *weights, *means, *scales;
    /* Or NULL. Noise, which takes the rest of the weight, lies between d lows and d highs. It
       comes after the Gaussians wherever a row has a number for each. */
    const double *box;
} pyem_mixture;

/* What one pass should do. Leave a pointer NULL to skip the work behind it. */
typedef struct {
    const double *point_weights; /* n */
    const double *penalties;     /* one for each scale: ln p(x|j) P(j) loses half of it */
    const pyem_points *given;    /* n x k posteriors, to use in place of the E-step */
    const int64_t *allowed;      /* n x 2: a point's first possible component, and one past its last */
    double negligible;           /* moments may skip a posterior under this times P(j) */
    int hard;                    /* give each point wholly to its likeliest component */
    const double *precisions;    /* k x d x d, or k x d. With these, NaN is a missing cell. */

    /* Zeros, to receive the log-likelihood and, if there are `centres` (k x d), then:
       k counts, SUM r; k x d first moments, SUM r (x - c); and second moments,
       SUM r (x - c)(x - c)', reduced to the shape of `scales`. Last, with noise, SUM w. */
    double *sums;
    const double *centres;

    double *log_joint;   /* n x k: ln p(x|j) P(j). Asking for it ends the pass there. */
    double *posteriors;  /* n x k */
    double *log_density; /* n */
    int64_t *labels;     /* n */
    double *imputed;     /* n x d; only the missing cells are written */
} pyem_request;

enum { PYEM_DONE = -1, PYEM_NO_MEMORY = -2 };

/* How many of the builds for baseline, avx2 and avx512 this processor can run. */
int pyem_instruction_sets(void);

/* Returns PYEM_DONE, PYEM_NO_MEMORY, or the first row that has no finite density. */
ptrdiff_t pyem_pass(const pyem_points *points,
                    const pyem_mixture *mixture, const pyem_request *request);

/* A mixture's `parameters` are its k weights, k x d means and covariances, end to end. */
typedef struct {
    ptrdiff_t k, d;
    int shape, tied, noise;
    int equal_volume, equal_shape, equal_orientation; /* across components that are not tied */
} pyem_form;

/* The parameters that a pass's sums about `centres` call for. Means and covariances also count
   any sums of a `prior`, and covariances count `prior_rows` more. Each row adds any `blur` (d) to
   its squares. Returns 1 if a mean moved so far, 30 sigmas, that its covariance lost digits. */
int pyem_m_step(const pyem_form *form, const double *sums, const double *centres, int move_means,
                const double *prior, double prior_rows, const double *blur, double *parameters);

/* Replaces the estimates S, of n rows each, by the likeliest that keep the form's equalities.
   The search takes up to `rounds`, and never ends below where it starts: at the `frame` that it
   last left, or at zeros. That has k volumes, k x d shapes, any axes, and d x d to spare. */
void pyem_constrain(const pyem_form *form, const double *n, double *S, double *frame, int rounds);

/* EM on small data, from `count` starts. */
typedef struct {
    pyem_form form;
    ptrdiff_t count, steps, frame_size; /* A start stops after `steps`, or at a gain under `tol`. */
    ptrdiff_t weights_step;             /* from one start's `point_weights` to the next's, or 0 */
    double tol, prior_rows;
    const double *box, *point_weights, *blur;
    const pyem_points *given; /* Or NULL. n x (count x k) posteriors, for the first step. */
    /* These have a row for each start, and are left as they are at its end. */
    const double *prior;
    double *parameters, *frames, *scales, *residuals, *sums;
    int64_t *taken;  /* its steps, or -1 after any trouble */
    double *scratch; /* for one start's parameters, and k x (d + 1) more */
    double *path;    /* Or NULL. Each step is then plain, and leaves its likelihood and parameters. */
} pyem_run;

void pyem_hurry(const pyem_points *points, const pyem_run *run);

/* The lower factors L of `count` symmetric d x d matrices; if asked for, the upper triangles
   inverse(L)'; and `residuals`, each coordinate's variance given all the others. A matrix that
   is not positive definite gets residuals of 0. Returns PYEM_DONE or PYEM_NO_MEMORY. */
ptrdiff_t pyem_cholesky(ptrdiff_t count, ptrdiff_t d,
                        const double *matrices, double *factors, double *inverses,
                        double *residuals);

/* n x d inputs, and a label of +1 or -1 for each row. Any `weights` scale its corrections.
   `bias` is the threshold's own input: 1, or 0 to hold it still. */
typedef struct {
    const double *inputs;
    const int8_t *labels;
    const double *weights;
    ptrdiff_t n, d;
    double bias;
} pyem_lesson;

/* Trains for up to `epochs`. `unit` holds d weights and the threshold; `sum` gains each epoch's
   average of them; `best` follows the epoch with the fewest errors, if that is below *fewest.
   Returns the number of epochs run, or PYEM_NO_MEMORY. */
ptrdiff_t pyem_perceptron(const pyem_lesson *lesson, ptrdiff_t epochs, double *unit, double *sum,
                          double *best, int64_t *fewest, int64_t *mistakes, int64_t *errors);

/* SUM_j weight_j input_j - threshold for each row, rounded as in training. */
void pyem_net_inputs(const double *inputs, ptrdiff_t n, ptrdiff_t d, const double *unit,
                     double *net_inputs);
