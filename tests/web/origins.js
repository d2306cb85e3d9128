import assert from "node:assert/strict";
import { it } from "node:test";
import { flameColoursOf } from "../../web/origins.js";

const OWN = [
  ["/src/app/main.c", "/src/app/server"],
  ["/src/app/plugin.c", "/src/app/libplugin.so"],
  ["", "/usr/bin/stripped"],
  ["/srv/shop/views.py", ""],
];
const LIBRARIES = [
  ["", "/usr/lib/libsqlite3.so.0"],
  ["./zlib/deflate.c", "/usr/lib/libz.so.1"],
  ["/usr/include/boost/asio.hpp", "/src/app/server"],
  ["/src/app/third_party/zlib/inflate.c", "/src/app/server"],
  ["/srv/venv/lib/python3.12/site-packages/django/db.py", ""],
];

export function originTests() {
  it("the program's own code has other colours than its libraries", () => {
    const places = [...OWN, ...LIBRARIES];
    const { colours, keys } = flameColoursOf({
      paths: places.flat(),
      functions: places.map((_, i) => ({
        name: "f",
        kind: "code",
        file: 2 * i,
        module: 2 * i + 1,
      })),
      trees: { folded: { callers: { functions: [...places.keys()] } } },
    });
    assert.deepEqual(
      colours.map((colour) => colour.split("-")[0]),
      [...OWN.map(() => "own"), ...LIBRARIES.map(() => "library")],
    );
    assert.deepEqual(
      keys.map(([, label]) => label),
      ["the program's own code", "libsqlite3.so.0", "libz.so.1", "other libraries"],
    );
  });
}
