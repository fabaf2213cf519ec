const entities: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" }

/** Writes the `special` characters as entities. Those that XML cannot hold become spaces. */
export const escapeIn = (text: string, special: RegExp): string =>
  text.replace(/[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu, " ").replace(special, (character) => entities[character] ?? "")

/** For an element's text or an attribute's value. */
export const escapeXml = (text: string): string => escapeIn(text, /[&<>"]/g)
