#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "moonloop/alloc.h"
#include "moonloop/queue.h"
#include "support/dice.h"

#define ITEMS 150

static ml_clock *fake;
static ml_queue *queue;
static ml_item items[ITEMS];
static int starts[ITEMS];
static bool running[ITEMS], owed[ITEMS];

static void start(void *data, ml_item *item)
{
    (void)data;
    ptrdiff_t i = item - items;
    assert_false(running[i]);
    running[i] = true;
    owed[i] = false;
    starts[i]++;
}

static void queued(void *data)
{
    (void)data;
}

static void configure(unsigned concurrency, double debounce)
{
    ml_queue_configure(queue, &(ml_queue_options){concurrency, debounce, 0.005, 1000});
}

static int set_up(void **state)
{
    (void)state;
    fake = ml_clock_new_simulated(0);
    queue = ml_queue_new(fake, &(ml_queue_hooks){start, queued, NULL});
    configure(ITEMS, 0);
    for (int i = 0; i < ITEMS; i++) {
        ml_item_init(&items[i], queue);
        starts[i] = running[i] = owed[i] = false;
    }
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (int i = 0; i < ITEMS; i++)
        ml_queue_remove(&items[i]);
    ml_queue_counts counts = ml_queue_count(queue);
    assert_int_equal(counts.ready + counts.running + counts.debouncing, 0);
    ml_queue_free(queue);
    assert_true(isinf(ml_clock_until_next(fake)));
    ml_clock_close(fake);
    return 0;
}

static void advance(double seconds)
{
    ml_clock_advance(fake, seconds);
    while (ml_clock_step(fake))
        ;
}

static void finish(int i, bool ok)
{
    running[i] = false;
    if (ok)
        ml_queue_done(&items[i], INFINITY);
    else
        ml_queue_failed(&items[i]);
}

static void an_item_added_twice_runs_once_and_again_if_added_while_running(void **state)
{
    (void)state;
    ml_queue_add(&items[0]);
    ml_queue_add(&items[0]);
    advance(0);
    assert_int_equal(starts[0], 1);
    ml_queue_add(&items[0]);
    advance(1);
    assert_int_equal(starts[0], 1);
    finish(0, true);
    advance(0);
    assert_int_equal(starts[0], 2);
    finish(0, true);
    advance(1e6);
    assert_int_equal(starts[0], 2);
}

static void the_earlier_delay_wins_and_outlasts_a_run_before_it(void **state)
{
    (void)state;
    ml_queue_add_after(&items[0], 5);
    ml_queue_add_after(&items[0], 50);
    ml_queue_add(&items[0]);
    advance(1);
    finish(0, true);
    assert_float_equal(ml_queue_next_run(&items[0]), 4, 1e-6);
    advance(4);
    finish(0, true);
    assert_int_equal(starts[0], 2);
    assert_true(isinf(ml_queue_next_run(&items[0])));
}

static void failures_back_off_from_5_ms_to_1000_s_until_a_success(void **state)
{
    (void)state;
    ml_queue_add(&items[0]);
    advance(0);
    for (int i = 0; i < 25; i++) {
        finish(0, false);
        double delay = fmin(1000, 0.005 * pow(2, i));
        assert_float_equal(ml_queue_next_run(&items[0]), delay, 1e-4);
        advance(delay);
    }
    finish(0, true);
    assert_int_equal(items[0].failures, 0);
}

static void retries_past_a_burst_of_100_are_spread_at_10_a_second(void **state)
{
    (void)state;
    for (int i = 0; i < ITEMS; i++)
        ml_queue_add(&items[i]);
    advance(0);
    for (int i = 0; i < ITEMS; i++)
        finish(i, false);
    assert_float_equal(ml_queue_next_run(&items[99]), 0.005, 1e-6);
    assert_float_equal(ml_queue_next_run(&items[149]), 5, 1e-6);
}

static void a_debounce_batches_changes_without_being_put_off_by_them(void **state)
{
    (void)state;
    configure(1, 2);
    for (int i = 0; i < 3; i++) {
        ml_queue_add(&items[0]);
        advance(0.5);
    }
    assert_int_equal(starts[0], 0);
    advance(0.5);
    assert_int_equal(starts[0], 1);
}

static void random_use_loses_no_item_and_keeps_the_concurrency(void **state)
{
    (void)state;
    dice random = {1};
    bool paused = false;
    configure(3, 0);
    for (int step = 0; step < 200000; step++) {
        int i = (int)roll(&random, 12);
        unsigned action = roll(&random, 100);
        if (action < 30) {
            owed[i] = true;
            if (action < 20)
                ml_queue_add(&items[i]);
            else
                ml_queue_add_after(&items[i], roll(&random, 5));
        } else if (action < 75 && running[i]) {
            owed[i] |= action < 40;
            finish(i, action >= 40);
        } else if (action == 98) {
            ml_queue_pause(queue, paused = !paused);
        } else if (action == 99) {
            configure(3, roll(&random, 2));
        } else {
            size_t before = ml_queue_count(queue).running;
            advance(roll(&random, 3) / 2.0);
            assert_true(ml_queue_count(queue).running <= (paused ? before : 3));
        }
    }
    ml_queue_pause(queue, false);
    for (int round = 0; round < 30; round++) {
        advance(1000);
        for (int i = 0; i < ITEMS; i++)
            if (running[i])
                finish(i, true);
    }
    for (int i = 0; i < ITEMS; i++)
        assert_false(owed[i]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_item_added_twice_runs_once_and_again_if_added_while_running),
        TEST(the_earlier_delay_wins_and_outlasts_a_run_before_it),
        TEST(failures_back_off_from_5_ms_to_1000_s_until_a_success),
        TEST(retries_past_a_burst_of_100_are_spread_at_10_a_second),
        TEST(a_debounce_batches_changes_without_being_put_off_by_them),
        TEST(random_use_loses_no_item_and_keeps_the_concurrency),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
