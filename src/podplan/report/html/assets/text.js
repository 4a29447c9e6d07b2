// Styled text. A long list of names in it is folded.

import { h } from "./dom.js";
import { number } from "./words.js";

const NAMES_SHOWN = 3;
const LONG_LIST = /((?:[^\s,]+, ){5,}[\w./-]*\w)/;
const HYPHENATED = /(\S*\w-\w\S*)/;
const LABEL_BREAK = /(?<=\.io\/)|(?=:(?:Prefer)?No)/;
const QUOTED_COMMAND = /`((?:podplan|kubectl|helm) [^`]*)`/;

/** Splits text at a pattern that has one group, and draws the matches and the rest each in their own way. */
function alternate(text, pattern, drawMatch, drawRest) {
  return text.split(pattern).map((part, index) => (index % 2 ? drawMatch(part) : drawRest(part)));
}

/** Lets a line break inside a long label or taint, after its prefix and before its effect. */
export const breakable = (text) => text.split(LABEL_BREAK).map((part, index) => [index > 0 && h("wbr", {}), part]);

/** Keeps a line from breaking at the hyphen of a name. */
const wholeNames = (text) => alternate(text, HYPHENATED, (name) => h("span.whole", {}, breakable(name)), breakable);

function foldedNames(board, list) {
  const names = list.split(", ");
  const unfolded = board.isUnfolded(list);
  return h(
    "span",
    {},
    wholeNames(`${unfolded ? list : names.slice(0, NAMES_SHOWN).join(", ")} `),
    h("button.link", board.unfolds(list), unfolded ? "(fewer)" : `and ${number(names.length - NAMES_SHOWN)} more`),
  );
}

export function plainText(board, text) {
  const withCode = (part) => alternate(part, QUOTED_COMMAND, (command) => h("code", {}, command), wholeNames);
  return board.printing ? text : alternate(text, LONG_LIST, (list) => foldedNames(board, list), withCode);
}

/** Draws a span, which is `[text, style]`. */
export function styledText(board, [text, style]) {
  return text !== "" && h("span", { class: `style-${style}` }, plainText(board, text));
}

export const styledSpans = (board, spans) => spans.map((span) => styledText(board, span));
