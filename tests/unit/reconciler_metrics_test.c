#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "moonloop/base/metrics.h"
#include "moonloop/engine/reconciler_metrics.h"

#define WORKERS "controller_runtime_max_concurrent_reconciles{controller=\"sample\"} "

static void assert_metrics_have(const char *line)
{
    ml_buf text = {0};
    ml_metrics_render(&text);
    if (!strstr(text.data, line))
        fail_msg("the metrics lack %s", line);
    ml_buf_free(&text);
}

static ml_reconciler_metrics *measure(const ml_queue *queue, ml_clock *clock, unsigned workers)
{
    char label[] = "sample";
    ml_reconciler_spec spec = {.label = label, .queue.concurrency = workers};
    return ml_reconciler_metrics_new(&spec, queue, clock);
}

/* As when an edit changes a reconciler's kind. */
static void a_reconciler_that_goes_leaves_the_workers_of_its_successor(void **state)
{
    (void)state;
    ml_clock *clock = ml_clock_new_simulated(0);
    ml_queue *queue = ml_queue_new(clock, &(ml_queue_hooks){0});
    ml_reconciler_metrics *old = measure(queue, clock, 2);
    ml_reconciler_metrics *successor = measure(queue, clock, 3);
    ml_reconciler_metrics_free(old);
    assert_metrics_have(WORKERS "3\n");
    ml_reconciler_metrics_free(successor);
    assert_metrics_have(WORKERS "0\n");
    ml_queue_free(queue);
    ml_clock_close(clock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reconciler_that_goes_leaves_the_workers_of_its_successor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
