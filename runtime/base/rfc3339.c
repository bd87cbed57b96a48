#include "moonloop/rfc3339.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#define MAX_SCALE 1e15

typedef struct {
    const char *at, *end;
    bool failed;
} reader;

static bool sees_digit(const reader *r)
{
    return r->at < r->end && *r->at >= '0' && *r->at <= '9';
}

/* Takes the next character if it is one of `choices`. */
static bool take(reader *r, const char *choices)
{
    bool found = r->at < r->end && *r->at && strchr(choices, *r->at);
    r->at += found;
    return found;
}

/* `before` holds the choices for a character that must come first, if any must. */
static int take_number(reader *r, const char *before, int digits, int least, int most)
{
    r->failed |= before && !take(r, before);
    int number = 0;
    for (; digits > 0 && sees_digit(r); digits--)
        number = number * 10 + (*r->at++ - '0');
    r->failed |= digits > 0 || number < least || number > most;
    return number;
}

static double take_fraction(reader *r)
{
    if (!take(r, "."))
        return 0;
    r->failed |= !sees_digit(r);
    double digits = 0, scale = 1;
    for (; sees_digit(r); r->at++) {
        if (scale < MAX_SCALE) {
            digits = digits * 10 + (*r->at - '0');
            scale *= 10;
        }
    }
    return digits / scale;
}

static int take_offset(reader *r)
{
    if (take(r, "Zz"))
        return 0;
    bool west = take(r, "-");
    int minutes = 60 * take_number(r, west ? NULL : "+", 2, 0, 23);
    minutes += take_number(r, ":", 2, 0, 59);
    return minutes * (west ? -60 : 60);
}

double ml_rfc3339_parse(const char *text, size_t len)
{
    reader r = {text, text + len, false};
    struct tm fields = {0};
    fields.tm_year = take_number(&r, NULL, 4, 0, 9999) - 1900;
    fields.tm_mon = take_number(&r, "-", 2, 1, 12) - 1;
    int day = fields.tm_mday = take_number(&r, "-", 2, 1, 31);
    fields.tm_hour = take_number(&r, "Tt", 2, 0, 23);
    fields.tm_min = take_number(&r, ":", 2, 0, 59);
    fields.tm_sec = take_number(&r, ":", 2, 0, 59);
    double fraction = take_fraction(&r);
    int offset = take_offset(&r);
    if (r.failed || r.at != r.end)
        return NAN;
    time_t seconds = timegm(&fields);
    /* timegm moves a day that the month lacks into the next. */
    return fields.tm_mday == day ? (double)(seconds - offset) + fraction : NAN;
}
