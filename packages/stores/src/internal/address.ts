/**
 * Telling a path from the address of a database, which may hold a password.
 */

const signs = [
  /:\/\//,
  // A scheme, but not a drive's letter.
  /^[\s"'`]*[a-z][\w+.-]+:/i,
  // A login.
  /[^\\/:]{2}:.*@/,
  // A connection string.
  /(?:^|[\s;?&"'])(?:host|hostaddr|server|data source|dbname|database|user|password|pwd)\s*=/i,
  // A variable that nothing has expanded.
  /^[\s"'`]*\$[{A-Z]/
]

/** Whether what was given as a path is more likely an address. No message may quote one. */
export const looksLikeAddress = (path: string): boolean => signs.some((sign) => sign.test(path))

/** `text` without the passwords of any URL or connection string in it. */
export const withoutPasswords = (text: string): string =>
  text.replace(/(:\/\/?[^\s:/@]*:)\S*@/g, "$1***@").replace(/\b(\w*password|pwd)(\s*=\s*)(?:'[^']*'|\S+)/gi, "$1$2***")
