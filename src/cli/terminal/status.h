/* The exit statuses of the heaptally command. */
#pragma once

enum status {
    STATUS_DONE = 0,
    STATUS_OVER_BUDGET = 1,
    STATUS_ERROR = 2, /* A wrong call or unreadable input. */
    /* `run` uses these three, with the meanings that env(1) gives them. */
    STATUS_RUN_FAILED = 125,
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
};
