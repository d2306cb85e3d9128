/* Rewrites a stored profile as a later release would. It is built against a copy of the format in
 * which every record and table has gained `added` and `added_name`. */
#include "analyzer/profile/read/reader.h"
#include "analyzer/profile/write/writer.h"

#include <assert.h>
#include <malloc.h>
#include <string.h>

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
        struct format_node *node = &profile->nodes[id];
        assert(node->added == 0);
        assert(profile->finished ? !strcmp(node->added_name, "") : !node->added_name);
        node->added = id;
    }
    assert(profile_write(profile, argv[2], &error) == 0);
    assert(profile_read(argv[2], &profile, &error) == 0);
    assert(profile->nodes[FORMAT_FIRST_NODE].added == FORMAT_FIRST_NODE);
    return 0;
}
