/* Small questions about files. */
#pragma once

#include "shared/base/file_identity.h"
#include "shared/base/lines.h"

struct file_identity files_identify(int fd);
struct file_identity files_identify_path(const char *path);
bool files_are_same(const char *path, const char *other_path);

line_reader files_read_lines;

/* Gives as much of the file as fits, and a NUL; "" if the file cannot be read. */
void files_read_start(const char *path, char *buffer, size_t capacity);
