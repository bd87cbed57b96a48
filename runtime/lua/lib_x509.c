/* moonloop.x509. No Lua call is made while an OpenSSL object is held. */
#include <limits.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <time.h>

#include "lib.h"

static const char no_certificate[] = "no valid PEM certificate was found";

/* Without this, OpenSSL would ask on the terminal. */
static int no_passphrase(char *buffer, int size, int writing, void *data)
{
    (void)writing, (void)data;
    if (size > 0)
        buffer[0] = '\0';
    return -1;
}

static BIO *open_text(const char *pem, size_t len)
{
    return len <= INT_MAX ? BIO_new_mem_buf(pem, (int)len) : NULL;
}

static X509 *read_certificate(const char *pem, size_t len)
{
    BIO *source = open_text(pem, len);
    X509 *certificate = source ? PEM_read_bio_X509(source, NULL, no_passphrase, NULL) : NULL;
    BIO_free(source);
    return certificate;
}

static EVP_PKEY *read_key(const char *pem, size_t len)
{
    BIO *source = open_text(pem, len);
    EVP_PKEY *key = source ? PEM_read_bio_PrivateKey(source, NULL, no_passphrase, NULL) : NULL;
    BIO_free(source);
    return key;
}

static void add_dns_names(ml_buf *out, const X509 *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const char *comma = "";
    ml_buf_puts(out, "\"dns_names\":[");
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        if (name->type != GEN_DNS)
            continue;
        ml_buf_puts(out, comma);
        ml_json_quote(out, (const char *)ASN1_STRING_get0_data(name->d.dNSName),
                      (size_t)ASN1_STRING_length(name->d.dNSName));
        comma = ",";
    }
    ml_buf_putc(out, ']');
    GENERAL_NAMES_free(names);
}

static bool add_subject(ml_buf *out, const X509 *certificate)
{
    BIO *sink = BIO_new(BIO_s_mem());
    bool printed = sink && X509_NAME_print_ex(sink, X509_get_subject_name(certificate), 0,
                                              XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) >= 0;
    if (printed) {
        char *text = NULL;
        long len = BIO_get_mem_data(sink, &text);
        ml_buf_puts(out, ",\"subject\":");
        ml_json_quote(out, text, (size_t)len);
    }
    BIO_free(sink);
    return printed;
}

static bool add_time(ml_buf *out, const char *name, const ASN1_TIME *time)
{
    struct tm parts;
    if (!ASN1_TIME_to_tm(time, &parts))
        return false;
    ml_buf_printf(out, ",\"%s\":%lld", name, (long long)timegm(&parts));
    return true;
}

static int describe(const char *pem, size_t len, ml_buf *out, ml_error *error)
{
    X509 *certificate = read_certificate(pem, len);
    bool valid = certificate != NULL;
    if (valid) {
        ml_buf_putc(out, '{');
        add_dns_names(out, certificate);
        valid = add_subject(out, certificate) &&
                add_time(out, "not_before", X509_get0_notBefore(certificate)) &&
                add_time(out, "not_after", X509_get0_notAfter(certificate));
        ml_buf_putc(out, '}');
    }
    X509_free(certificate);
    ERR_clear_error(); /* libcurl reads this thread's error queue too */
    return valid ? 0 : ml_fail(error, no_certificate);
}

static int l_parse(lua_State *L)
{
    return ml_lib_decode_with(L, describe);
}

static int l_key_matches(lua_State *L)
{
    size_t certificate_len, key_len;
    const char *certificate_pem = luaL_checklstring(L, 1, &certificate_len);
    const char *key_pem = luaL_checklstring(L, 2, &key_len);

    X509 *certificate = read_certificate(certificate_pem, certificate_len);
    EVP_PKEY *key = read_key(key_pem, key_len);
    const char *problem = !certificate ? no_certificate
                          : !key       ? "no valid, unencrypted PEM private key was found"
                                       : NULL;
    bool matches = !problem && X509_check_private_key(certificate, key) == 1;
    X509_free(certificate);
    EVP_PKEY_free(key);
    ERR_clear_error();

    if (problem)
        return ml_lib_fail(L, "Invalid", problem);
    lua_pushboolean(L, matches);
    return 1;
}

int ml_lib_open_x509(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"parse", l_parse},
        {"key_matches", l_key_matches},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
