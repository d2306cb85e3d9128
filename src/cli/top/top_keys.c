/* The loop of `top` on a terminal: readings and keys. */
#include "analyzer/util/clock.h"
#include "cli/top/top_view.h"

#include "cli/terminal/interrupt.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <term.h>
#include <time.h>
#include <unistd.h>

enum {
    KEY_ESCAPE = 27,
    KEY_RUBOUT = 127,
    ESCAPE_DELAY_MS = 50,
    MILLISECOND_NS = 1000000,
    LONGEST_SLEEP_MS = 250,
    /* The pause after a reading is at least this many times as long as the reading took, so that
     * keys stay responsive on a large profile. */
    IDLE_TO_BUSY = 3,
};

static void reset_cursors(struct top_view *view)
{
    memset(view->cursors, 0, sizeof view->cursors);
}

static void edit_filter(struct top_view *view, int key)
{
    size_t length = strlen(view->filter);
    if (key == KEY_ESCAPE) {
        length = 0;
    } else if (key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b') {
        while (length > 0 && (view->filter[--length] & 0xc0) == 0x80) {
        } /* To the first byte of a UTF-8 character. */
    } else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof view->filter) {
        view->filter[length++] = (char)key;
    }
    view->filter[length] = '\0';
    view->is_typing = key != KEY_ESCAPE && key != '\n' && key != KEY_ENTER;
    reset_cursors(view);
}

/* How many lines a key moves by; 0 for other keys. */
static int distance_of(int key)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return -LINES / 2;
    case KEY_NPAGE:
        return LINES / 2;
    case KEY_HOME:
        return -INT32_MAX;
    case KEY_END:
        return INT32_MAX;
    default:
        return 0;
    }
}

static void pin_cursor(struct top_view *view, const struct top *top)
{
    struct top_cursor *cursor = &view->cursors[view->focus];
    const struct top_row *row = top_view_row(view, top, view->focus, cursor->position);
    cursor->pinned_key = row ? row->key : 0;
}

static void move_by(struct top_view *view, const struct top *top, int distance)
{
    size_t *line =
        view->shows_stack ? &view->first_stack_line : &view->cursors[view->focus].position;
    *line = (size_t)MAX((int64_t)*line + distance, 0);
    if (!view->shows_stack)
        pin_cursor(view, top);
}

static void shift_sort(struct top_view *view, struct top *top, int step)
{
    top->sort = (top->sort + TOP_COLUMN_COUNT + step) % TOP_COLUMN_COUNT;
    top_frame_sort(&top->frame, top->sort);
    reset_cursors(view);
}

static void press_in_tables(struct top_view *view, struct top *top, int key)
{
    switch (key) {
    case '\n':
    case KEY_ENTER:
        pin_cursor(view, top);
        view->shows_stack = true;
        view->first_stack_line = 0;
        break;
    case '\t':
        view->focus = (view->focus + 1) % TOP_TABLE_COUNT;
        break;
    case 's':
    case '>':
    case KEY_RIGHT:
        shift_sort(view, top, 1);
        break;
    case '<':
    case KEY_LEFT:
        shift_sort(view, top, -1);
        break;
    case '/':
        view->is_typing = true;
        break;
    case KEY_ESCAPE:
        edit_filter(view, key);
        break;
    default:
        break;
    }
}

/* False if the user quits. */
static bool press(struct top_view *view, struct top *top, int key)
{
    if (key == KEY_RESIZE)
        return true;
    if (view->is_typing)
        edit_filter(view, key);
    else if (key == 'q')
        return false;
    else if (key == 'p' || key == ' ')
        view->is_paused = !view->is_paused;
    else if (key == '\f')
        clearok(stdscr, TRUE);
    else if (distance_of(key))
        move_by(view, top, distance_of(key));
    else if (!view->shows_stack)
        press_in_tables(view, top, key);
    else if (key == KEY_ESCAPE || key == '\n' || key == KEY_ENTER || key == KEY_LEFT)
        view->shows_stack = false;
    return true;
}

/* Returns when the next reading is due. */
static uint64_t read_again(struct top_view *view, struct top *top)
{
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    if (top_advance(top, &view->problem) == 0)
        view->problem.message[0] = '\0';
    uint64_t busy_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    return start_ns + MAX(top->interval_ns, (1 + IDLE_TO_BUSY) * busy_ns);
}

static void loop(struct top_view *view, struct top *top, int keyboard)
{
    uint64_t due_ns = clock_ns(CLOCK_MONOTONIC) + top->interval_ns;
    top_view_draw(view, top);
    while (!interrupt_was_requested()) {
        int key = getch();
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        bool follows = top->frame.is_recording && !view->is_paused;
        if (key != ERR) {
            if (!press(view, top, key))
                return;
        } else if (follows && now_ns >= due_ns) {
            due_ns = read_again(view, top);
        } else {
            /* getch() could wait by itself, but cannot tell a timeout from a terminal that is gone.
             */
            struct pollfd source = {keyboard, POLLIN, 0};
            uint64_t sleep_ms = follows ? (due_ns - now_ns) / MILLISECOND_NS + 1 : UINT64_MAX;
            poll(&source, 1, (int)MIN(sleep_ms, LONGEST_SLEEP_MS));
            if (source.revents & (POLLHUP | POLLERR))
                return;
            continue;
        }
        top_view_draw(view, top);
    }
}

bool top_interact(struct top *top)
{
    setlocale(LC_CTYPE, "");
    FILE *keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    SCREEN *screen = keyboard ? newterm(NULL, stdout, keyboard) : NULL;
    bool is_usable = screen && cursor_address;
    if (is_usable) {
        struct top_view view = {.has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0};
        cbreak();
        noecho();
        keypad(stdscr, TRUE);
        nodelay(stdscr, TRUE);
        set_escdelay(ESCAPE_DELAY_MS);
        curs_set(0);
        top_view_choose_colours();
        loop(&view, top, fileno(keyboard));
    }
    if (screen) {
        endwin();
        delscreen(screen);
    }
    if (keyboard && keyboard != stdin)
        fclose(keyboard);
    return is_usable;
}
