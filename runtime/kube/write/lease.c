/* Runs an election where no script can starve it, and reports back to the main loop. */
#include "moonloop/kube/lease.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "moonloop/base/signals.h"
#include "moonloop/kube/election.h"

struct ml_lease {
    ml_lease_options options; /* points into the three texts below */
    char *namespace, *name, *identity;
    const ml_kubeconfig *config;

    /* Written by the thread. */
    _Atomic double held_until;
    atomic_bool lost;
    pthread_mutex_t mutex; /* for the next two */
    char *holder;
    double seen_at;

    /* The main loop's. */
    pthread_t thread;
    uv_async_t news;
    bool told_gained, told_lost;

    /* The thread's. */
    uv_loop_t loop;
    uv_async_t stop;
    ml_election *election;
};

static void on_held(void *data, double until)
{
    ml_lease *lease = data;
    if (atomic_exchange(&lease->held_until, until) == 0)
        uv_async_send(&lease->news);
}

static void on_lost(void *data)
{
    ml_lease *lease = data;
    lease->lost = true;
    uv_async_send(&lease->news);
}

static void on_seen(void *data, const char *holder)
{
    ml_lease *lease = data;
    pthread_mutex_lock(&lease->mutex);
    free(lease->holder);
    lease->holder = holder && *holder ? ml_strdup(holder) : NULL;
    lease->seen_at = ml_monotonic();
    pthread_mutex_unlock(&lease->mutex);
}

static void on_resigned(void *data)
{
    ml_lease *lease = data;
    uv_stop(&lease->loop);
}

static void on_stop(uv_async_t *stop)
{
    ml_lease *lease = stop->data;
    ml_election_resign(lease->election);
}

/* Called once the thread has ended, so that no wake-up can meet a closed handle. */
static void close_loop(ml_lease *lease)
{
    uv_close((uv_handle_t *)&lease->stop, NULL);
    uv_run(&lease->loop, UV_RUN_DEFAULT);
    uv_loop_close(&lease->loop);
}

static void *run(void *data)
{
    static const ml_election_sink sink = {on_held, on_lost, on_resigned, on_seen};
    ml_lease *lease = data;
    ml_clock *clock = ml_clock_new(&lease->loop);
    ml_client *client = ml_client_new(&lease->loop, clock, lease->config);
    ml_api *api = ml_api_new(clock, client);
    lease->election = ml_election_new(api, &lease->options, &sink, lease);
    uv_run(&lease->loop, UV_RUN_DEFAULT);

    ml_election_free(lease->election);
    ml_api_free(api);
    ml_client_close(client);
    ml_clock_close(clock);
    return NULL;
}

static void on_news(uv_async_t *news)
{
    ml_lease *lease = news->data;
    bool lost = lease->lost;
    bool *told = lost ? &lease->told_lost : &lease->told_gained;
    if (*told)
        return;
    *told = true;
    lease->options.changed(lease->options.data, !lost);
}

static void on_closed(uv_handle_t *news)
{
    ml_lease *lease = news->data;
    free(lease->namespace);
    free(lease->name);
    free(lease->identity);
    free(lease->holder);
    pthread_mutex_destroy(&lease->mutex);
    free(lease);
}

static int start_thread(ml_lease *lease)
{
    int rc = uv_loop_init(&lease->loop);
    if (rc < 0)
        return rc;
    rc = uv_async_init(&lease->loop, &lease->stop, on_stop);
    if (rc < 0) {
        uv_loop_close(&lease->loop);
        return rc;
    }
    lease->stop.data = lease;

    sigset_t before = ml_signals_block();
    rc = uv_translate_sys_error(pthread_create(&lease->thread, NULL, run, lease));
    ml_signals_restore(&before);
    if (rc < 0)
        close_loop(lease);
    return rc;
}

int ml_lease_start(uv_loop_t *loop, const ml_kubeconfig *config, const ml_lease_options *options,
                   ml_lease **started, ml_error *error)
{
    if (ml_election_check(options, error) < 0)
        return -1;
    ml_lease *lease = ML_NEW(ml_lease);
    int rc = uv_async_init(loop, &lease->news, on_news);
    if (rc < 0) {
        free(lease);
        return ml_fail(error, "cannot start leader election: %s", uv_strerror(rc));
    }
    lease->news.data = lease;
    pthread_mutex_init(&lease->mutex, NULL);
    lease->config = config;
    lease->options = *options;
    lease->options.namespace = lease->namespace = ml_strdup(options->namespace);
    lease->options.name = lease->name = ml_strdup(options->name);
    lease->options.identity = lease->identity = ml_strdup(options->identity);

    rc = start_thread(lease);
    if (rc < 0) {
        uv_close((uv_handle_t *)&lease->news, on_closed);
        return ml_fail(error, "cannot start the thread for leader election: %s", uv_strerror(rc));
    }
    *started = lease;
    return 0;
}

bool ml_lease_held(ml_lease *lease)
{
    double until = lease->held_until;
    return !lease->lost && ml_monotonic() < until;
}

char *ml_lease_holder(ml_lease *lease, double *age)
{
    pthread_mutex_lock(&lease->mutex);
    char *holder = ml_strdup(lease->holder);
    *age = ml_monotonic() - lease->seen_at;
    pthread_mutex_unlock(&lease->mutex);
    return holder;
}

void ml_lease_close(ml_lease *lease)
{
    if (!lease)
        return;
    uv_async_send(&lease->stop);
    pthread_join(lease->thread, NULL);
    lease->lost = true;
    close_loop(lease);
    uv_close((uv_handle_t *)&lease->news, on_closed);
}
