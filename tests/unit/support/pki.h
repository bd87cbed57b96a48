/* Self-signed certificates, made afresh for each test program. */
#ifndef MOONLOOP_TEST_PKI_H
#define MOONLOOP_TEST_PKI_H

typedef struct {
    char cert[1024], key[512]; /* PEM */
} identity;

/* `alt_names` is in OpenSSL's form, "IP:127.0.0.1,DNS:api.test", or NULL. */
identity identity_new(const char *common_name, const char *alt_names);

#endif
