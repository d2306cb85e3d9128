/* Rewrites a stored profile as a later release would. It is built against a copy of the format in
 * which every record and table has gained `added` and `added_name`. */
#include "analyzer/profile/read/reader.h"
#include "analyzer/profile/write/writer.h"

#include <assert.h>
#include <malloc.h>
#include <string.h>

struct additions {
    uint64_t added;
    const char *added_name;
};

/* Found by their place, so that this file also compiles against today's format. */
static struct additions *additions_of(struct format_node *node)
{
    return (struct additions *)(&node->frame + 1);
}

int main(int argc, char **argv)
{
    assert(argc == 3);
    mallopt(M_PERTURB, 0x55);
    struct profile *profile;
    struct error error;
    if (profile_read(argv[1], &profile, &error)) {
        fputs(error.message, stderr);
        return 1;
    }
    assert(profile->node_count > FORMAT_FIRST_NODE);
    for (uint32_t id = FORMAT_FIRST_NODE; id < profile->node_count; id++) {
        struct additions *node = additions_of(&profile->nodes[id]);
        assert(node->added == 0);
        assert(profile->finished ? !strcmp(node->added_name, "") : !node->added_name);
        node->added = id;
    }
    assert(profile_write(profile, argv[2], &error) == 0);
    assert(profile_read(argv[2], &profile, &error) == 0);
    assert(additions_of(&profile->nodes[FORMAT_FIRST_NODE])->added == FORMAT_FIRST_NODE);
    return 0;
}
