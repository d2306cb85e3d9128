/* A small web-log analyzer with two faults for heaptally to find: a leak and a spike.
 *
 *     cc -g -O2 -pthread demo.c -o demo
 *     heaptally run ./demo          about a second
 *     heaptally run ./demo 60       or as many seconds as you ask for, to watch it with `top`
 *
 * Two workers parse requests and remember visitors, and the main thread exports one report. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WORKERS = 2,
    BATCHES_PER_SECOND = 100,
    REQUESTS_PER_BATCH = 250,
    VISITORS = 4000,
    REPORT_ROWS = 150000,
    ROW_BYTES = 160,
};

struct request {
    unsigned visitor;
    unsigned status;
    char *path;
    char body[960];
};

struct session {
    unsigned visits;
    char preferences[508];
};

struct worker {
    pthread_t thread;
    unsigned number, batches, served;
    struct session *sessions[VISITORS];
};

static void *checked(void *block)
{
    if (!block) {
        perror("demo");
        exit(EXIT_FAILURE);
    }
    return block;
}

static struct request *parse_request(const char *line)
{
    char *rest;
    struct request *request = checked(malloc(sizeof *request));
    request->visitor = (unsigned)strtoul(line, &rest, 10);
    request->status = (unsigned)strtoul(rest, &rest, 10);
    request->path = checked(strdup(rest + 1));
    snprintf(request->body, sizeof request->body, "%s", line);
    return request;
}

static void free_request(struct request *request)
{
    free(request->path);
    free(request);
}

/* A cache that fills once: large, but no leak. */
static struct session *find_session(struct worker *worker, unsigned visitor)
{
    if (!worker->sessions[visitor])
        worker->sessions[visitor] = checked(calloc(1, sizeof(struct session)));
    return worker->sessions[visitor];
}

static void handle_request(struct worker *worker, const char *line)
{
    struct request *request = parse_request(line);
    if (request->status == 404)
        return; /* The leak: this way out forgets the request. NOLINT(*.Malloc) */
    find_session(worker, request->visitor)->visits++;
    worker->served++;
    free_request(request);
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    char line[80];
    snprintf(line, sizeof line, "worker-%u", worker->number);
    pthread_setname_np(pthread_self(), line);
    for (unsigned i = 0; i < worker->batches * REQUESTS_PER_BATCH; i++) {
        snprintf(line, sizeof line, "%u %u /products/%u", i * 7919 % VISITORS, i % 21 ? 200U : 404U,
                 i);
        handle_request(worker, line);
        if (i % REQUESTS_PER_BATCH == 0)
            usleep(1000000 / BATCHES_PER_SECOND);
    }
    for (unsigned visitor = 0; visitor < VISITORS; visitor++)
        free(worker->sessions[visitor]);
    return NULL;
}

static char *format_row(unsigned number)
{
    char *row = checked(malloc(ROW_BYTES));
    snprintf(row, ROW_BYTES, "%u,/products/%u,%u\n", number, number % 977, number % 31);
    return row;
}

/* The spike: every row is made before the first is written. */
static void export_report(FILE *out)
{
    char **rows = checked(calloc(REPORT_ROWS, sizeof *rows));
    for (unsigned i = 0; i < REPORT_ROWS; i++)
        rows[i] = format_row(i);
    for (unsigned i = 0; i < REPORT_ROWS; i++) {
        fputs(rows[i], out);
        free(rows[i]);
    }
    free(rows);
}

int main(int count, char **words)
{
    static struct worker workers[WORKERS];
    unsigned seconds = count > 1 ? (unsigned)strtoul(words[1], NULL, 10) : 1, served = 0;
    for (unsigned i = 0; i < WORKERS; i++) {
        workers[i].number = i + 1;
        workers[i].batches = seconds * BATCHES_PER_SECOND;
        if (pthread_create(&workers[i].thread, NULL, serve, &workers[i]) != 0)
            return EXIT_FAILURE;
    }
    usleep(500000);
    FILE *out = checked(fopen("/dev/null", "w"));
    export_report(out);
    fclose(out);
    for (unsigned i = 0; i < WORKERS; i++) {
        pthread_join(workers[i].thread, NULL);
        served += workers[i].served;
    }
    printf("served %u requests\n", served);
    return EXIT_SUCCESS;
}
