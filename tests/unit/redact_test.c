#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "moonloop/redact.h"

static void add(const char *secret)
{
    ml_redact_add(secret, strlen(secret));
}

static void shows(const char *text, const char *shown)
{
    ml_buf out = {0};
    ml_redact(text, strlen(text), &out);
    assert_string_equal(out.data, shown);
    ml_buf_free(&out);
}

static void hides_each_occurrence(void **state)
{
    (void)state;
    add("hunter2\n");
    add("short");
    shows("hunter2, hunter3, short, hunter2", "[redacted], hunter3, short, [redacted]");
    shows("", "");
}

static void hides_all_of_overlapping_secrets(void **state)
{
    (void)state;
    add("abcdef");
    add("abcdefgh");
    add("ghijkl");
    shows("<abcdefghijkl> <abcdefg>", "<[redacted]> <[redacted]g>");
}

static void hides_a_secret_quoted_in_json(void **state)
{
    (void)state;
    add("line \"one\"\nline two");
    shows("{\"k\":\"line \\\"one\\\"\\nline two\"}", "{\"k\":\"[redacted]\"}");
}

static void forgets_the_least_recently_added(void **state)
{
    (void)state;
    add("token-renewed");
    add("token-expired");
    for (int i = 0; i < ML_REDACT_MAX_SECRETS - 1; i++) {
        char *secret = ml_format("token-%07d", i);
        add(secret);
        free(secret);
        if (i == 100)
            add("token-renewed");
    }
    shows("token-renewed token-expired token-0000000", "[redacted] token-expired [redacted]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hides_each_occurrence),
        cmocka_unit_test(hides_all_of_overlapping_secrets),
        cmocka_unit_test(hides_a_secret_quoted_in_json),
        cmocka_unit_test(forgets_the_least_recently_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
