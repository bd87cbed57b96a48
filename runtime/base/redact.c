/*
 * A secret is kept as a digest, so a long one costs no more than a short one. Its first bytes and
 * its length, its "shape", say where in a text a digest is worth computing.
 */
#include "moonloop/redact.h"

#include <ctype.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "moonloop/json.h"

#define uthash_malloc(size) ml_alloc(size)
#include <uthash.h>

#define BUCKET_BITS 12
#define MULTIPLIER UINT64_C(0x9E3779B97F4A7C15)

typedef struct shape {
    struct shape *next;
    uint64_t head;
    size_t len;
    size_t users;
} shape;

typedef struct {
    UT_hash_handle hh;
    uint64_t digest;
    shape *shape;
} secret_entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static shape *shapes[1 << BUCKET_BITS];
static secret_entry *secrets; /* the least recently added first */

static uint64_t head_of(const char *text)
{
    uint64_t head = 0;
    memcpy(&head, text, ML_REDACT_MIN_LENGTH);
    return head;
}

static shape **bucket_of(uint64_t head)
{
    return &shapes[head * MULTIPLIER >> (64 - BUCKET_BITS)];
}

static uint64_t digest_of(const char *text, size_t len)
{
    uint64_t digest = len * MULTIPLIER;
    for (size_t at = 0; at < len; at += sizeof digest) {
        uint64_t word = 0;
        memcpy(&word, text + at, len - at < sizeof word ? len - at : sizeof word);
        digest = (digest ^ word) * MULTIPLIER;
        digest ^= digest >> 29;
    }
    return digest;
}

static secret_entry *find_secret(uint64_t digest)
{
    secret_entry *entry;
    HASH_FIND(hh, secrets, &digest, sizeof digest, entry);
    return entry;
}

/* The link that points to that shape, or to NULL where it would be. */
static shape **find_shape(uint64_t head, size_t len)
{
    shape **link = bucket_of(head);
    while (*link && ((*link)->head != head || (*link)->len != len))
        link = &(*link)->next;
    return link;
}

static void forget(secret_entry *entry)
{
    shape *used = entry->shape;
    if (--used->users == 0) {
        *find_shape(used->head, used->len) = used->next;
        free(used);
    }
    HASH_DELETE(hh, secrets, entry);
    free(entry);
}

static void remember(const char *text, size_t len)
{
    uint64_t head = head_of(text);
    secret_entry *entry = ML_NEW(secret_entry);
    entry->digest = digest_of(text, len);

    pthread_mutex_lock(&lock);
    secret_entry *old = find_secret(entry->digest);
    if (old || HASH_COUNT(secrets) == ML_REDACT_MAX_SECRETS)
        forget(old ? old : secrets);
    shape **link = find_shape(head, len);
    if (!*link) {
        *link = ML_NEW(shape);
        **link = (shape){.head = head, .len = len};
    }
    entry->shape = *link;
    entry->shape->users++;
    HASH_ADD(hh, secrets, digest, sizeof entry->digest, entry);
    pthread_mutex_unlock(&lock);
}

void ml_redact_add(const char *secret, size_t len)
{
    /* Secrets made from files end in a line break, which their users strip. */
    while (len && isspace((unsigned char)secret[len - 1]))
        len--;
    for (; len && isspace((unsigned char)*secret); len--)
        secret++;
    if (len < ML_REDACT_MIN_LENGTH)
        return;
    remember(secret, len);

    /* Also as it looks inside JSON, which error messages often quote. */
    ml_buf quoted = {0};
    if (ml_json_quote(&quoted, secret, len) && quoted.len - 2 != len)
        remember(quoted.data + 1, quoted.len - 2);
    ml_buf_free(&quoted);
}

/* The length of the longest secret that `text` starts with, or 0. */
static size_t longest_at(const char *text, size_t len)
{
    size_t longest = 0;
    uint64_t head = head_of(text);
    for (const shape *s = *bucket_of(head); s; s = s->next)
        if (s->head == head && s->len > longest && s->len <= len &&
            find_secret(digest_of(text, s->len)))
            longest = s->len;
    return longest;
}

void ml_redact(const char *text, size_t len, ml_buf *out)
{
    size_t done = 0;
    pthread_mutex_lock(&lock);
    /* The search goes on inside a match, since secrets can overlap. */
    for (size_t at = 0; secrets && at + ML_REDACT_MIN_LENGTH <= len; at++) {
        size_t found = longest_at(text + at, len - at);
        if (found && at >= done) {
            ml_buf_add(out, text + done, at - done);
            ml_buf_puts(out, "[redacted]");
        }
        if (found && at + found > done)
            done = at + found;
    }
    pthread_mutex_unlock(&lock);
    ml_buf_add(out, len ? text + done : "", len - done);
}
