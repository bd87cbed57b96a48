/* The last few records under each name, in bounded memory: the name longest idle goes first. */
#ifndef MOONLOOP_HISTORY_H
#define MOONLOOP_HISTORY_H

#include <stddef.h>

#define ML_HISTORY_DEPTH 4

typedef struct ml_history ml_history;

ml_history *ml_history_new(size_t max_bytes);
void ml_history_free(ml_history *history);

void ml_history_add(ml_history *history, const char *name, const char *record);
/* Each name's records come oldest first. */
void ml_history_each(const ml_history *history,
                     void (*visit)(void *data, const char *name, const char *record), void *data);

#endif
