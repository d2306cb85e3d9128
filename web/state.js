// What the reader has chosen. It lives in the URL's fragment, so links, reloads and Back all work.

/**
 * @typedef {object} State
 * @property {string} view
 * @property {string} at The chosen moment, as for --at.
 * @property {string} from The chosen window, as for --from and --to.
 * @property {string} to
 * @property {string} span What the timelines show, such as "2s..5s". Empty: the whole run.
 * @property {string} order Of the flame graph: "callers" or "callees" first.
 * @property {string} plumbing "folded" or "shown".
 * @property {string} width What a box's width stands for in a diff: "size" or "change".
 * @property {string} zoom The key of a node of the flame graph.
 * @property {string} search
 * @property {string} rss "shown" or "hidden".
 * @property {string} table
 * @property {string} sort A column; "-" before it reverses the order. Empty: by the view.
 * @property {string} filter
 * @property {string} site The key of the open site.
 * @property {string} theme
 *
 * @typedef {Record<keyof State, string[] | null>} Choices The values that each part of the state
 * may take, with the default first; null for free text.
 */

export class Store {
  #choices;
  #settle;
  /** @type {{keys: (keyof State)[], callback: (state: State) => void}[]} */
  #watchers = [];
  /** @type {keyof State | null} The field whose typing the latest step of the history holds. */
  #typedKey = null;

  /**
   * @param {Choices} choices
   * @param {(state: State) => State} settle Corrects choices that do not go together.
   */
  constructor(choices, settle) {
    this.#choices = choices;
    this.#settle = settle;
    this.state = settle(this.#readFragment());
    addEventListener("hashchange", () => this.#adopt(this.#readFragment()));
  }

  /**
   * Calls back now, and whenever one of these parts changes.
   * @param {(keyof State)[]} keys
   * @param {(state: State) => void} callback
   */
  watch(keys, callback) {
    this.#watchers.push({ keys, callback });
    callback(this.state);
  }

  /**
   * A step that Back undoes.
   * @param {Partial<State>} changes
   */
  go(changes) {
    const previous = this.#fragment();
    this.#adopt({ ...this.state, ...changes });
    if (this.#fragment() !== previous) history.pushState(null, "", this.#fragment());
  }

  /**
   * The keys that are pressed in one go, in a field or on a timeline, make a single step.
   * @param {keyof State} key Names what is being adjusted.
   * @param {Partial<State>} changes
   */
  adjust(key, changes) {
    if (this.#typedKey === key) {
      this.#adopt({ ...this.state, ...changes });
      history.replaceState(null, "", this.#fragment());
    } else {
      this.go(changes);
    }
    this.#typedKey = key;
  }

  endTyping() {
    this.#typedKey = null;
  }

  /** @param {State} wanted */
  #adopt(wanted) {
    const state = this.#settle(wanted);
    this.#typedKey = null;
    const previous = this.state;
    this.state = state;
    for (const { keys, callback } of this.#watchers) {
      if (keys.some((key) => state[key] !== previous[key])) callback(state);
    }
  }

  #readFragment() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(this.#choices).map(([key, allowed]) => {
      const value = parameters.get(key) ?? "";
      return [key, !allowed || allowed.includes(value) ? value : allowed[0]];
    });
    return /** @type {State} */ (Object.fromEntries(entries));
  }

  #fragment() {
    const chosen = Object.entries(this.state).filter(
      ([key, value]) => value !== (this.#choices[/** @type {keyof State} */ (key)]?.[0] ?? ""),
    );
    return `#${new URLSearchParams(chosen)}`;
  }
}
