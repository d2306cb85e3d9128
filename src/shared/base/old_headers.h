/* Supplies what the headers of glibc 2.28 to 2.34 lack, so that the source builds on RHEL. The
 * build includes this in every file. Code that uses these names must cope with a system that
 * refuses them.
 */
#pragma once

#include <features.h>

#if defined(__GLIBC__) && __GLIBC_MINOR__ < 35
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef SECCOMP_FILTER_FLAG_NEW_LISTENER
#define SECCOMP_FILTER_FLAG_NEW_LISTENER (1UL << 3)
#endif

#if __GLIBC_MINOR__ < 34
pid_t _Fork(void);
int execveat(int directory, const char *path, char *const arguments[], char *const environment[],
             int flags);
#endif
#endif
