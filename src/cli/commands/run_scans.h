/* run --holders-at: scans each process that asks, in a child, while `run` goes on relaying signals.
 * A scan is stored beside the profiles at once, and goes into its process's profile at the end. */
#pragma once

#include "analyzer/process/launch/file_server.h"
#include "analyzer/symbols/resolve/symbolizer.h"

struct run_scan {
    pid_t scanner, pid;
    struct profile *profile; /* Once it has been read back. */
};

/* Set the first three fields, and zero the rest. */
struct run_scans {
    const struct destination *destination;
    struct symbolizer *symbolizer;
    bool is_quiet;
    ARRAY(struct run_scan) list;
};

scan_starter run_scans_start;

/* Waits for the scans to end. */
void run_scans_await(struct run_scans *scans);
/* Gives a profile the scan of its process, if there is one. */
void run_scans_add_to(struct run_scans *scans, struct profile *profile);
/* Prints the first scan, or warns that none was due, and frees them all. */
void run_scans_end(struct run_scans *scans, uint64_t size_bytes);
