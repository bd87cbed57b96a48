#include "request.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "headers.h"
#include "proxy.h"

/* libcurl's smallest; its default of 64 KiB would be allocated for every request with a body. */
#define UPLOAD_BUFFER 16384L

typedef struct {
    bool https;
    char *host, *port;
} origin;

static bool is_set(const char *text)
{
    return text && *text;
}

static bool starts_with(const char *url, const char *scheme)
{
    return url && strncasecmp(url, scheme, strlen(scheme)) == 0;
}

static void append(struct curl_slist **list, const char *line)
{
    *list = curl_slist_append(*list, line);
    if (!*list)
        abort(); /* out of memory, as in ml_alloc */
}

static void append_owned(struct curl_slist **list, char *line)
{
    append(list, line);
    free(line);
}

static int parse_url(const char *text, CURLU *url, origin *to, ml_error *error)
{
    to->https = starts_with(text, "https://");
    if (!to->https && !starts_with(text, "http://"))
        return ml_fail(error, "the URL must start with http:// or https://");
    /* As is: a name such as ".." in a path must not reach another resource. */
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_PATH_AS_IS);
    if (code == CURLUE_OK)
        code = curl_url_get(url, CURLUPART_HOST, &to->host, 0);
    if (code == CURLUE_OK)
        code = curl_url_get(url, CURLUPART_PORT, &to->port, CURLU_DEFAULT_PORT);
    return code == CURLUE_OK ? 0 : ml_fail(error, "bad URL: %s", curl_url_strerror(code));
}

static int set_method(CURL *easy, const ml_http_request *request, bool *has_body, ml_error *error)
{
    const char *method = request->method ? request->method : "GET";
    if (!ml_header_is_token(method, strlen(method)))
        return ml_fail(error, "the method must be one word, such as GET");
    if (strcmp(method, "HEAD") == 0) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
        return 0;
    }
    size_t len = request->body ? request->body_len : 0;
    *has_body = len > 0 || strcmp(method, "POST") == 0 || strcmp(method, "PUT") == 0 ||
                strcmp(method, "PATCH") == 0;
    if (*has_body) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, UPLOAD_BUFFER);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)len);
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, len ? request->body : "");
    }
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    return 0;
}

static int add_headers(const char *lines, struct curl_slist **list, ml_error *error)
{
    for (const char *line = lines; line && *line;) {
        size_t len = strcspn(line, "\n");
        ml_header header;
        if (!ml_header_split(line, len, &header) ||
            !ml_header_is_token(header.name, header.name_len))
            return ml_fail(error, "a header has a bad name, or a line break in its value");
        if (!ml_header_valid(&header))
            return ml_fail(error, "header %.*s has a control character in its value",
                           (int)header.name_len, header.name);
        /* How the body is framed is not the caller's to say. */
        if (!ml_header_named(&header, "content-length") && !ml_header_named(&header, "expect") &&
            !ml_header_named(&header, "transfer-encoding"))
            /* "Name;" is libcurl's spelling of an empty value. */
            append_owned(list, header.value_len ? ml_strndup(line, len)
                                                : ml_format("%.*s;", (int)header.name_len, line));
        line += len + (line[len] == '\n');
    }
    return 0;
}

static bool has_header(const struct curl_slist *list, const char *name)
{
    for (; list; list = list->next) {
        ml_header header = {.name = list->data, .name_len = strcspn(list->data, ":;")};
        if (ml_header_named(&header, name))
            return true;
    }
    return false;
}

/* Stops libcurl from adding headers of its own to a body. */
static void omit_body_headers(CURL *easy, const ml_http_request *request, struct curl_slist **list)
{
    /* libcurl before 8.1 would sign the lines that remove them. */
    if (request->sigv4.service) {
        curl_easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 0L);
        return;
    }
    append(list, "Expect:");
    if (!has_header(*list, "content-type"))
        append(list, "Content-Type:");
}

/* libcurl verifies the URL's host, so a server name goes there and the real host is dialled. */
static int set_route(CURL *easy, const ml_http_request *request, const origin *to,
                     ml_request_parts *parts, ml_error *error)
{
    const char *name = to->https ? request->tls.server_name : NULL;
    if (is_set(name)) {
        bool bare_ipv6 = *name != '[' && strchr(name, ':');
        char *host = ml_format(bare_ipv6 ? "[%s]" : "%s", name);
        CURLUcode code = curl_url_set(parts->url, CURLUPART_HOST, host, 0);
        free(host);
        if (code != CURLUE_OK)
            return ml_fail(error, "the TLS server name \"%s\" is no host name", name);
        if (!has_header(parts->headers, "host"))
            append_owned(&parts->headers,
                         ml_format("Host: %s", strcmp(to->port, "443") ? parts->peer : to->host));
    }
    if (is_set(request->connect_to)) {
        free(parts->peer);
        parts->peer = ml_strdup(request->connect_to);
    }
    if (is_set(name) || is_set(request->connect_to)) {
        append_owned(&parts->connect_to, ml_format("::%s", parts->peer));
        curl_easy_setopt(easy, CURLOPT_CONNECT_TO, parts->connect_to);
    }
    return 0;
}

static void set_blob(CURL *easy, CURLoption option, const char *pem)
{
    struct curl_blob blob = {(void *)pem, strlen(pem), CURL_BLOB_COPY};
    if (blob.len)
        curl_easy_setopt(easy, option, &blob);
}

typedef struct {
    CURLoption file, path, blob, verify_peer, verify_host;
} trust_options;

static const trust_options SERVER_TRUST = {CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_CAINFO_BLOB,
                                           CURLOPT_SSL_VERIFYPEER, CURLOPT_SSL_VERIFYHOST};
static const trust_options PROXY_TRUST = {CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH,
                                          CURLOPT_PROXY_CAINFO_BLOB, CURLOPT_PROXY_SSL_VERIFYPEER,
                                          CURLOPT_PROXY_SSL_VERIFYHOST};

static void find_system_trust(CURL *easy, const char **file, const char **path)
{
    *file = getenv("SSL_CERT_FILE");
    *path = getenv("SSL_CERT_DIR");
    if (!is_set(*file)) {
        curl_easy_getinfo(easy, CURLINFO_CAINFO, file);
        if (*file && access(*file, R_OK) != 0)
            *file = NULL;
    }
    /* Given a folder as well, libcurl would parse the bundle again for every connection. */
    if (!*file && !is_set(*path))
        curl_easy_getinfo(easy, CURLINFO_CAPATH, path);
}

static void set_trust(CURL *easy, const ml_tls *tls, const trust_options *option)
{
    const char *file = NULL;
    const char *path = NULL;
    if (tls->insecure) {
        curl_easy_setopt(easy, option->verify_peer, 0L);
        curl_easy_setopt(easy, option->verify_host, 0L);
    } else if (is_set(tls->ca_pem) || is_set(tls->ca_file) || is_set(tls->ca_path)) {
        file = tls->ca_file;
        path = tls->ca_path;
        if (tls->ca_pem)
            set_blob(easy, option->blob, tls->ca_pem);
    } else {
        find_system_trust(easy, &file, &path);
    }
    curl_easy_setopt(easy, option->file, is_set(file) ? file : NULL);
    curl_easy_setopt(easy, option->path, is_set(path) ? path : NULL);
}

static void set_tls(CURL *easy, const ml_tls *tls)
{
    set_trust(easy, tls, &SERVER_TRUST);
    if (is_set(tls->cert_pem))
        set_blob(easy, CURLOPT_SSLCERT_BLOB, tls->cert_pem);
    else if (is_set(tls->cert_file))
        curl_easy_setopt(easy, CURLOPT_SSLCERT, tls->cert_file);
    if (is_set(tls->key_pem))
        set_blob(easy, CURLOPT_SSLKEY_BLOB, tls->key_pem);
    else if (is_set(tls->key_file))
        curl_easy_setopt(easy, CURLOPT_SSLKEY, tls->key_file);
    /* Without one, OpenSSL would stop the loop to ask the terminal about an encrypted key. */
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, "");
    /* A resumed session would keep the identity of a certificate file that has been replaced. */
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}

static void set_proxy(CURL *easy, const ml_http_request *request, const origin *to)
{
    const char *proxy = request->proxy;
    if (!proxy)
        proxy = ml_proxy_from_environment(to->https, to->host, to->port);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (starts_with(proxy, "socks5://")) {
        /* The proxy resolves the name, as it does for kubectl. */
        char *remote = ml_format("socks5h%s", proxy + strlen("socks5"));
        curl_easy_setopt(easy, CURLOPT_PROXY, remote);
        free(remote);
        return;
    }
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy);
    if (starts_with(proxy, "https://"))
        set_trust(easy, &request->tls, &PROXY_TRUST);
}

static int compare_parameters(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    size_t a_len = strcspn(a, "=");
    size_t b_len = strcspn(b, "=");
    int order = strncmp(a, b, a_len < b_len ? a_len : b_len);
    if (order)
        return order;
    return a_len == b_len ? strcmp(a, b) : (int)a_len - (int)b_len;
}

/* AWS verifies a sorted query with "=" in every part; libcurl before 8.3 signs it as written. */
static void sort_query(CURLU *url)
{
    char *query;
    if (curl_url_get(url, CURLUPART_QUERY, &query, 0) != CURLUE_OK)
        return;
    char **parts = (char **)ml_alloc((strlen(query) + 1) * sizeof(char *));
    size_t count = 0;
    for (char *rest = query; rest; count += *parts[count] != '\0')
        parts[count] = strsep(&rest, "&");
    qsort((void *)parts, count, sizeof(char *), compare_parameters);
    ml_buf sorted = {0};
    for (size_t i = 0; i < count; i++)
        ml_buf_printf(&sorted, "%s%s%s", i ? "&" : "", parts[i], strchr(parts[i], '=') ? "" : "=");
    curl_url_set(url, CURLUPART_QUERY, sorted.data, 0);
    ml_buf_free(&sorted);
    free((void *)parts);
    curl_free(query);
}

static bool is_word(const char *text)
{
    return text && ml_header_is_token(text, strlen(text));
}

static int set_signature(CURL *easy, const ml_http_request *request, CURLU *url, ml_error *error)
{
    if (!is_word(request->sigv4.region) || !is_word(request->sigv4.service) ||
        !is_word(request->sigv4.access_key) || !is_set(request->sigv4.secret_key))
        return ml_fail(error, "sigv4 needs a secret key, and a region, service and access key of "
                              "one word each");
    sort_query(url);
    char *scope = ml_format("aws:amz:%s:%s", request->sigv4.region, request->sigv4.service);
    curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, scope);
    free(scope);
    curl_easy_setopt(easy, CURLOPT_USERNAME, request->sigv4.access_key);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, request->sigv4.secret_key);
    return 0;
}

static void set_reuse(CURL *easy, const ml_http_request *request, const origin *to)
{
    /* On plain HTTP, waiting to share a connection would last until its first reply. */
    bool share = to->https && !request->once;
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
                     (long)(share ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)share);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->once);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)request->once);
}

static int prepare(CURL *easy, const ml_http_request *request, const origin *to,
                   ml_request_parts *parts, ml_error *error)
{
    bool has_body = false;
    parts->peer = ml_format("%s:%s", to->host, to->port);
    if (set_method(easy, request, &has_body, error) < 0 ||
        add_headers(request->headers, &parts->headers, error) < 0 ||
        set_route(easy, request, to, parts, error) < 0 ||
        (request->sigv4.service && set_signature(easy, request, parts->url, error) < 0))
        return -1;
    if (has_body)
        omit_body_headers(easy, request, &parts->headers);
    if (to->https)
        set_tls(easy, &request->tls);
    if (request->compressed)
        curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    set_proxy(easy, request, to);
    set_reuse(easy, request, to);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "moonloop/" MOONLOOP_VERSION);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, parts->headers);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CURLU, parts->url);
    return 0;
}

int ml_request_prepare(CURL *easy, const ml_http_request *request, ml_request_parts *parts,
                       ml_error *error)
{
    origin to = {0};
    parts->url = curl_url();
    int rc = parse_url(request->url, parts->url, &to, error);
    if (rc == 0)
        rc = prepare(easy, request, &to, parts, error);
    curl_free(to.host);
    curl_free(to.port);
    return rc;
}

void ml_request_release(ml_request_parts *parts)
{
    curl_url_cleanup(parts->url);
    curl_slist_free_all(parts->headers);
    curl_slist_free_all(parts->connect_to);
    free(parts->peer);
}
