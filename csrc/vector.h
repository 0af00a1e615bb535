/* `vec`, a vector of WIDTH doubles on which one instruction does the arithmetic of all, and the
   functions that C lacks for it. Each double in a vector is called a lane. The width follows the
   instruction set that this build is for, so one source serves them all. */
#pragma once
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

/* The build forbids fused multiply-adds, for the perceptron's sake. Here they are welcome. */
#if defined(__clang__)
#pragma clang fp contract(fast)
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=fast")
#endif

#if defined(__AVX512F__)
#define WIDTH 8
#elif defined(__AVX2__)
#define WIDTH 4
#else
#define WIDTH 2 /* SSE2 or NEON */
#endif

typedef double vec __attribute__((vector_size(8 * WIDTH)));
typedef uint64_t bits __attribute__((vector_size(8 * WIDTH))); /* A cast to this keeps the bits. */

#define INLINE static inline __attribute__((always_inline))

/* A short loop of constant length. Unrolling it lets its arrays live in registers. */
#define UNROLL(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

/* Asks the cache for the memory at so many bytes past `base`, which may be out of bounds. */
#define PREFETCH(base, bytes) __builtin_prefetch((void *)((uintptr_t)(base) + (bytes)), 0, 2)

/* The next address that is a multiple of 64, as a vector's must be. */
#define ALIGNED(memory) ((memory) + (64 - (uintptr_t)(memory) % 64))

/* Returns a vector with x in every lane. */
INLINE vec splat(double x) {
    return x - (vec){0};
}

/* Reads a vector from an address that need not be aligned. */
INLINE vec load(const void *source) {
    vec v;
    memcpy(&v, source, sizeof v);
    return v;
}

/* Returns a > b ? yes : no, lane by lane. */
INLINE vec if_above(vec a, vec b, vec yes, vec no) {
    bits mask = (bits)(a > b);
    return (vec)((mask & (bits)yes) | (~mask & (bits)no));
}

INLINE double sum_lanes(vec v) {
#if WIDTH >= 4
    typedef double half __attribute__((vector_size(4 * WIDTH)));
    union {
        vec whole;
        half halves[2];
    } both = {v};
    half h = both.halves[0] + both.halves[1];
#if WIDTH == 8
    return (h[0] + h[2]) + (h[1] + h[3]);
#else
    return h[0] + h[1];
#endif
#else
    return v[0] + v[1];
#endif
}

/* Returns SUM_i a_i b_i. */
static inline double dot(const double *a, const double *b, ptrdiff_t count) {
    vec sums = splat(0);
    ptrdiff_t whole = count - count % WIDTH;
    for (ptrdiff_t i = 0; i < whole; i += WIDTH)
        sums += load(a + i) * load(b + i);
    double sum = sum_lanes(sums);
    for (ptrdiff_t i = whole; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* INTERLEAVE takes lanes from a and b in turn, beginning with lane `from` of each. */
#if WIDTH == 8
#define ZIP(from) from, from + 8, from + 1, from + 9, from + 2, from + 10, from + 3, from + 11
#define LOG2_WIDTH 3
#elif WIDTH == 4
#define ZIP(from) from, from + 4, from + 1, from + 5
#define LOG2_WIDTH 2
#else
#define ZIP(from) from, from + 2
#define LOG2_WIDTH 1
#endif
#if defined(__clang__)
#define INTERLEAVE(a, b, from) __builtin_shufflevector(a, b, ZIP(from))
#else
#define INTERLEAVE(a, b, from) __builtin_shuffle(a, b, (bits){ZIP(from)})
#endif

/* Transposes a square of WIDTH vectors, by interleaving its two halves log2(WIDTH) times. */
INLINE void transpose(vec *square) {
    UNROLL (round, LOG2_WIDTH) {
        vec next[WIDTH];
        UNROLL (i, WIDTH / 2) {
            next[2 * i] = INTERLEAVE(square[i], square[i + WIDTH / 2], 0);
            next[2 * i + 1] = INTERLEAVE(square[i], square[i + WIDTH / 2], WIDTH / 2);
        }
        memcpy(square, next, sizeof next);
    }
}

#define LN_2PI 1.8378770664093454836
#define LN_MILLION 13.815510557964274104
#define LN_2 0.69314718055994530942
/* ln 2 as the sum of two parts. The first has so few digits that an exponent times it is exact. */
#define LN_2_HIGH 0.693145751953125
#define LN_2_LOW 1.42860682030941723212e-6
/* Adding this rounds a double to an integer, and leaves that integer in its low bits. */
#define ROUNDER 0x1.8p52

/* Returns e^x for x <= 0. It writes that as 2^n e^r with |r| <= ln(2) / 2, and uses Taylor's series
   for e^r. The result is 0 for NaN and for x below -700, which avoids the subnormal numbers that
   some processors are slow on. */
INLINE vec vec_exp(vec x) {
    static const double taylor[] = {1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320, 1. / 5040,
                                    1. / 720,      1. / 120,     1. / 24,     1. / 6,     1. / 2};
    vec rounded = x * (1 / LN_2) + ROUNDER;
    vec n = rounded - ROUNDER;
    vec r = x - n * LN_2_HIGH - n * LN_2_LOW;
    vec r2 = r * r;
    vec series = splat(1. / 479001600);
    UNROLL (i, 5) /* Two terms at a time halve the chain of operations that wait on each other. */
        series = series * r2 + (taylor[2 * i] * r + taylor[2 * i + 1]);
    series = 1 + (series * r2 + r);
    vec result = (vec)((bits)series + ((bits)rounded << 52)); /* This adds n to the exponent. */
    return if_above(x, splat(-700), result, splat(0));
}

/* Returns ln x for x > 0 that is not subnormal. It writes x as 2^n m with m near 1, and uses the
   series of ln m = 2 atanh(s), where s = (m - 1) / (m + 1). */
INLINE vec vec_log(vec x) {
    bits exponent = (bits)(x * 1.4142135623730951) >> 52;
    vec n = (vec)(exponent + (bits)splat(ROUNDER)) - (ROUNDER + 1023);
    vec m = (vec)((bits)x - (exponent << 52) + (bits)splat(1));
    vec s = (m - 1) / (m + 1);
    vec s2 = s * s;
    vec series = splat(2. / 19);
    UNROLL (i, 9)
        series = series * s2 + 2. / (17 - 2 * i);
    return n * LN_2 + series * s;
}

/* Returns ln x for any x. The C library's own would tie a Linux wheel to glibc 2.29. */
INLINE double ln(double x) {
    if (!(x > 0 && x <= DBL_MAX))
        return x == 0 ? -INFINITY : NAN;
    if (x < DBL_MIN)
        return vec_log(splat(x * 0x1p64))[0] - 64 * LN_2;
    return vec_log(splat(x))[0];
}

/* Returns the logarithm of the product of `count` numbers that lie `step` apart. Multiplying is
   quicker than taking logarithms, so it takes one only when the product would leave its range. */
static inline double log_product(const double *values, ptrdiff_t count, ptrdiff_t step) {
    double product = 1, logs = 0;
    FOR (i, count) {
        double next = product * values[i * step];
        if (next > 1e-300 && next < 1e300) {
            product = next;
        } else {
            logs += ln(product);
            product = values[i * step];
        }
    }
    return logs + ln(product);
}
