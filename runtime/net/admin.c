#include "moonloop/net/admin.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "listener.h"
#include "moonloop/base/health.h"
#include "moonloop/base/metrics.h"
#include "moonloop/base/process_metrics.h"
#include "moonloop/base/signals.h"

#define MAX_CONNECTIONS 256U
#define IDLE_TIMEOUT_S 10U
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define METRICS_TEXT "text/plain; version=0.0.4; charset=utf-8"

struct ml_admin {
    struct MHD_Daemon *daemon;
};

static unsigned report_health(ml_health_kind kind, ml_buf *body)
{
    if (!ml_health_report(kind, body))
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    ml_buf_puts(body, "ok\n");
    return MHD_HTTP_OK;
}

static unsigned route(const char *method, const char *path, ml_buf *body, const char **type)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        ml_buf_puts(body, "only GET and HEAD are served\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (strcmp(path, "/healthz") == 0)
        return report_health(ML_LIVE, body);
    if (strcmp(path, "/readyz") == 0)
        return report_health(ML_READY, body);
    if (strcmp(path, "/metrics") == 0) {
        ml_process_metrics_update();
        ml_metrics_render(body);
        *type = METRICS_TEXT;
        return MHD_HTTP_OK;
    }
    ml_buf_puts(body, "not found; there are /healthz, /readyz and /metrics\n");
    return MHD_HTTP_NOT_FOUND;
}

/* Answering at the first call closes the connection, so none is left to wake the thread. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_len, void **state)
{
    (void)data, (void)version, (void)upload, (void)upload_len, (void)state;
    ml_buf body = {0};
    const char *type = PLAIN_TEXT;
    unsigned status = route(method, path, &body, &type);
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(body.len, body.data, free);
    if (!response) {
        ml_buf_free(&body);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

int ml_admin_start(const char *address, ml_admin **admin, ml_error *error)
{
    int fd = ml_listen(address, error);
    if (fd < 0)
        return -1;

    sigset_t before = ml_signals_block();
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, NULL,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    ml_signals_restore(&before);
    if (!daemon)
        return ml_fail(error, "cannot start the server on %s: %s", address, strerror(errno));

    *admin = ML_NEW(ml_admin);
    (*admin)->daemon = daemon;
    return 0;
}

int ml_admin_port(const ml_admin *admin)
{
    return MHD_get_daemon_info(admin->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
}

void ml_admin_free(ml_admin *admin)
{
    if (!admin)
        return;
    MHD_stop_daemon(admin->daemon);
    free(admin);
}
