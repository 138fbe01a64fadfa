/* JSON over mutual TLS, on one connection that is opened when it is needed. */
#ifndef HTTPS_H
#define HTTPS_H

#include <stdbool.h>

/* Statuses of our own, beside HTTP's. */
enum { HTTPS_NO_ANSWER = -1, HTTPS_UNTRUSTED = -2 };

struct reply {
    int status;
    unsigned retry_after; /* seconds, or 0 */
    char body[1024];      /* with a negative status, the cause */
};

/* Reads ca.pem, cert.pem and key.pem. The strings must outlive every request. */
bool https_setup(const char *server_name, const char *host, const char *port);
/* `token` may be empty. */
void https_post(const char *path, const char *token, const char *json, struct reply *reply);
void https_close(void);
unsigned https_random(void);

#endif
