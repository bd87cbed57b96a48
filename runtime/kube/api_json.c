#include "moonloop/api_json.h"

#include <string.h>
#include <time.h>

void ml_member_key(ml_buf *out, const char *key)
{
    ml_buf_printf(out, "%s\"%s\":", out->data[out->len - 1] == '{' ? "" : ",", key);
}

void ml_member_string(ml_buf *out, const char *key, const char *text)
{
    if (!text)
        return;
    ml_member_key(out, key);
    ml_json_quote(out, text, strlen(text));
}

void ml_member_time(ml_buf *out, const char *key, double wall, bool micro)
{
    time_t seconds = (time_t)wall;
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    ml_member_key(out, key);
    ml_buf_printf(out, "\"%s", text);
    if (micro)
        ml_buf_printf(out, ".%06d", (int)((wall - (double)seconds) * 1e6));
    ml_buf_puts(out, "Z\"");
}
