#include "analyzer/report/text/rises_text.h"

#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/common/wording.h"

enum { SIZE_COLUMNS = 12, PLACE_COLUMNS = 32, GAP = 2 };

static void write_rise(const struct layout *layout, const struct rise *rise)
{
    char size[NAME_BYTES], name[NAME_BYTES], place[NAME_BYTES], times[NAME_BYTES];
    struct text size_text = TEXT_IN(size), name_text = TEXT_IN(name), place_text = TEXT_IN(place),
                times_text = TEXT_IN(times);
    text_add_format(&size_text, "%s+%s", rise->variance ? MARK_ESTIMATE : "",
                    quantity_bytes(rise->bytes).text);
    wording_add_rise_times(&times_text, layout->analysis, rise);
    if (rise->is_spread) {
        text_add(&name_text, "many small sites");
    } else {
        name_add_place(&place_text, layout->analysis, rise->site, PLACE_COLUMNS);
        name_add_location(
            &name_text, layout->analysis, rise->site,
            layout_room(layout, SIZE_COLUMNS + 3 * GAP + place_text.length + times_text.length));
    }
    fprintf(layout->stream, "%s%*s%s  %s%s%s%s%s  %s%s%s\n", layout->bold, SIZE_COLUMNS, size,
            layout->plain, name, *place ? "  " : "", layout->place, place, layout->plain,
            layout->faint, times, layout->plain);
}

void rises_text_write(const struct layout *layout, enum rises_kind kind, const struct rises *rises,
                      size_t limit)
{
    if (kind == RISES_OF_LAST_MINUTE)
        fprintf(layout->stream, "%s%s%s%s\n", layout->bold, wording_rises_title(kind),
                layout->plain, rises->count ? "" : ": nothing much");
    else if (rises->count)
        fprintf(layout->stream, "\n%s%s%s\n", layout->bold, wording_rises_title(kind),
                layout->plain);
    for (size_t i = 0; i < rises->count && (!limit || i < limit); i++)
        write_rise(layout, &rises->items[i]);
}
