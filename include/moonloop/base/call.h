/*
 * Something asynchronous under way. Its callbacks never run from inside the function that started
 * it, nor after it is cancelled. The handle is invalid from the start of its last callback; it may
 * be cancelled from inside any earlier one.
 */
#ifndef MOONLOOP_CALL_H
#define MOONLOOP_CALL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct ml_call {
    void (*cancel)(struct ml_call *call);
} ml_call;

/* Cancels `*call` if there is one, and clears it. */
static inline void ml_call_cancel(ml_call **call)
{
    ml_call *pending = *call;
    *call = NULL;
    if (pending)
        pending->cancel(pending);
}

/* An HTTP answer, or why there is none. Valid only during the callback. */
typedef struct {
    int status; /* 0 without a whole answer */
    /*
     * When status is 0: "Timeout", "Refused", "Connection", "TLS", "TooLarge", "Invalid",
     * "NotLeader", "NotServed", "Credentials", "Behind" or "HeldBack", and a line for people. Else
     * NULL, but for the answer to a dry run: see held_back.h.
     */
    const char *reason;
    const char *message;
    const char *headers; /* lines of "name: value\n", names in lower case; may be NULL */
    const char *body;
    size_t body_len;
    const char *address; /* the IP address that answered, a proxy's if there is one; may be NULL */
} ml_reply;

typedef void (*ml_reply_fn)(void *data, const ml_reply *reply);

/* Asked just before each try is sent; a closed gate ends the call with "NotLeader". */
typedef struct {
    bool (*open)(void *data);
    void *data;
} ml_gate;

#endif
