#include "moonloop/base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "log_output.h"
#include "moonloop/base/clock.h"
#include "moonloop/base/redact.h"
#include "moonloop/base/rfc3339.h"

static _Atomic ml_level threshold = ML_INFO;
static atomic_bool as_json;

static const struct {
    const char *text, *json;
} level_names[] = {
    [ML_DEBUG] = {"DEBUG", "debug"},
    [ML_INFO] = {"INFO", "info"},
    [ML_WARN] = {"WARN", "warn"},
    [ML_ERROR] = {"ERROR", "error"},
};

void ml_log_configure(ml_level level, bool json)
{
    threshold = level;
    as_json = json;
    ml_log_count_dropped(0);
}

bool ml_log_enabled(ml_level level)
{
    return level >= threshold;
}

static void add_time(ml_buf *line)
{
    ml_rfc3339_format(line, ml_machine_time(CLOCK_REALTIME), 3);
}

static void add_redacted_string(ml_buf *line, const char *text, size_t len)
{
    ml_buf safe = {0};
    ml_redact(text, len, &safe);
    ml_json_quote(line, safe.data, safe.len);
    ml_buf_free(&safe);
}

/* Strings are redacted decoded, so that no choice of escapes hides a secret. */
static void add_scalar(ml_buf *line, ml_json value)
{
    ml_buf text = {0}, safe = {0};
    ml_json_text(value, &text);
    ml_redact(text.data, text.len, &safe);
    if (ml_json_typeof(value) == ML_JSON_STRING || strcmp(ml_buf_text(&text), safe.data) != 0)
        ml_json_quote(line, safe.data, safe.len);
    else
        ml_buf_add(line, value.p, value.len);
    ml_buf_free(&text);
    ml_buf_free(&safe);
}

static void add_value(ml_buf *line, ml_json value)
{
    ml_json_iter iter = ml_json_iterate(value);
    if (!iter.at) {
        add_scalar(line, value);
        return;
    }
    ml_buf_putc(line, iter.object ? '{' : '[');
    const char *comma = "";
    for (ml_json key, item; ml_json_next(&iter, &key, &item); comma = ",") {
        ml_buf_puts(line, comma);
        if (iter.object) {
            add_scalar(line, key);
            ml_buf_putc(line, ':');
        }
        add_value(line, item);
    }
    ml_buf_putc(line, iter.object ? '}' : ']');
}

/* As add_value, but a string that needs no quotes has none. */
static void add_word(ml_buf *line, ml_json value)
{
    ml_buf word = {0};
    add_value(&word, value);
    if (word.data[0] == '"' && word.len > 2 && !strpbrk(word.data, " =\\"))
        ml_buf_add(line, word.data + 1, word.len - 2);
    else
        ml_buf_add(line, word.data, word.len);
    ml_buf_free(&word);
}

/* Unquoted, keeping only the escapes that hold it to one printable line. */
static void add_message(ml_buf *line, const char *message)
{
    ml_buf quoted = {0};
    add_redacted_string(&quoted, message, strlen(message));
    for (size_t at = 1; at < quoted.len - 1; at++) {
        const char *p = quoted.data + at;
        at += p[0] == '\\' && (p[1] == '"' || p[1] == '\\');
        ml_buf_putc(line, quoted.data[at]);
    }
    ml_buf_free(&quoted);
}

static bool is_name_field(ml_json key, ml_json value)
{
    return ml_json_typeof(value) == ML_JSON_STRING &&
           ml_redact_exempt(key.p + 1, key.len - 2, value.p + 1, value.len - 2);
}

static void format_text(ml_buf *line, ml_level level, const char *message, ml_json_iter fields)
{
    add_time(line);
    ml_buf_printf(line, " %s ", level_names[level].text);
    add_message(line, message);
    for (ml_json key, value; fields.object && ml_json_next(&fields, &key, &value);) {
        ml_buf_putc(line, ' ');
        if (is_name_field(key, value) && value.len > 2) {
            ml_buf_printf(line, "%.*s=%.*s", (int)key.len - 2, key.p + 1, (int)value.len - 2,
                          value.p + 1);
            continue;
        }
        add_word(line, key);
        ml_buf_putc(line, '=');
        add_word(line, value);
    }
}

static void format_json(ml_buf *line, ml_level level, const char *message, ml_json_iter fields)
{
    ml_buf_puts(line, "{\"time\":\"");
    add_time(line);
    ml_buf_printf(line, "\",\"level\":\"%s\",\"msg\":", level_names[level].json);
    add_redacted_string(line, message, strlen(message));
    for (ml_json key, value; fields.object && ml_json_next(&fields, &key, &value);) {
        ml_buf_putc(line, ',');
        if (is_name_field(key, value)) {
            ml_buf_printf(line, "%.*s:%.*s", (int)key.len, key.p, (int)value.len, value.p);
            continue;
        }
        if (ml_json_is(key, "time") || ml_json_is(key, "level") || ml_json_is(key, "msg"))
            ml_buf_printf(line, "\"fields.%.*s", (int)key.len - 1, key.p + 1);
        else
            add_scalar(line, key);
        ml_buf_putc(line, ':');
        add_value(line, value);
    }
    ml_buf_putc(line, '}');
}

void ml_log_record(ml_level level, const char *message, ml_json fields)
{
    if (!ml_log_enabled(level))
        return;
    ml_buf line = {0};
    (as_json ? format_json : format_text)(&line, level, message, ml_json_iterate(fields));
    ml_buf_putc(&line, '\n');
    ml_log_output(line.data, line.len);
    ml_buf_free(&line);
}

void ml_log(ml_level level, const char *format, ...)
{
    if (!ml_log_enabled(level))
        return;
    char *message;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&message, format, args);
    va_end(args);
    if (len < 0)
        return;
    ml_log_record(level, message, (ml_json){0});
    free(message);
}
