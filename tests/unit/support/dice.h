/* Seeded random numbers that are the same on every machine. */
#ifndef MOONLOOP_TEST_DICE_H
#define MOONLOOP_TEST_DICE_H

#include <stdint.h>

typedef struct {
    uint64_t state;
} dice;

/* From 0 to `sides` - 1. */
static inline unsigned roll(dice *random, unsigned sides)
{
    random->state = random->state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random->state >> 33) % sides;
}

#endif
