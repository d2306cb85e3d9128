/* Identifies a file for as long as the file exists. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero if the file could not be examined. */
struct file_identity {
    uint64_t device, inode;
};

static inline bool file_identity_equals(struct file_identity one, struct file_identity other)
{
    return (one.device || one.inode) && one.device == other.device && one.inode == other.inode;
}
