#include "wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CAPACITY 1024
#define PREFACE_LEN 24
#define FRAME_HEADER 9
#define MAX_FRAME 16384

enum { DATA = 0, HEADERS = 1, SETTINGS = 4 };
enum { END_STREAM = 1, ACK = 1, END_HEADERS = 4 };

typedef struct wire_connection {
    int fd, number;
    SSL *tls;
    ml_buf in, out;
    size_t parsed, written;
} connection;

struct wire {
    wire_protocol protocol;
    SSL_CTX *tls;
    int listener;
    char *url;
    connection connections[CAPACITY];
    wire_request requests[CAPACITY];
    int connection_count, request_count, taken;
};

static int accept_any_client(int verified, X509_STORE_CTX *store)
{
    (void)verified, (void)store;
    return 1;
}

static int choose_http2(SSL *tls, const unsigned char **chosen, unsigned char *len,
                        const unsigned char *offered, unsigned offered_len, void *data)
{
    (void)tls, (void)offered, (void)offered_len, (void)data;
    *chosen = (const unsigned char *)"h2";
    *len = 2;
    return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *new_context(const identity *self, bool http2)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    char *both = ml_format("%s%s", self->cert, self->key);
    BIO *pem = BIO_new_mem_buf(both, -1);
    X509 *cert = PEM_read_bio_X509(pem, NULL, NULL, NULL);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, NULL);
    SSL_CTX_use_cert_and_key(context, cert, key, NULL, 1);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, accept_any_client);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_ENABLE_PARTIAL_WRITE);
    if (http2)
        SSL_CTX_set_alpn_select_cb(context, choose_http2, NULL);
    X509_free(cert);
    EVP_PKEY_free(key);
    BIO_free(pem);
    free(both);
    return context;
}

wire *wire_new(wire_protocol protocol, const identity *self)
{
    wire *server = ML_NEW(wire);
    server->protocol = protocol;
    server->tls = self ? new_context(self, protocol == WIRE_HTTP2) : NULL;
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (server->listener < 0 || bind(server->listener, (struct sockaddr *)&at, sizeof at) < 0 ||
        listen(server->listener, CAPACITY) < 0 ||
        getsockname(server->listener, (struct sockaddr *)&at, &(socklen_t){sizeof at}) < 0)
        abort();
    server->url = ml_format("%s://127.0.0.1:%d", self ? "https" : "http", ntohs(at.sin_port));
    return server;
}

static void close_connection(connection *c)
{
    if (c->fd < 0)
        return;
    SSL_free(c->tls);
    close(c->fd);
    c->tls = NULL;
    c->fd = -1;
}

void wire_free(wire *server)
{
    if (!server)
        return;
    for (int i = 0; i < server->connection_count; i++) {
        close_connection(&server->connections[i]);
        ml_buf_free(&server->connections[i].in);
        ml_buf_free(&server->connections[i].out);
    }
    for (int i = 0; i < server->request_count; i++) {
        free(server->requests[i].head);
        free(server->requests[i].body);
    }
    SSL_CTX_free(server->tls);
    close(server->listener);
    free(server->url);
    free(server);
}

const char *wire_url(const wire *server)
{
    return server->url;
}

const char *wire_address(const wire *server)
{
    return strrchr(server->url, '/') + 1;
}

int wire_connections(const wire *server)
{
    return server->connection_count;
}

static void add_frame(connection *c, int type, int flags, uint32_t stream, const void *payload,
                      size_t len)
{
    uint32_t head = htonl((uint32_t)len << 8 | (uint32_t)type);
    uint32_t id = htonl(stream);
    ml_buf_add(&c->out, &head, sizeof head);
    ml_buf_putc(&c->out, (char)flags);
    ml_buf_add(&c->out, &id, sizeof id);
    ml_buf_add(&c->out, payload, len);
}

static void accept_all(wire *server)
{
    for (int fd; (fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        if (server->connection_count == CAPACITY)
            abort();
        connection *c = &server->connections[server->connection_count++];
        *c = (connection){.fd = fd, .number = server->connection_count};
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (server->tls) {
            c->tls = SSL_new(server->tls);
            SSL_set_fd(c->tls, fd);
            SSL_set_accept_state(c->tls);
        }
        if (server->protocol == WIRE_HTTP2) {
            static const unsigned char MAX_100_STREAMS[] = {0, 3, 0, 0, 0, 100};
            add_frame(c, SETTINGS, 0, 0, MAX_100_STREAMS, sizeof MAX_100_STREAMS);
            c->parsed = PREFACE_LEN;
        }
    }
}

/* Whether a read or write that returned `count` moved bytes. Closes a broken connection. */
static bool moved(connection *c, ssize_t count)
{
    if (count > 0)
        return true;
    int state = c->tls ? SSL_get_error(c->tls, (int)count) : 0;
    bool later = c->tls ? state == SSL_ERROR_WANT_READ || state == SSL_ERROR_WANT_WRITE
                        : count < 0 && errno == EAGAIN;
    ERR_clear_error();
    if (!later)
        close_connection(c);
    return false;
}

static void receive(connection *c)
{
    char block[MAX_FRAME];
    while (c->fd >= 0) {
        ssize_t count =
            c->tls ? SSL_read(c->tls, block, sizeof block) : read(c->fd, block, sizeof block);
        if (!moved(c, count))
            return;
        ml_buf_add(&c->in, block, (size_t)count);
    }
}

static void flush(connection *c)
{
    while (c->fd >= 0 && c->written < c->out.len) {
        const char *from = c->out.data + c->written;
        size_t len = c->out.len - c->written;
        ssize_t count = c->tls ? SSL_write(c->tls, from, (int)len) : write(c->fd, from, len);
        if (!moved(c, count))
            return;
        c->written += (size_t)count;
    }
}

/* Takes `head` and `body`. */
static void add_request(wire *server, connection *c, uint32_t stream, char *head, char *body)
{
    if (server->request_count == CAPACITY)
        abort();
    wire_request *request = &server->requests[server->request_count++];
    *request = (wire_request){
        .via = c, .connection = c->number, .stream = stream, .head = head, .body = body};
    const char *sni = c->tls ? SSL_get_servername(c->tls, TLSEXT_NAMETYPE_host_name) : NULL;
    X509 *client = c->tls ? SSL_get0_peer_certificate(c->tls) : NULL;
    snprintf(request->sni, sizeof request->sni, "%s", sni ? sni : "");
    if (client)
        X509_NAME_get_text_by_NID(X509_get_subject_name(client), NID_commonName,
                                  request->client_name, sizeof request->client_name);
}

static bool parse_request(wire *server, connection *c)
{
    const char *start = ml_buf_text(&c->in) + c->parsed;
    const char *end = strstr(start, "\r\n\r\n");
    if (!end)
        return false;
    const char *length = strstr(start, "\r\nContent-Length:");
    size_t body_len = length && length < end ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;
    size_t head_len = (size_t)(end - start) + 4;
    if (c->parsed + head_len + body_len > c->in.len)
        return false;
    add_request(server, c, 0, ml_strndup(start, head_len), ml_strndup(start + head_len, body_len));
    c->parsed += head_len + body_len;
    return true;
}

static bool parse_frame(wire *server, connection *c)
{
    if (c->parsed + FRAME_HEADER > c->in.len)
        return false;
    const unsigned char *frame = (const unsigned char *)c->in.data + c->parsed;
    size_t len = FRAME_HEADER + (size_t)(frame[0] << 16 | frame[1] << 8 | frame[2]);
    if (c->parsed + len > c->in.len)
        return false;
    if (frame[3] == SETTINGS && !(frame[4] & ACK))
        add_frame(c, SETTINGS, ACK, 0, NULL, 0);
    if (frame[3] == HEADERS)
        add_request(server, c, (uint32_t)(frame[7] << 8 | frame[8]), ml_strdup(""), ml_strdup(""));
    c->parsed += len;
    return true;
}

void wire_poll(wire *server)
{
    accept_all(server);
    for (int i = 0; i < server->connection_count; i++) {
        connection *c = &server->connections[i];
        receive(c);
        while (server->protocol == WIRE_HTTP2 ? parse_frame(server, c) : parse_request(server, c))
            ;
        flush(c);
    }
}

wire_request *wire_take(wire *server)
{
    return server->taken < server->request_count ? &server->requests[server->taken++] : NULL;
}

static void add_status(wire_request *request, int status)
{
    /* HPACK: a literal value of three bytes, for the name at index 8, ":status". */
    char *block = ml_format("\x08\x03%d", status);
    add_frame(request->via, HEADERS, END_HEADERS, request->stream, block, strlen(block));
    free(block);
}

void wire_reply(wire_request *request, int status, const char *headers, const char *body)
{
    if (!request->stream) {
        ml_buf_printf(&request->via->out, "HTTP/1.1 %d Test\r\n%sContent-Length: %zu\r\n\r\n%s",
                      status, headers, strlen(body), body);
        return;
    }
    add_status(request, status);
    wire_chunk(request, body);
    wire_end(request);
}

void wire_begin(wire_request *request)
{
    if (request->stream)
        add_status(request, 200);
    else
        wire_raw(request, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
}

void wire_chunk(wire_request *request, const char *text)
{
    for (size_t len; (len = strnlen(text, MAX_FRAME)); text += len) {
        if (request->stream)
            add_frame(request->via, DATA, 0, request->stream, text, len);
        else
            ml_buf_printf(&request->via->out, "%zx\r\n%.*s\r\n", len, (int)len, text);
    }
}

void wire_end(wire_request *request)
{
    if (request->stream)
        add_frame(request->via, DATA, END_STREAM, request->stream, NULL, 0);
    else
        wire_raw(request, "0\r\n\r\n");
}

void wire_raw(wire_request *request, const char *text)
{
    ml_buf_puts(&request->via->out, text);
}

void wire_hang_up(wire_request *request, bool reset)
{
    flush(request->via);
    struct linger abrupt = {.l_onoff = reset};
    setsockopt(request->via->fd, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
    close_connection(request->via);
}

bool wire_is_closed(const wire_request *request)
{
    return request->via->fd < 0;
}
