/*
 * What standard error can take at once is written at once, so that it survives a crash. The rest
 * waits for a thread. O_NONBLOCK is no choice, since other processes share the descriptor's flags.
 */
#include "log_output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "moonloop/base/log.h"
#include "moonloop/base/metrics.h"
#include "moonloop/base/signals.h"

#define FLUSH_TIMEOUT_S 2

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t drained = PTHREAD_COND_INITIALIZER;
static ml_buf backlog;
static bool draining;     /* the thread runs */
static size_t unreported; /* records that found the backlog full */

void ml_log_count_dropped(size_t count)
{
    ml_metric_add(ml_metric_get(ML_COUNTER, "moonloop_log_records_dropped_total",
                                "Log records that standard error did not take.", NULL),
                  (double)count);
}

/* A descriptor that polls as writable takes PIPE_BUF bytes without blocking. */
static size_t write_while_ready(const char *text, size_t len, int timeout_ms)
{
    size_t done = 0;
    while (done < len && poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, timeout_ms) > 0) {
        ssize_t count =
            write(STDERR_FILENO, text + done, len - done < PIPE_BUF ? len - done : PIPE_BUF);
        if (count <= 0 && errno != EAGAIN && errno != EINTR)
            break;
        done += count > 0 ? (size_t)count : 0;
    }
    return done;
}

static void write_or_drop(const ml_buf *lines)
{
    size_t lost = 0;
    for (size_t at = write_while_ready(lines->data, lines->len, -1); at < lines->len; at++)
        lost += lines->data[at] == '\n';
    ml_log_count_dropped(lost);
}

static void *drain(void *unused)
{
    pthread_mutex_lock(&lock);
    while (backlog.len) {
        ml_buf lines = backlog;
        size_t dropped = unreported;
        backlog = (ml_buf){0};
        unreported = 0;
        pthread_mutex_unlock(&lock);
        if (dropped)
            ml_log(ML_WARN, "dropped %zu log records: standard error was not being read", dropped);
        write_or_drop(&lines);
        ml_buf_free(&lines);
        pthread_mutex_lock(&lock);
    }
    draining = false;
    pthread_cond_broadcast(&drained);
    pthread_mutex_unlock(&lock);
    return unused;
}

static bool start_draining(void)
{
    pthread_t thread;
    sigset_t before = ml_signals_block();
    bool started = pthread_create(&thread, NULL, drain, NULL) == 0;
    ml_signals_restore(&before);
    if (started)
        pthread_detach(thread);
    return started;
}

void ml_log_output(const char *line, size_t len)
{
    pthread_mutex_lock(&lock);
    /* A terminal that polls as writable may have room for just one byte. */
    size_t done =
        draining || backlog.len || isatty(STDERR_FILENO) ? 0 : write_while_ready(line, len, 0);
    if (backlog.len >= ML_LOG_BACKLOG) {
        unreported++;
        ml_log_count_dropped(1);
    } else if (done < len) {
        ml_buf_add(&backlog, line + done, len - done);
    }
    if (backlog.len && !draining)
        draining = start_draining();
    pthread_mutex_unlock(&lock);
}

void ml_log_flush(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += FLUSH_TIMEOUT_S;
    pthread_mutex_lock(&lock);
    while (draining && pthread_cond_timedwait(&drained, &lock, &deadline) == 0)
        ;
    pthread_mutex_unlock(&lock);
}
