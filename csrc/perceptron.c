/* The perceptron, bit for bit as in the reference: one flipped sign would change the whole
   run, so each sum keeps its order, and the build fuses no multiply with an add. */
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address) ((void)(address))
#endif

/* The net inputs of two units at once. `pair` interleaves their weights and thresholds.
   Each sum waits on its own additions, so the second costs next to nothing. */
static inline void net_inputs(const double *x, ptrdiff_t d, const double *pair, double *net) {
    double live = 0, frozen = 0;
    for (ptrdiff_t j = 0; j < d; j++) {
        live += pair[2 * j] * x[j];
        frozen += pair[2 * j + 1] * x[j];
    }
    net[0] = live - pair[2 * d], net[1] = frozen - pair[2 * d + 1];
}

/* One epoch. The live unit learns, if asked to; the frozen one, as the last epoch left it,
   only has its errors counted. Returns the live unit's mistakes. */
static int64_t sweep(const double *inputs, const int8_t *labels, const int64_t *order,
                     ptrdiff_t n, ptrdiff_t d, int learn, double *pair, int64_t *errors) {
    int64_t mistakes = 0, frozen_errors = 0;
    for (ptrdiff_t step = 0; step < n; step++) {
        ptrdiff_t i = order ? order[step] : step;
        if (step + 16 < n) {
            ptrdiff_t ahead = order ? order[step + 16] : step + 16;
            for (ptrdiff_t j = 0; j < d + 7; j += 8)
                PREFETCH(inputs + ahead * d + (j < d ? j : d - 1));
            PREFETCH(labels + ahead);
        }
        const double *x = inputs + i * d;
        double net[2];
        net_inputs(x, d, pair, net);
        frozen_errors += (net[1] > 0) != (labels[i] > 0);
        if (learn && (net[0] > 0) != (labels[i] > 0)) {
            double change = 2 * labels[i]; /* label - guess */
            for (ptrdiff_t j = 0; j < d; j++) pair[2 * j] += change * x[j];
            pair[2 * d] -= change;
            mistakes++;
        }
    }
    *errors = frozen_errors;
    return mistakes;
}

ptrdiff_t pyem_perceptron(const double *inputs, const int8_t *labels, const int64_t *order,
                          ptrdiff_t n, ptrdiff_t d, ptrdiff_t epochs, double *unit,
                          double *best, int64_t *fewest, int64_t *mistakes, int64_t *errors) {
    double *pair = malloc(2 * (size_t)(d + 1) * sizeof(double));
    if (!pair) return PYEM_NO_MEMORY;
    ptrdiff_t done = 0;
    for (;; done++) {
        int learn = done < epochs;
        int64_t previous;
        for (ptrdiff_t j = 0; j <= d; j++) pair[2 * j] = pair[2 * j + 1] = unit[j];
        int64_t wrong = sweep(inputs, labels, order, n, d, learn, pair, &previous);
        if (done > 0) errors[done - 1] = previous;
        if ((done > 0 || previous == 0) && previous < *fewest) {
            *fewest = previous;
            memcpy(best, unit, (size_t)(d + 1) * sizeof(double));
        }
        if (!learn) break;
        for (ptrdiff_t j = 0; j <= d; j++) unit[j] = pair[2 * j];
        mistakes[done] = wrong;
        if (wrong == 0) {
            errors[done++] = 0;
            break;
        }
    }
    free(pair);
    return done;
}

void pyem_net_inputs(const double *inputs, ptrdiff_t n, ptrdiff_t d, const double *unit,
                     double *net_inputs) {
    for (ptrdiff_t i = 0; i < n; i++) {
        double net = 0;
        for (ptrdiff_t j = 0; j < d; j++) net += unit[j] * inputs[i * d + j];
        net_inputs[i] = net - unit[d];
    }
}
