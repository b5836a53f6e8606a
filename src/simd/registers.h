/* The one thing that Cython cannot express: a register of doubles.
 *
 * registers.pxd declares `vec` as a floating type, so Cython emits + - * / on it unchanged and gcc or
 * clang make each one instruction. Its width follows the flags that a file is built with. */
#ifndef KERNSENS_REGISTERS_H
#define KERNSENS_REGISTERS_H

#include <stdint.h>

#if defined(__AVX512F__)
#define LANES 8
#define X86(name) _mm512_##name##_pd
#elif defined(__AVX2__)
#define LANES 4
#define X86(name) _mm256_##name##_pd
#else
#define LANES 2
#ifdef __SSE2__
#define X86(name) _mm_##name##_pd
#endif
#endif

typedef double vec __attribute__((vector_size(8 * LANES), may_alias));
/* The same at any address of a double. */
typedef double loose __attribute__((vector_size(8 * LANES), may_alias, aligned(8)));
typedef uint64_t bits __attribute__((vector_size(8 * LANES)));

#define as_bits(x) ((bits)(x))
#define as_vec(x) ((vec)(x))
#define lane(x, i) ((x)[i])
#define splat(x) ((double)(x) - (vec){0})
#define less(a, b) ((bits)((a) < (b)))
#define equal(a, b) ((bits)((a) == (b)))
#define prefetch(address) __builtin_prefetch(address)

#ifdef X86
#if LANES > 2
#include <immintrin.h>
#else
#include <emmintrin.h> /* which is much quicker to compile */
#endif
#define vmin X86(min)
#define vmax X86(max)
#define vsqrt X86(sqrt)
#else
static inline vec vmin(vec a, vec b) { return as_vec((less(a, b) & as_bits(a)) | (~less(a, b) & as_bits(b))); }
static inline vec vmax(vec a, vec b) { return -vmin(-a, -b); }
static inline vec vsqrt(vec a) { return (vec){__builtin_sqrt(a[0]), __builtin_sqrt(a[1])}; }
#endif

/* The loops are linked once for each instruction set, so their external names end in its name. */
#define JOIN_NAME(name, isa) ks_##name##_##isa
#define EXPAND_NAME(name, isa) JOIN_NAME(name, isa)
#define PER_ISA(name) EXPAND_NAME(name, ISA)

/* Cython's `inline` is only a hint, and a call in a hot loop spills every register. */
#ifdef __OPTIMIZE__
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif

#endif
