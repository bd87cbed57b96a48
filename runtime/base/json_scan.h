/* Looks at JSON text 16 bytes at a time. Private to json*.c. */
#ifndef MOONLOOP_JSON_SCAN_H
#define MOONLOOP_JSON_SCAN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Signed, so that `< ' '` finds control characters and non-ASCII bytes alike. */
typedef signed char chunk __attribute__((vector_size(16)));

static inline chunk chunk_load(const char *p)
{
    chunk bytes;
    memcpy(&bytes, p, sizeof bytes);
    return bytes;
}

/* Bit N is set if the comparison held for byte N. */
static inline unsigned chunk_bits(chunk comparison)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)comparison);
#else
    const chunk weights = {1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128};
    const uint64_t sum_bytes = 0x0101010101010101;
    uint64_t halves[2];
    comparison &= weights;
    memcpy(halves, &comparison, sizeof halves);
    return (unsigned)(halves[0] * sum_bytes >> 56 | halves[1] * sum_bytes >> 56 << 8);
#endif
}

/* The first quote, backslash or byte that is not printable ASCII; else `end`. */
static inline const char *skip_plain(const char *p, const char *end)
{
    for (; end - p >= (long)sizeof(chunk); p += sizeof(chunk)) {
        chunk bytes = chunk_load(p);
        unsigned found =
            chunk_bits((bytes == '"') | (bytes == '\\') | (bytes < ' ') | (bytes == 0x7F));
        if (found)
            return p + __builtin_ctz(found);
    }
    while (p < end && *p != '"' && *p != '\\' && (signed char)*p >= ' ' && *p != 0x7F)
        p++;
    return p;
}

#endif
