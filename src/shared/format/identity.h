/* Numbers that tell processes, boots, clocks and views of the files apart. The runtime stores them
 * in the profile, and the analyzer computes them again to compare. */
#pragma once

#include "shared/base/file_identity.h"
#include "shared/base/text.h"

#define IDENTITY_BOOT_PATH "/proc/sys/kernel/random/boot_id"
#define IDENTITY_PID_NAMESPACE_PATH "/proc/self/ns/pid"
#define IDENTITY_MOUNT_NAMESPACE_PATH "/proc/self/ns/mnt"
#define IDENTITY_CLOCK_OFFSETS_PATH "/proc/self/timens_offsets"

#define IDENTITY_MULTIPLIER 0x100000001b3

/* Mixes the text of IDENTITY_BOOT_PATH into a number. Released: stored profiles depend on it. */
static inline uint64_t identity_within_boot(uint64_t number, const char *boot_id)
{
    for (; *boot_id; boot_id++)
        number = (number ^ (unsigned char)*boot_id) * IDENTITY_MULTIPLIER;
    return number;
}

/* Containers reuse PIDs, and a machine may start a service at the same tick of each boot. The low
 * 32 bits do not depend on the namespace, which only some readers may look up. */
static inline uint64_t identity_of_process(uint64_t start_ticks, uint64_t pid_namespace,
                                           const char *boot_id)
{
    return start_ticks ? identity_within_boot(start_ticks ^ pid_namespace << 32, boot_id) : 0;
}

/* Equal for two processes to which each absolute path means the same file. */
static inline uint64_t identity_of_paths(uint64_t mount_namespace, struct file_identity root)
{
    return (mount_namespace * IDENTITY_MULTIPLIER ^ root.device) * IDENTITY_MULTIPLIER ^ root.inode;
}

/* From the text of IDENTITY_CLOCK_OFFSETS_PATH, which begins "monotonic SECONDS NANOSECONDS". */
static inline int64_t identity_clock_offset_ns(const char *text)
{
    uint64_t seconds = 0, nanoseconds = 0;
    while (*text && *text != '-' && (*text < '0' || *text > '9'))
        text++;
    bool is_negative = *text == '-';
    text += is_negative;
    text_scan_number(&text, 10, &seconds);
    while (*text == ' ')
        text++;
    text_scan_number(&text, 10, &nanoseconds);
    return (int64_t)((is_negative ? -seconds : seconds) * 1000000000 + nanoseconds);
}
