// Figures as text.

import { isWithinError } from "./data.js";

/** @import { Figure, Unit } from "./data.js" */

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const WHOLE_NUMBER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
export function formatCount(count) {
  return WHOLE_NUMBER.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} bytes Not negative. */
export function formatBytes(bytes) {
  let power = 0;
  while (bytes >= 1023.5 && power < BYTE_UNITS.length - 1) {
    bytes /= 1024;
    power++;
  }
  const decimals = power === 0 || bytes >= 99.95 ? 0 : bytes >= 9.995 ? 1 : 2;
  return `${bytes.toFixed(decimals)} ${BYTE_UNITS[power]}`;
}

/**
 * @param {number} amount
 * @param {Unit} unit
 */
export function formatAmount(amount, unit) {
  const size = Math.abs(amount);
  const text = unit === "blocks" ? formatCount(size) : formatBytes(size);
  return `${amount < 0 ? "−" : ""}${text}${unit === "rate" ? "/s" : ""}`;
}

/**
 * The value with its marks: ~ for an estimate, ≤ for an upper bound, and a sign for a change.
 * @param {Figure} figure
 * @param {Unit} unit
 */
export function formatFigure({ value, before, isEstimate, isBound }, unit) {
  if (Math.abs(value) < 0.5) return formatAmount(0, unit);
  const mark = isBound && before === null ? "≤" : isEstimate || isBound ? "~" : "";
  return `${mark}${before !== null && value > 0 ? "+" : ""}${formatAmount(value, unit)}`;
}

/**
 * @param {Figure} figure
 * @param {Unit} unit
 */
export function formatError({ error }, unit) {
  return error >= 0.5 ? `±${formatAmount(error, unit)}` : "";
}

/**
 * "old → new" in a diff, else empty.
 * @param {Figure} figure
 * @param {Unit} unit
 */
export function formatChange(figure, unit) {
  if (figure.before === null) return "";
  const sides = [figure.before, figure.before + figure.value];
  return sides.map((value) => formatFigure({ ...figure, value, before: null }, unit)).join(" → ");
}

/**
 * The figure to the last digit, for tooltips.
 * @param {Figure} figure
 * @param {Unit} unit
 */
export function formatExactly(figure, unit) {
  const { value, before, error, isEstimate, isBound } = figure;
  const noun = { bytes: "bytes", blocks: "blocks", rate: "bytes a second" }[unit];
  const prefix =
    isBound && before === null ? "at most " : isEstimate || isBound ? "an estimated " : "";
  const suffix = error >= 0.5 ? `, with a standard error of ${formatCount(error)}` : "";
  const caveat = isWithinError(figure) ? "; sampling alone may explain the change" : "";
  return `${prefix}${formatCount(value)} ${noun}${suffix}${caveat}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * Math.abs(part)) / whole : 0;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return `${percent.toFixed(percent === 0 || percent >= 99.95 ? 0 : 1)}%`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;
  /** @type {[string, number, string, number]} */
  const [large, largeSeconds, small, smallSeconds] =
    seconds < 3600
      ? ["min", 60, "s", 1]
      : seconds < 172800
        ? ["h", 3600, "min", 60]
        : ["d", 86400, "h", 3600];
  const rounded = Math.round(seconds / smallSeconds) * smallSeconds;
  const rest = (rounded % largeSeconds) / smallSeconds;
  return `${Math.floor(rounded / largeSeconds)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}

/**
 * A time of the run, with enough digits to tell the ends of a span apart, however late it is.
 * @param {number} timeNs
 * @param {number} spanNs
 */
export function formatTime(timeNs, spanNs) {
  const unitNs = 10 ** Math.max(0, Math.min(9, Math.floor(Math.log10(spanNs / 20))));
  let rest = unitNs * Math.round(timeNs / unitNs);
  if (rest === 0) return "0";
  if (rest < 1e9) return `${rest / 1e6} ms`;
  if (rest < 120e9) return `${rest / 1e9} s`;
  const parts = [];
  for (const [unit, nanoseconds] of Object.entries({ d: 86400e9, h: 3600e9, min: 60e9 })) {
    if (rest >= nanoseconds) parts.push(`${Math.floor(rest / nanoseconds)} ${unit}`);
    rest %= nanoseconds;
    if (spanNs >= 20 * nanoseconds && parts.length) return parts.join(" ");
  }
  return [...parts, ...(rest ? [`${rest / 1e9} s`] : [])].join(" ");
}

/**
 * A time as the URL and the command line have it.
 * @param {number} timeNs
 */
export function timeParameter(timeNs) {
  return `${(timeNs / 1e9).toFixed(9).replace(/\.?0+$/, "")}s`;
}

/**
 * Reads "1.5s", "20ms" or "2h", or "-30s" for a time before the end. Null for any other text.
 * @param {string} text
 * @param {number} endNs
 */
export function parseTime(text, endNs) {
  const [, sign, number, unit = "s"] = /^(-?)(\d+\.?\d*)(ms|s|m|h|d)?$/.exec(text) ?? [];
  if (!number) return null;
  const timeNs = Math.round(
    Number(number) *
      { ms: 1e6, s: 1e9, m: 60e9, h: 3600e9, d: 86400e9 }[
        /** @type {"ms" | "s" | "m" | "h" | "d"} */ (unit)
      ],
  );
  return sign ? endNs - timeNs : timeNs;
}

/** @param {number} nanoseconds */
export function formatLifetime(nanoseconds) {
  if (nanoseconds >= 999_500) return formatDuration(nanoseconds / 1e9);
  const isShort = nanoseconds < 999.5;
  const value = Number((isShort ? nanoseconds : nanoseconds / 1000).toPrecision(3));
  return `${value} ${isShort ? "ns" : "µs"}`;
}

/** @param {string} word */
export function capitalize(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}
