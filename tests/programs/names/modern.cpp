// Allocates from functions whose names need shortening, through many parts of the standard library.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace warehouse::inventory
{
namespace
{

struct Item {
    std::string name = std::string(100, 'x');
};

template <typename Key, typename Value> class ShelfWithAnUncommonlyLongName
{
public:
    __attribute__((noinline)) Value &operator[](const Key &key) { return contents[key]; }

    template <typename Range> __attribute__((noinline)) void restock_from(const Range &range)
    {
        std::for_each(
            range.begin(), range.end(), [this](const Key &key) __attribute__((noinline)) {
                contents[key].resize(50);
            });
    }

private:
    std::map<Key, Value> contents;
};

} // namespace

struct Label {
    __attribute__((noinline)) operator std::string() const
    {
        std::ostringstream stream;
        stream << std::string(500, 'y') << 42;
        return stream.str();
    }
};

__attribute__((noinline)) std::vector<std::string> split_into_words(const std::string &text)
{
    std::regex word("[a-z]+");
    return {std::sregex_token_iterator(text.begin(), text.end(), word), {}};
}

__attribute__((noinline)) size_t count()
{
    using Box = std::pair<std::shared_ptr<Item>, std::unordered_map<int, std::vector<long>>>;
    ShelfWithAnUncommonlyLongName<std::string, std::vector<Box>> shelf;
    auto words = split_into_words(std::string(Label()) + " and some more words");
    shelf.restock_from(words);
    shelf["another"].push_back({std::make_shared<Item>(), {{1, {2, 3}}}});
    std::function<size_t()> later = [words]() __attribute__((noinline))
    {
        auto sorted = words;
        std::stable_sort(sorted.begin(), sorted.end());
        return sorted.size();
    };
    return later();
}

} // namespace warehouse::inventory

int main()
{
    return warehouse::inventory::count() == 0;
}
