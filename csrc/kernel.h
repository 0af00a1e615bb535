/* The kernel's interface, and the place to start reading it.

   One iteration of EM is a pass over the points (pass.c), which does the E-step and adds up the
   sufficient statistics, and then an M-step on those sums (m_step.c). acceleration.c proposes
   longer steps than EM's, and run.c loops over the three. pyem/gaussians/driver.py has the same
   loop in Python, which calls the same functions, for data that is too large for one call.

   Throughout, n is the number of points, d of columns and k of components, and r is a point's
   responsibility P(j|x) times its weight. Arrays are in C order. cffi reads this file too, less
   its preprocessor lines. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define FOR(i, count) for (ptrdiff_t i = 0; i < (count); i++)

/* A function that returns a status gives one of these, or else the number of the first point
   whose density is not finite. */
enum { PYEM_DONE = -1, PYEM_NO_MEMORY = -2 };

/* Returns how many of the builds for baseline, avx2 and avx512 this processor can run. */
int pyem_instruction_sets(void);

/* ---- The pass (pass.c) ---- */

/* n x d floats in any layout. Strides are in bytes. */
typedef struct {
    const char *data;
    ptrdiff_t n, d, row_stride, column_stride;
    int single; /* whether they are float32 rather than float64 */
} pyem_points;

/* A covariance is one variance, d variances, or a d x d matrix. */
enum { PYEM_SPHERICAL, PYEM_DIAGONAL, PYEM_MATRIX };

/* A mixture, as a pass reads it. */
typedef struct {
    ptrdiff_t k;
    int shape;             /* PYEM_SPHERICAL, PYEM_DIAGONAL or PYEM_MATRIX */
    int tied;              /* whether all the components share one covariance */
    const double *weights; /* k */
    const double *means;   /* k x d */
    const double *scales;  /* for each covariance, its variances or its lower Cholesky factor */
    /* NULL, or the d lows and then the d highs of a uniform noise component. Noise has the weight
       that the Gaussians leave. Wherever a point has a number for each component, it comes last. */
    const double *box;
} pyem_mixture;

/* What one pass should do. A pointer that is left NULL skips the work behind it. */
typedef struct {
    const double *point_weights; /* n */
    const pyem_points *given;    /* n x k responsibilities, to use in place of the E-step */
    const int64_t *allowed; /* n x 2: a point's first possible component, and one past its last */
    double negligible;      /* The moments may skip a responsibility under this times P(j). */
    int hard;               /* whether each point goes wholly to its likeliest component */

    /* The inverse covariances, in the shape of `scales`. With these, NaN is a missing cell. */
    const double *precisions;

    /* The d quantisation variances D, and the conditional variances that pyem_cholesky describes.
       With these, ln p(x|j) loses tr(inverse(covariance_j) D) / 2. */
    const double *quantisation, *conditional_variances;

    /* `sums` must hold zeros. Its first entry receives the log-likelihood. If there are `centres`
       c (k x d), it goes on with the k counts SUM r; the k x d first moments SUM r (x - c); the
       second moments SUM r (x - c)(x - c)', reduced to the shape of `scales`; and last, if there
       is noise, the points' total weight. */
    double *sums;
    const double *centres;

    double *log_joint;        /* n x k: ln p(x|j) P(j). Asking for it ends the pass there. */
    double *responsibilities; /* n x k: P(j|x) */
    double *log_density;      /* n: ln p(x) */
    int64_t *labels;          /* n: the likeliest component, or -1 for noise */
    double *imputed;          /* n x d, of which only the missing cells are written */
} pyem_request;

/* Makes one pass over the points. Returns a status. */
ptrdiff_t pyem_pass(const pyem_points *points, const pyem_mixture *mixture,
                    const pyem_request *request);

/* ---- Factoring matrices (matrix.c) ---- */

/* Writes the lower Cholesky factors L of `count` symmetric d x d matrices. If their pointers are
   not NULL, it also writes the upper triangles inverse(L)'; the precisions, which are the inverse
   matrices; and each column's conditional variance given all the other columns, which is 1 over
   its entry on the precision's diagonal. Every output is 0 for a matrix that is not positive
   definite. Returns a status. */
ptrdiff_t pyem_cholesky(ptrdiff_t count, ptrdiff_t d, const double *matrices, double *factors,
                        double *inverse_factors, double *precisions, double *conditional_variances);

/* ---- The M-step (m_step.c) ---- */

/* The size and covariance structure of a mixture. */
typedef struct {
    ptrdiff_t k, d;
    int shape, tied;                                  /* as in pyem_mixture */
    int equal_volume, equal_shape, equal_orientation; /* across covariances that are not tied */
} pyem_structure;

/* Between passes, a mixture is "packed": these parts lie end to end in one array of doubles. The
   first three are its parameters. constraints.c explains the decomposition, which is empty unless
   the structure has equalities. The last part has a 1 for each collapsed component. */
enum {
    PYEM_WEIGHTS,
    PYEM_MEANS,
    PYEM_COVARIANCES,
    PYEM_SCALES,
    PYEM_PRECISIONS,
    PYEM_CONDITIONAL_VARIANCES,
    PYEM_DECOMPOSITION,
    PYEM_COLLAPSED,
    PYEM_PACKED_SIZE
};

/* Returns where a part begins in a packed mixture, or for PYEM_PACKED_SIZE its whole length. */
ptrdiff_t pyem_offset(const pyem_structure *structure, int part);

/* A normal-inverse-Wishart prior, as imaginary points. See pyem/gaussians/prior.py. */
typedef struct {
    const double *scatter; /* in the shape of one covariance, or NULL for no prior */
    double count;          /* the points that each covariance gains */
    const double *mean;    /* d, or NULL for no prior on the means */
    double mean_count;     /* the points at `mean` that each component's mean gains */
} pyem_prior;

/* What EM maximises, and within which limits. pyem/gaussians/objective.py explains each field.
   Any pointer may be NULL. */
typedef struct {
    pyem_structure structure;
    pyem_prior prior;
    const double *box;                          /* 2 x d */
    const double *quantisation, *ridge, *floor; /* d each */
    const double *frozen;                       /* k, with a 1 where a covariance may not change */
    int fixed_weights, fixed_means, fixed_covariances;
    double noise_weight; /* to hold it at, or 0 to leave it free */
    double least_ratio;  /* of a column's conditional variance to its variance */
    double empty_weight; /* A component with less weight than this has no points. */
    int rounds;          /* the most that the search for equal volumes, shapes or axes takes */
} pyem_objective;

/* The M-step's first half, for `count` sets of sums and their centres: writes the parameters that
   the formulas give into as many packed mixtures. Returns 1 if some mean lies so far from its
   centre that its covariance lost digits. The sums should then be taken again, about the new
   means. Each time gains 15 digits, so PYEM_MOST_RECENTRINGS times cover the range of a double. */
int pyem_estimate(const pyem_objective *objective, ptrdiff_t count, const double *sums,
                  const double *centres, double *packed);
enum { PYEM_MOST_RECENTRINGS = 20 };

/* The M-step's second half: brings those estimates within the objective's limits, and fills in
   the other parts of `packed`. What must not change is copied from the `old` packed mixture, whose
   E-step gave the sums. Returns a status. */
ptrdiff_t pyem_restrict(const pyem_objective *objective, const double *sums, const double *old,
                        double *packed);

/* Fills in the other parts of `count` packed mixtures that hold parameters and then zeros. First it
   moves their covariances to the nearest that keep the structure's equalities, in up to `rounds`.
   Returns a status. */
ptrdiff_t pyem_complete(const pyem_structure *structure, ptrdiff_t count, double *packed,
                        int rounds);

/* Returns the prior's log-density at a packed mixture, up to a constant. */
double pyem_log_prior(const pyem_objective *objective, const double *packed);

/* ---- Longer steps than EM's (acceleration.c) ---- */

/* What one run remembers of its last steps. The caller sets the first four fields, of which
   pyem/tuning.py explains three, and sets `iterations` to 0 to begin a run. */
typedef struct {
    ptrdiff_t capacity; /* the most moves to remember */
    double slow_ratio;
    int halvings;
    double *memory; /* of pyem_accelerator_size doubles */

    ptrdiff_t iterations, moves; /* seen so far */
    double trust;                /* the share of the next proposal to try, beyond EM's step */
    double expected_gain;        /* of the last iteration's EM step */
} pyem_accelerator;

ptrdiff_t pyem_accelerator_size(const pyem_structure *structure, ptrdiff_t capacity);

/* Call this once an iteration, with the `current` mixture and the M-step's `update` of it. Returns
   1 if it has written a `guess` that lies further on. All three are packed. */
int pyem_extrapolate(const pyem_objective *objective, pyem_accelerator *accelerator,
                     const double *current, const double *update, double *guess);

/* Call this if the guess turned out to lower the objective. */
void pyem_reject_guess(pyem_accelerator *accelerator);

/* Writes the objective's gradient at a packed mixture, per point, given EM's `step` from there.
   acceleration.c says which small terms it leaves out. The step and the gradient have an entry for
   each parameter. `scratch` is one covariance. */
void pyem_gradient(const pyem_objective *objective, const double *packed, const double *step,
                   double *gradient, double *scratch);

/* ---- The loop (run.c) ---- */

/* A mixture on EM's way, and what one E-step and M-step make of it. */
typedef struct {
    double *mixture, *update; /* both packed */
    double *sums;             /* about the mixture's means */
    double log_prior;
    int extrapolated; /* whether the mixture was a guess, rather than an M-step's result */
} pyem_iterate;

/* One run of EM. The caller allocates the arrays of the two iterates, and the two spare ones. */
typedef struct {
    const pyem_objective *objective;
    const pyem_points *points;
    const double *point_weights;   /* as in pyem_request */
    const int64_t *allowed;        /* as in pyem_request */
    int missing;                   /* whether any cell is NaN */
    pyem_accelerator *accelerator; /* or NULL for plain EM */
    pyem_iterate current, trial;
    double *spare_sums, *spare_centres;
    ptrdiff_t status; /* PYEM_DONE, unless the run has failed */
} pyem_run;

/* Where iterates are written. Each array has a row for each. */
typedef struct {
    double *mixtures, *sums, *log_priors;
    int8_t *extrapolated;
} pyem_output;

/* Writes the next `count` iterates of a run. Given a packed `start`, the run begins afresh, and the
   start is the first of them. Returns how many it wrote, which is fewer if the run failed. */
ptrdiff_t pyem_run_path(pyem_run *run, const double *start, ptrdiff_t count,
                        const pyem_output *path);

/* Runs from each of `count` packed starts in turn, and writes its last iterate. A run ends after
   `max_steps`, or after two steps running that each change the objective by less than `tol`. If
   `point_weights` is not NULL, it has n weights for each start. */
void pyem_run_batch(pyem_run *run, ptrdiff_t count, const double *starts,
                    const double *point_weights, ptrdiff_t max_steps, double tol,
                    const pyem_output *ends);

/* ---- The perceptron (perceptron.c) ---- */

typedef struct {
    const double *inputs;  /* n x d */
    const int8_t *labels;  /* n, each +1 or -1 */
    const double *weights; /* NULL, or n factors that scale each row's corrections */
    ptrdiff_t n, d;
    double bias; /* the threshold's own input: 1, or 0 to hold the threshold still */
} pyem_training_set;

/* Trains a `unit`, which is d weights and then the threshold, for up to `epochs`. `sum` gains each
   epoch's average unit. `best` becomes the unit of the epoch with the fewest errors, if they are
   fewer than *fewest. `mistakes` and `errors` get a count for each epoch: made during it, and made
   by the unit that it ends with. Returns the number of epochs run, or PYEM_NO_MEMORY. */
ptrdiff_t pyem_perceptron(const pyem_training_set *training_set, ptrdiff_t epochs, double *unit,
                          double *sum, double *best, int64_t *fewest, int64_t *mistakes,
                          int64_t *errors);

/* Writes SUM_j weight_j input_j - threshold for each of n rows, rounded as in training. */
void pyem_net_inputs(const double *inputs, ptrdiff_t n, ptrdiff_t d, const double *unit,
                     double *net_inputs);
