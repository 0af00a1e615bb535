/* `vec`, WIDTH doubles with the arithmetic operators, and the functions that C lacks for it. */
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
typedef uint64_t bits __attribute__((vector_size(8 * WIDTH)));
#define INLINE static inline __attribute__((always_inline))
#define PREFETCH(base, bytes) __builtin_prefetch((void *)((uintptr_t)(base) + (bytes)), 0, 2)
#define ALIGNED(memory) ((memory) + (64 - (uintptr_t)(memory) % 64))
/* A short loop of constant length, whose variables should live in registers. */
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

INLINE vec splat(double x) { return x - (vec){0}; }

INLINE vec load(const void *source) {
    vec v;
    memcpy(&v, source, sizeof v);
    return v;
}

/* a > b ? yes : no, lane by lane. A cast between vectors keeps their bits. */
INLINE vec if_above(vec a, vec b, vec yes, vec no) {
    bits mask = (bits)(a > b);
    return (vec)((mask & (bits)yes) | (~mask & (bits)no));
}

INLINE double sum_lanes(vec v) {
#if WIDTH >= 4
    typedef double half __attribute__((vector_size(4 * WIDTH)));
    union { vec whole; half halves[2]; } parts = {v};
    half h = parts.halves[0] + parts.halves[1];
#if WIDTH == 8
    return (h[0] + h[2]) + (h[1] + h[3]);
#else
    return h[0] + h[1];
#endif
#else
    return v[0] + v[1];
#endif
}

#if WIDTH == 8
#define ZIP(from) from, from + 8, from + 1, from + 9, from + 2, from + 10, from + 3, from + 11
#elif WIDTH == 4
#define ZIP(from) from, from + 4, from + 1, from + 5
#else
#define ZIP(from) from, from + 2
#endif
#if defined(__clang__)
#define INTERLEAVE(a, b, from) __builtin_shufflevector(a, b, ZIP(from))
#else
#define INTERLEAVE(a, b, from) __builtin_shuffle(a, b, (bits){ZIP(from)})
#endif

/* Interleaving the two halves of a square, log2(WIDTH) times, transposes it. */
INLINE void transpose(vec *square) {
    EACH(round, WIDTH / 2 - WIDTH / 8) {
        vec next[WIDTH];
        EACH(i, WIDTH / 2) {
            next[2 * i] = INTERLEAVE(square[i], square[i + WIDTH / 2], 0);
            next[2 * i + 1] = INTERLEAVE(square[i], square[i + WIDTH / 2], WIDTH / 2);
        }
        memcpy(square, next, sizeof next);
    }
}

#define LN_2PI 1.8378770664093454836
#define LN_MILLION 13.815510557964274104
#define LN_2 0.69314718055994530942
/* ln 2 in two parts, the first so short that an exponent times it is exact. */
#define LN_2_HIGH 0.693145751953125
#define LN_2_LOW 1.42860682030941723212e-6
/* Adding this rounds a double to an integer, and leaves that in its low bits. */
#define ROUNDER 0x1.8p52

/* e^x for x <= 0, as 2^n e^r with |r| <= ln(2)/2 and Taylor's series for e^r.
   0 for NaN and below -700, short of the subnormals that some CPUs are slow on. */
INLINE vec vec_exp(vec x) {
    static const double taylor[] = {1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320, 1. / 5040,
                                    1. / 720,      1. / 120,     1. / 24,     1. / 6,     1. / 2};
    vec rounded = x * (1 / LN_2) + ROUNDER, n = rounded - ROUNDER;
    vec r = x - n * LN_2_HIGH - n * LN_2_LOW, r2 = r * r, series = splat(1. / 479001600);
    EACH(i, 5) series = series * r2 + (taylor[2 * i] * r + taylor[2 * i + 1]); /* a short chain */
    series = 1 + (series * r2 + r);
    vec result = (vec)((bits)series + ((bits)rounded << 52));
    return if_above(x, splat(-700), result, splat(0));
}

/* ln x for normal x > 0, as n ln 2 + ln m with m near 1, and ln m = 2 atanh((m-1)/(m+1)). */
INLINE vec vec_log(vec x) {
    bits exponent = (bits)(x * 1.4142135623730951) >> 52;
    vec n = (vec)(exponent + (bits)splat(ROUNDER)) - (ROUNDER + 1023);
    vec m = (vec)((bits)x - (exponent << 52) + (bits)splat(1));
    vec s = (m - 1) / (m + 1), s2 = s * s, series = splat(2. / 19);
    EACH(i, 9) series = series * s2 + 2. / (17 - 2 * i);
    return n * LN_2 + series * s;
}

/* ln x for any x. The C library's would tie a Linux wheel to glibc 2.29. */
INLINE double ln(double x) {
    if (!(x > 0 && x <= DBL_MAX)) return x == 0 ? -INFINITY : NAN;
    if (x < DBL_MIN) return vec_log(splat(x * 0x1p64))[0] - 64 * LN_2;
    return vec_log(splat(x))[0];
}
