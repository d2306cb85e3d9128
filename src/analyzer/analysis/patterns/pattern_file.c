#include "analyzer/analysis/patterns/pattern_file.h"

#include "analyzer/util/strings.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FILE_BYTES = 4 << 20 };

#define SPACES " \t"
#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *trim(char *line, char *end)
{
    *end = '\0';
    if (starts_with(line, UTF8_BYTE_ORDER_MARK))
        line += strlen(UTF8_BYTE_ORDER_MARK);
    line += strspn(line, SPACES);
    while (end > line && strchr(SPACES, end[-1]))
        *--end = '\0';
    return line;
}

/* text[bytes] is NUL. */
static int visit_lines(char *text, size_t bytes, const char *path, pattern_line_visitor *visit,
                       void *context, struct error *error)
{
    const char *end = text + bytes;
    for (unsigned number = 1; text < end; number++) {
        char *line_end = text + strcspn(text, "\r\n");
        if (!*line_end && line_end < end)
            return error_set(error, EINVAL,
                             "%s:%u: this line holds a NUL byte; give a text file with one "
                             "pattern a line",
                             path, number);
        char *next = line_end + (starts_with(line_end, "\r\n") ? 2 : 1);
        char *line = trim(text, line_end);
        struct error cause;
        int status = *line && *line != '#' ? visit(context, line, number, &cause) : 0;
        if (status < 0)
            return error_set(error, -status, "%s:%u: %s", path, number, cause.message);
        text = next;
    }
    return 0;
}

/* Windows tools save UTF-16 with a byte-order mark. Leaves other text, and invalid text, alone. */
static void convert_from_utf16(char **text, size_t *bytes)
{
    if (!starts_with(*text, "\xff\xfe") && !starts_with(*text, "\xfe\xff"))
        return;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return;
    size_t input_left = *bytes;
    size_t output_left = 2 * *bytes;
    char *converted = calloc(output_left + 1, 1);
    char *input = *text;
    char *output = converted;
    if (converted && iconv(converter, &input, &input_left, &output, &output_left) != (size_t)-1) {
        free(*text);
        *text = converted;
        *bytes = output - converted;
    } else {
        free(converted);
    }
    iconv_close(converter);
}

static int read_file(const char *path, char *text, size_t *bytes, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set_system(error, errno, "cannot open the pattern file %s", path);
    *bytes = fread(text, 1, MAX_FILE_BYTES, file);
    int status = 0;
    if (ferror(file))
        status = error_set_system(error, errno, "cannot read the pattern file %s", path);
    else if (*bytes == MAX_FILE_BYTES)
        status = error_set(error, EFBIG, "%s is too large for a pattern file; the limit is %d MiB",
                           path, MAX_FILE_BYTES >> 20);
    fclose(file);
    return status;
}

int pattern_file_read(const char *path, pattern_line_visitor *visit, void *context,
                      struct error *error)
{
    size_t bytes = 0;
    char *text = calloc(MAX_FILE_BYTES, 1);
    if (!text)
        return error_no_memory(error);
    int status = read_file(path, text, &bytes, error);
    if (status == 0) {
        convert_from_utf16(&text, &bytes);
        status = visit_lines(text, bytes, path, visit, context, error);
    }
    free(text);
    return status;
}
