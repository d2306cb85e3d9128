// Ways of using containers and recursion that a report has something to say about.
#include "testing.h"

#include <memory>
#include <vector>

struct Node {
    long values[5];
};

static std::vector<std::shared_ptr<Node>> nodes;

SITE void make_nodes()
{
    for (int i = 0; i < 5000; i++)
        nodes.push_back(std::make_shared<Node>());
}

SITE void fill_without_reserve()
{
    std::vector<int> numbers;
    for (int i = 0; i < 1000; i++)
        numbers.push_back(i); // NOLINT(performance-*): this is the habit to be found.
    keep(numbers.data());
}

SITE void format_briefly()
{
    free(keep(malloc(48)));
}

SITE void parse_term(int depth);

SITE void parse_sum(int depth)
{
    if (depth % 3)
        parse_term(depth - 1);
    else
        parse_term(depth - 2);
    keep(nullptr);
}

SITE void parse_term(int depth)
{
    if (depth > 0)
        parse_sum(depth);
    else
        keep(malloc(1 << 20));
    keep(nullptr);
}

int main()
{
    nodes.reserve(5000);
    make_nodes();
    for (int i = 0; i < 2000; i++) {
        fill_without_reserve();
        format_briefly();
    }
    parse_sum(60);
}
