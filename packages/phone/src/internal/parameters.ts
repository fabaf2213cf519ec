import { Schema } from "effect"

/** A call's own parameters. They have to fit in a carrier's URLs and markup, and in a PBX's variables. */
export const Parameters = Schema.Record(Schema.String, Schema.String.check(Schema.isMaxLength(400))).check(
  Schema.makeFilter((given) => {
    const entries = Object.entries(given)
    if (entries.some(([name]) => !/^[A-Za-z]\w{0,63}$/.test(name))) return "a name has 1 to 64 letters, digits or _"
    if (entries.some(([, value]) => /\p{Cc}|\p{Cs}/u.test(value))) return "a value has a control character"
    const fits = entries.length <= 16 && new URLSearchParams(entries).toString().length <= 1000
    return fits || "there may be 16, which take 1000 characters as a URL's query"
  })
)
