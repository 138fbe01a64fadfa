/* A meter: logs in, pushes the readings on standard input, and logs out. See docs/firmware.md.
 *
 *   cc meter.c https.c -o meter -lmbedtls -lmbedx509 -lmbedcrypto
 *   echo '1700000000 1.5 35.2 230.1' | ./meter .standby/users/alice/meter
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "https.h"

enum { BATCH_BYTES = 8192, READING_BYTES = 160, ATTEMPTS = 10, FIRST_WAIT_MS = 500, MAX_WAIT_S = 300 };

static char server_name[320], address[256], data_key[65], receipt[128], token[128];

static _Noreturn void stop(const char *what, const char *detail) {
    fprintf(stderr, "%s: %s\n", what, detail);
    exit(EXIT_FAILURE);
}

/* Leaves `text` empty if there is no such file. */
static void read_file(const char *name, char *text, size_t size) {
    FILE *file = fopen(name, "r");
    text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
    if (file) fclose(file);
}

/* Copies what follows `prefix`, up to a quote. That is enough for the flat replies of this API,
 * whose tokens, receipts and codes hold no escapes. */
static bool find(const char *text, const char *prefix, char *value, size_t size) {
    const char *start = strstr(text, prefix);
    if (!start) return false;
    start += strlen(prefix);
    size_t length = strcspn(start, "\"");
    if (length >= size) return false;
    memcpy(value, start, length);
    value[length] = '\0';
    return true;
}

static void load_profile(const char *dir) {
    char settings[2048], user[64], domain[254], *port;
    if (chdir(dir) != 0) stop(dir, "cannot open the profile");
    read_file("profile.toml", settings, sizeof settings);
    if (!find(settings, "user = \"", user, sizeof user) ||
        !find(settings, "domain = \"", domain, sizeof domain) ||
        !find(settings, "address = \"", address, sizeof address) || !(port = strrchr(address, ':')))
        stop("profile.toml", "it needs user, domain and address");
    if (strstr(settings, "measurements")) stop("profile.toml", "this meter cannot check pinned measurements");
    snprintf(server_name, sizeof server_name, "%s.%s", user, domain);

    read_file("data.key", data_key, sizeof data_key);
    if (strspn(data_key, "0123456789abcdefABCDEF") != 64) stop("data.key", "it must hold 64 hex digits");
    read_file("receipt", receipt, sizeof receipt);
    receipt[strcspn(receipt, "\r\n")] = '\0';

    *port++ = '\0';
    /* An IPv6 address stands in brackets. */
    const char *host = strtok(address, "[]");
    if (!host || !https_setup(server_name, host, port)) stop(dir, "the profile cannot be used");
}

/* Replaced in one step, so that a power cut leaves the old receipt or the new one. */
static void keep_receipt(const struct reply *reply) {
    if (!find(reply->body, "\"receipt\":\"", receipt, sizeof receipt)) return;
    FILE *file = fopen("receipt.new", "w");
    bool saved = file && fprintf(file, "%s\n", receipt) > 0 && fflush(file) == 0 && fsync(fileno(file)) == 0;
    if (file) fclose(file);
    if (!saved || rename("receipt.new", "receipt") != 0)
        fputs("cannot save the receipt, so a rollback may go unseen\n", stderr);
}

static void log_in(struct reply *reply) {
    char json[256];
    snprintf(json, sizeof json, "{\"key\":\"%s\"%s%s%s}", data_key, *receipt ? ",\"receipt\":\"" : "",
             receipt, *receipt ? "\"" : "");
    https_post("/v1/login", "", json, reply);
    if (reply->status != 200) return;
    if (!find(reply->body, "\"token\":\"", token, sizeof token)) stop("login", "the reply has no token");
    keep_receipt(reply);
}

/* The random part keeps a fleet that failed together from coming back together. */
static void back_off(int attempt, const struct reply *reply) {
    unsigned asked = reply->retry_after < MAX_WAIT_S ? reply->retry_after : MAX_WAIT_S;
    unsigned ms = asked * 1000 + https_random() % ((unsigned)FIRST_WAIT_MS << attempt);
    fprintf(stderr, "retrying in %u ms after: %s\n", ms, reply->body);
    nanosleep(&(struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L}, NULL);
}

/* A reading that is sent again replaces itself, so it is safe to repeat a batch of unknown fate. */
static void push(const char *batch) {
    for (int attempt = 0;; attempt++) {
        struct reply reply;
        if (!*token) log_in(&reply);
        if (*token) https_post("/v1/metrics", token, batch, &reply);
        if (reply.status == 200) {
            keep_receipt(&reply);
            return;
        }
        bool session_lost = reply.status == 401 || strstr(reply.body, "\"error\":\"superseded\"");
        bool passing = reply.status == HTTPS_NO_ANSWER || reply.status == 421 || reply.status >= 500;
        if (!session_lost && !passing) stop("stopped", reply.body);
        if (attempt + 1 == ATTEMPTS) stop("gave up", reply.body);
        if (session_lost) *token = '\0';
        /* The next connection may reach another instance. */
        https_close();
        back_off(attempt, &reply);
    }
}

/* Returns how many readings it took. */
static unsigned read_batch(char *batch) {
    unsigned count = 0;
    size_t used = 0;
    char line[256], extra;
    while (used + READING_BYTES + sizeof "]" <= BATCH_BYTES && fgets(line, sizeof line, stdin)) {
        long long timestamp;
        double power, impedance, tension;
        if (sscanf(line, "%18lld %lf %lf %lf %c", &timestamp, &power, &impedance, &tension, &extra) != 4 ||
            !isfinite(power) || !isfinite(impedance) || !isfinite(tension))
            stop("standard input", "each line must be TIMESTAMP POWER IMPEDANCE TENSION");
        used += (size_t)snprintf(batch + used, READING_BYTES,
                                 "%c{\"timestamp\":%lld,\"power\":%.15g,\"impedance\":%.15g,\"tension\":%.15g}",
                                 count++ ? ',' : '[', timestamp, power, impedance, tension);
    }
    strcpy(batch + used, "]");
    return count;
}

int main(int argc, char **argv) {
    static char batch[BATCH_BYTES];
    if (argc != 2) stop("usage", "meter PROFILE < READINGS");
    load_profile(argv[1]);

    unsigned long written = 0;
    for (unsigned count; (count = read_batch(batch)) > 0; written += count) push(batch);

    /* Not retried: the readings are stored, and a session ends by itself. */
    struct reply reply;
    if (*token) https_post("/v1/logout", token, "", &reply);
    https_close();
    printf("wrote %lu readings\n", written);
    return EXIT_SUCCESS;
}
