const opening = "(The caller pressed on the keypad: "

/** How the model is told of keys that are not being collected. */
export const keysMessage = (keys: string): string => `${opening}${keys})`

export const isKeysMessage = (text: string): boolean => text.startsWith(opening)
