#include "cli/top/top.h"

int top_advance(struct top *top, struct error *error)
{
    int result = top_frame_advance(&top->frame, &top->inputs, &top->filters.options, error);
    if (result == 0)
        top_frame_sort(&top->frame, top->sort);
    return result;
}
