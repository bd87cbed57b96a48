/* When a key counts as failing, stuck or terminating, and when its object is warned. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "moonloop/engine/controller.h"
#include "moonloop/engine/survey.h"

#define WATCH_ID 1
#define PLAN                                                                                       \
    "{'views':[{'kind':'v1/Thing','scopes':[{}]}],'reconcilers':[{'name':'thing','kind':'v1/"      \
    "Thing','finalizer':'ours','concurrency':4,'backoff_base':1,'backoff_max':1000,'every':36000," \
    "'timeout':600}]}"
#define DELETED "'deletionTimestamp':'1970-01-01T00:00:00Z',"

static ml_engine *engine;
static ml_program *program;
static ml_controller *controller;
static ml_run *pass;
static struct {
    const char *error;
    bool hangs, terminal;
} script;
static ml_buf warnings, text;
static size_t backlog;

/* These stand in for kube/events.h. */
ml_events *ml_events_new(ml_clock *clock, ml_client *client)
{
    (void)clock;
    (void)client;
    return (ml_events *)&warnings;
}

void ml_events_free(ml_events *events)
{
    (void)events;
}

void ml_events_record(ml_events *events, const ml_event *event)
{
    (void)events;
    if (event->gate.open && !event->gate.open(event->gate.data))
        return;
    ml_buf_printf(&warnings, "%.0f %s %s; ", ml_clock_wall(ml_engine_clock(engine)), event->reason,
                  event->message);
}

size_t ml_events_pending_warnings(const ml_events *events)
{
    (void)events;
    return backlog;
}

void ml_events_when_sent(ml_events *events, void (*sent)(void *data), void *data)
{
    (void)events;
    (void)sent;
    (void)data;
}

/* JSON from text with single quotes. It lasts until the next call. */
static ml_json json(const char *quoted)
{
    ml_buf_truncate(&text, 0);
    for (; *quoted; quoted++)
        ml_buf_putc(&text, (char)(*quoted == '\'' ? '"' : *quoted));
    return (ml_json){text.data, text.len};
}

static void cancel_script(ml_call *call)
{
    (void)call;
    pass = NULL;
}

static ml_call *start_script(ml_program *self, ml_run *run)
{
    static ml_call call = {cancel_script};
    (void)self;
    pass = run;
    return &call;
}

static void destroy(ml_program *self)
{
    free(self);
}

static void ignore(void *data)
{
    (void)data;
}

static void ignore_report(void *data, const char *record)
{
    (void)data;
    (void)record;
}

static void finish_pass(void)
{
    ml_run *run = pass;
    ml_record *record = ml_run_record(run);
    pass = NULL;
    record->error = ml_strdup(script.error);
    record->outcome = script.terminal ? ML_RUN_TERMINAL : script.error ? ML_RUN_ERROR : ML_RUN_OK;
    ml_run_finish(run);
}

static void run_until(double wall)
{
    ml_clock *clock = ml_engine_clock(engine);
    for (;;) {
        while (ml_clock_step(clock))
            if (pass && !script.hangs)
                finish_pass();
        if (ml_clock_wall(clock) >= wall)
            return;
        ml_clock_advance(clock, fmin(wall - ml_clock_wall(clock), ml_clock_until_next(clock)));
    }
}

static void tell(ml_watch_event event, const char *metadata)
{
    static int version;
    void *cache;
    const ml_watch_sink *sink = ml_simulation_sink(ml_engine_backend(engine), WATCH_ID, &cache);
    char *object =
        ml_format("{'metadata':{%s,'name':'a','resourceVersion':'%d'}}", metadata, ++version);
    sink->event(cache, event, json(object));
    free(object);
    run_until(0);
}

static void assert_survey_has(const char *expected)
{
    ml_buf survey = {0};
    ml_survey_encode(ml_reconciler_keys(ml_controller_reconciler(controller, "thing")),
                     &(ml_survey_query){.limit = 1}, &survey);
    if (!strstr(survey.data, json(expected).p))
        fail_msg("%s lacks %s", survey.data, expected);
    ml_buf_free(&survey);
}

static int set_up(void **state)
{
    (void)state;
    memset(&script, 0, sizeof script);
    backlog = 0;
    engine = ml_engine_new_simulated(0);
    ml_engine_backend(engine)->events = ml_events_new(NULL, NULL);
    program = ML_NEW(ml_program);
    *program = (ml_program){start_script, destroy, .refs = 1, .engine = ml_engine_hold(engine)};
    assert_int_equal(ml_program_open(program, json(PLAN), NULL), 0);
    void *cache;
    const ml_watch_sink *sink = ml_simulation_sink(ml_engine_backend(engine), WATCH_ID, &cache);
    sink->list_begin(cache, "v1", false);
    sink->list_end(cache, "0");
    controller = ml_controller_new(
        ml_world_new(engine, &(ml_world_options){.type = ML_WORLD_LIVE, .name = "sample"}),
        &(ml_controller_options){.measured = true, .report = ignore_report, .closed = ignore});
    ml_controller_install(controller, program, (ml_canary){0}, 0);
    ml_controller_follow(controller);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    ml_controller_free(controller);
    ml_program_release(program);
    ml_engine_release(engine);
    ml_buf_free(&warnings);
    ml_buf_free(&text);
    return 0;
}

static void failures_are_told_once_they_last_and_then_rarely(void **state)
{
    (void)state;
    script.error = "one";
    tell(ML_WATCH_PUT, "'uid':'1'");
    run_until(6);
    assert_survey_has("'state':'failing','age':6,");
    script.error = "two";
    run_until(700);
    script.error = NULL;
    tell(ML_WATCH_PUT, "'uid':'1','labels':{'mended':'yes'}");
    run_until(5000);
    assert_survey_has("'state':'ok'");
    assert_string_equal(warnings.data, "5 ReconcileFailed sample: one; 35 ReconcileFailed sample: "
                                       "two; 635 ReconcileFailed sample: two; ");
}

static void a_brief_failure_is_not_told(void **state)
{
    (void)state;
    script.error = "a conflict";
    tell(ML_WATCH_PUT, "'uid':'1'");
    run_until(2);
    script.error = NULL;
    run_until(100);
    assert_null(warnings.data);
}

static void a_failure_that_is_not_retried_is_told_when_there_is_room(void **state)
{
    (void)state;
    script.error = "invalid";
    script.terminal = true;
    backlog = 100;
    tell(ML_WATCH_PUT, "'uid':'1'");
    run_until(100);
    assert_null(warnings.data);
    backlog = 0;
    run_until(200);
    assert_non_null(strstr(ml_buf_text(&warnings), "ReconcileFailed sample: invalid"));
}

static void a_pass_that_a_rollback_ended_does_not_silence_later_failures(void **state)
{
    (void)state;
    script.error = "no";
    tell(ML_WATCH_PUT, "'uid':'1'");
    script.hangs = true;
    run_until(2);
    ml_controller_install(controller, program, (ml_canary){0}, 0);
    ml_controller_follow(controller);
    script.hangs = false;
    run_until(100);
    assert_string_equal(ml_buf_text(&warnings), "5 ReconcileFailed sample: no; ");
}

static void a_pass_that_hangs_is_stuck(void **state)
{
    (void)state;
    script.hangs = true;
    tell(ML_WATCH_PUT, "'uid':'1'");
    run_until(29);
    assert_survey_has("'state':'ok'");
    run_until(31);
    assert_survey_has("'state':'stuck','age':31,");
}

static void a_finalizer_that_hangs_is_told(void **state)
{
    (void)state;
    script.hangs = true;
    tell(ML_WATCH_PUT, "'uid':'1'," DELETED "'finalizers':['theirs','ours']");
    run_until(100);
    assert_survey_has("'state':'terminating','age':100,");
    assert_string_equal(warnings.data, "30 FinalizerStuck sample: the finalizer ours holds the "
                                       "deletion: it has not finished; ");
}

static void the_finalizers_of_others_are_listed_but_not_told(void **state)
{
    (void)state;
    tell(ML_WATCH_PUT, "'uid':'1'," DELETED "'finalizers':['theirs']");
    run_until(100);
    assert_survey_has("'finalizers':['theirs']");
    assert_null(warnings.data);
    tell(ML_WATCH_DELETE, "'uid':'1'");
    assert_survey_has("'terminating':0,");
}

static void an_object_does_not_inherit_the_trouble_of_its_namesake(void **state)
{
    (void)state;
    script.error = "no";
    tell(ML_WATCH_PUT, "'uid':'1'");
    run_until(100);
    tell(ML_WATCH_PUT, "'uid':'2'");
    assert_survey_has("'state':'failing','age':0,");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(failures_are_told_once_they_last_and_then_rarely),
        TEST(a_brief_failure_is_not_told),
        TEST(a_failure_that_is_not_retried_is_told_when_there_is_room),
        TEST(a_pass_that_a_rollback_ended_does_not_silence_later_failures),
        TEST(a_pass_that_hangs_is_stuck),
        TEST(a_finalizer_that_hangs_is_told),
        TEST(the_finalizers_of_others_are_listed_but_not_told),
        TEST(an_object_does_not_inherit_the_trouble_of_its_namesake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
