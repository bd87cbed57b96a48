#include "pki.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

identity identity_new(const char *common_name, const char *alt_names)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *cert = X509_new();
    X509_set_version(cert, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(cert), -3600);
    X509_gmtime_adj(X509_getm_notAfter(cert), 3600);
    X509_NAME *name = X509_get_subject_name(cert);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)common_name, -1, -1,
                               0);
    X509_set_issuer_name(cert, name);
    X509_set_pubkey(cert, key);
    if (alt_names) {
        X509_EXTENSION *names = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, alt_names);
        X509_add_ext(cert, names, -1);
        X509_EXTENSION_free(names);
    }
    X509_sign(cert, key, EVP_sha256());

    identity made = {0};
    BIO *pem = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(pem, cert);
    BIO_read(pem, made.cert, sizeof made.cert - 1);
    PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL);
    BIO_read(pem, made.key, sizeof made.key - 1);
    BIO_free(pem);
    X509_free(cert);
    EVP_PKEY_free(key);
    return made;
}
