#include "moonloop/admin.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "moonloop/health.h"
#include "moonloop/metrics.h"
#include "moonloop/redact.h"

#define MAX_CONNECTIONS 256U
#define IDLE_TIMEOUT_S 10U
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define METRICS_TEXT "text/plain; version=0.0.4; charset=utf-8"

struct ml_admin {
    struct MHD_Daemon *daemon;
    int port;
};

static unsigned report_health(ml_health_kind kind, ml_buf *body)
{
    ml_buf problems = {0};
    bool healthy = ml_health_report(kind, &problems);
    if (healthy)
        ml_buf_puts(body, "ok\n");
    else
        ml_redact(ml_buf_text(&problems), problems.len, body);
    ml_buf_free(&problems);
    return healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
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

/* The socket, or -1 with the cause in errno. */
static int listen_at(const struct addrinfo *at)
{
    int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (at->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* No host means both families, which the IPv6 wildcard gives; a name prefers IPv4, as in Go. */
static int listen_on(const char *host, const char *port, const char **cause)
{
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int rc = getaddrinfo(*host ? host : NULL, port, &hints, &found);
    if (rc != 0) {
        *cause = gai_strerror(rc);
        return -1;
    }
    int preferred = *host ? AF_INET : AF_INET6;
    int fd = -1;
    int failure = 0;
    for (int round = 0; round < 2; round++) {
        for (const struct addrinfo *at = found; at && fd < 0; at = at->ai_next) {
            if ((at->ai_family == preferred) != (round == 0) || failure == EADDRINUSE)
                continue;
            fd = listen_at(at);
            failure = errno;
        }
    }
    freeaddrinfo(found);
    *cause = strerror(failure);
    return fd;
}

static int open_listener(const char *address, ml_error *error)
{
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : "";
    bool bracketed = colon && *address == '[' && colon[-1] == ']';
    if (!*port || port[strspn(port, "0123456789")] || strtol(port, NULL, 10) > 65535 ||
        (!bracketed && strchr(address, ':') != colon))
        return ml_fail(error, "cannot listen on \"%s\": give HOST:PORT, [IPV6]:PORT or :PORT",
                       address);
    size_t len = (size_t)(colon - address);
    char *host = bracketed ? ml_strndup(address + 1, len - 2) : ml_strndup(address, len);
    const char *cause;
    int fd = listen_on(host, port, &cause);
    free(host);
    return fd >= 0 ? fd : ml_fail(error, "cannot listen on %s: %s", address, cause);
}

static int port_of(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {.v6 = {0}};
    getsockname(fd, &address.any, &(socklen_t){sizeof address});
    return ntohs(address.any.sa_family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port);
}

int ml_admin_start(const char *address, ml_admin **admin, ml_error *error)
{
    int fd = open_listener(address, error);
    if (fd < 0)
        return -1;

    /* The thread inherits this mask, so that signals go to the threads that expect them. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, NULL,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!daemon)
        return ml_fail(error, "cannot start the server on %s: %s", address, strerror(errno));

    *admin = ML_NEW(ml_admin);
    **admin = (ml_admin){daemon, port_of(fd)};
    return 0;
}

int ml_admin_port(const ml_admin *admin)
{
    return admin->port;
}

void ml_admin_free(ml_admin *admin)
{
    if (!admin)
        return;
    MHD_stop_daemon(admin->daemon);
    free(admin);
}
