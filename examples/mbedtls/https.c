#define _POSIX_C_SOURCE 200809L
#include "https.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <mbedtls/ctr_drbg.h>
#include <mbedtls/entropy.h>
#include <mbedtls/error.h>
#include <mbedtls/net_sockets.h>
#include <mbedtls/ssl.h>
#include <mbedtls/version.h>
#if defined(MBEDTLS_PSA_CRYPTO_C)
#include <psa/crypto.h>
#endif

/* Above the 30 s that a handshake may wait for an instance. */
enum { READ_TIMEOUT_MS = 40000, MAX_HEADERS = 32 };

static const char *name, *router_host, *router_port;
static mbedtls_entropy_context entropy;
static mbedtls_ctr_drbg_context drbg;
static mbedtls_x509_crt roots, certificate;
static mbedtls_pk_context key;
static mbedtls_ssl_config config;
static mbedtls_ssl_context tls;
static mbedtls_net_context tcp;
static bool connected;

static bool succeeded(const char *what, int error) {
    if (error != 0) {
        char cause[128];
        mbedtls_strerror(error, cause, sizeof cause);
        fprintf(stderr, "cannot set up %s: %s\n", what, cause);
    }
    return error == 0;
}

static int read_key(void) {
#if MBEDTLS_VERSION_MAJOR >= 3
    return mbedtls_pk_parse_keyfile(&key, "key.pem", NULL, mbedtls_ctr_drbg_random, &drbg);
#else
    return mbedtls_pk_parse_keyfile(&key, "key.pem", NULL);
#endif
}

bool https_setup(const char *server_name, const char *host, const char *port) {
    name = server_name, router_host = host, router_port = port;
    mbedtls_entropy_init(&entropy);
    mbedtls_ctr_drbg_init(&drbg);
    mbedtls_x509_crt_init(&roots);
    mbedtls_x509_crt_init(&certificate);
    mbedtls_pk_init(&key);
    mbedtls_ssl_config_init(&config);
    mbedtls_ssl_init(&tls);
    mbedtls_net_init(&tcp);
#if defined(MBEDTLS_PSA_CRYPTO_C)
    if (!succeeded("PSA", psa_crypto_init())) return false;
#endif
    if (!succeeded("randomness", mbedtls_ctr_drbg_seed(&drbg, mbedtls_entropy_func, &entropy, NULL, 0)) ||
        !succeeded("ca.pem", mbedtls_x509_crt_parse_file(&roots, "ca.pem")) ||
        !succeeded("cert.pem", mbedtls_x509_crt_parse_file(&certificate, "cert.pem")) ||
        !succeeded("key.pem", read_key()) ||
        !succeeded("TLS", mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_CLIENT,
                                                      MBEDTLS_SSL_TRANSPORT_STREAM,
                                                      MBEDTLS_SSL_PRESET_DEFAULT)))
        return false;
    mbedtls_ssl_conf_rng(&config, mbedtls_ctr_drbg_random, &drbg);
    mbedtls_ssl_conf_authmode(&config, MBEDTLS_SSL_VERIFY_REQUIRED);
    mbedtls_ssl_conf_ca_chain(&config, &roots, NULL);
    mbedtls_ssl_conf_read_timeout(&config, READ_TIMEOUT_MS);
    return succeeded("cert.pem", mbedtls_ssl_conf_own_cert(&config, &certificate, &key)) &&
           succeeded("TLS", mbedtls_ssl_setup(&tls, &config)) &&
           /* The router routes by this name, and the server's certificate must bear it. */
           succeeded("the server's name", mbedtls_ssl_set_hostname(&tls, name));
}

static bool is_interruption(int result) {
#if defined(MBEDTLS_ERR_SSL_RECEIVED_NEW_SESSION_TICKET)
    if (result == MBEDTLS_ERR_SSL_RECEIVED_NEW_SESSION_TICKET) return true;
#endif
    return result == MBEDTLS_ERR_SSL_WANT_READ || result == MBEDTLS_ERR_SSL_WANT_WRITE;
}

/* This and the next three return zero or one of mbedTLS's errors. */
static int open_connection(void) {
    int error = mbedtls_ssl_session_reset(&tls);
    if (error == 0) error = mbedtls_net_connect(&tcp, router_host, router_port, MBEDTLS_NET_PROTO_TCP);
    if (error != 0) return error;
    mbedtls_ssl_set_bio(&tls, &tcp, mbedtls_net_send, NULL, mbedtls_net_recv_timeout);
    do error = mbedtls_ssl_handshake(&tls);
    while (is_interruption(error));
    connected = error == 0;
    return error;
}

static int send_text(const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        int sent = mbedtls_ssl_write(&tls, (const unsigned char *)text, left);
        if (is_interruption(sent)) continue;
        if (sent < 0) return sent;
        text += sent, left -= (size_t)sent;
    }
    return 0;
}

static int receive(char *into, size_t count) {
    while (count > 0) {
        int got = mbedtls_ssl_read(&tls, (unsigned char *)into, count);
        if (is_interruption(got)) continue;
        if (got <= 0) return got < 0 ? got : MBEDTLS_ERR_SSL_CONN_EOF;
        into += got, count -= (size_t)got;
    }
    return 0;
}

static int receive_reply(struct reply *reply) {
    unsigned long length = 0;
    for (int number = 0; number < MAX_HEADERS; number++) {
        char line[256] = {0};
        for (size_t used = 0; used == 0 || line[used - 1] != '\n'; used++) {
            int error = used < sizeof line - 1 ? receive(&line[used], 1) : MBEDTLS_ERR_SSL_BUFFER_TOO_SMALL;
            if (error != 0) return error;
        }
        if (number == 0) {
            if (sscanf(line, "HTTP/1.1 %3d", &reply->status) != 1) return MBEDTLS_ERR_SSL_BAD_INPUT_DATA;
        } else if (strncasecmp(line, "content-length:", 15) == 0) {
            length = strtoul(line + 15, NULL, 10);
        } else if (strncasecmp(line, "retry-after:", 12) == 0) {
            reply->retry_after = (unsigned)strtoul(line + 12, NULL, 10);
        } else if (strcmp(line, "\r\n") == 0 && length < sizeof reply->body) {
            int error = receive(reply->body, length);
            reply->body[strcspn(reply->body, "\n")] = '\0';
            return error;
        } else if (strcmp(line, "\r\n") == 0) {
            break;
        }
    }
    return MBEDTLS_ERR_SSL_BUFFER_TOO_SMALL;
}

void https_post(const char *path, const char *token, const char *json, struct reply *reply) {
    char head[768];
    snprintf(head, sizeof head, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %zu\r\n%s%s%s\r\n", path,
             name, strlen(json), *token ? "Authorization: Bearer " : "", token, *token ? "\r\n" : "");
    memset(reply, 0, sizeof *reply);
    int error = connected ? 0 : open_connection();
    if (error == 0) error = send_text(head);
    if (error == 0) error = send_text(json);
    if (error == 0) error = receive_reply(reply);
    if (error != 0) {
        reply->status = error == MBEDTLS_ERR_X509_CERT_VERIFY_FAILED ? HTTPS_UNTRUSTED : HTTPS_NO_ANSWER;
        mbedtls_strerror(error, reply->body, sizeof reply->body);
        https_close();
    }
}

void https_close(void) {
    if (connected) mbedtls_ssl_close_notify(&tls);
    mbedtls_net_free(&tcp);
    connected = false;
}

unsigned https_random(void) {
    unsigned value = 0;
    return mbedtls_ctr_drbg_random(&drbg, (unsigned char *)&value, sizeof value) == 0 ? value : 0;
}
