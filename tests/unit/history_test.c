#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

#include "moonloop/buf.h"
#include "moonloop/history.h"

static void add_pair(void *out, const char *name, const char *record)
{
    ml_buf_printf(out, "%s=%s ", name, record);
}

static void it_keeps_the_last_records_of_the_names_used_last(void **state)
{
    (void)state;
    ml_history *history = ml_history_new(500);
    char text[16];
    for (int i = 0; i < 1000; i++) {
        snprintf(text, sizeof text, "%d", i);
        ml_history_add(history, "busy", text);
        ml_history_add(history, text, "once");
    }
    ml_buf out = {0};
    ml_history_each(history, add_pair, &out);
    assert_string_equal(out.data, "busy=996 busy=997 busy=998 busy=999 999=once ");
    ml_buf_free(&out);
    ml_history_free(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_keeps_the_last_records_of_the_names_used_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
