/**
 * What an encrypted call has in place of its metadata. Stored logs depend on all of this.
 */
import { Option, Schema, Struct } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { eachField } from "#history/search/fields"
import { hasClearMetadata, isEvalMark, originKeys, sealedKey } from "#history/search/marks"
import type { Key } from "./cipher.ts"

const Header = Schema.Struct({
  /** The call's data key, as the key service wrapped it. */
  key: Schema.String,
  /** Encrypted JSON: the metadata, and the first sequence that is encrypted. */
  about: Schema.String,
  /** A digest of each path and value of the metadata, by the store's key, and which key that was. */
  digests: Schema.Record(Schema.String, Schema.Literal(1)),
  by: Schema.String,
  /** Set if an erase cannot go by the digests alone. */
  unclear: Schema.optionalKey(Schema.Literal(true))
})
export type Header = typeof Header.Type

interface About {
  readonly metadata?: Schema.JsonObject | undefined
  /** A call that was resumed after encryption was turned on has earlier records that are not encrypted. */
  readonly from: number
}

/** A call's key, and what it opens of the header. */
export interface Unlocked extends About {
  readonly key: Key
}

const decodeHeader = Schema.decodeUnknownOption(Header)

type WithMetadata = { readonly metadata?: Schema.JsonObject | undefined }

export const isSealed = ({ metadata }: WithMetadata): boolean => metadata?.[sealedKey] !== undefined

export const headerOf = ({ metadata }: WithMetadata): Header | undefined =>
  Option.getOrUndefined(decodeHeader(metadata?.[sealedKey]))

export const openHeader = (header: Header, key: Key): Unlocked | undefined => {
  const about = key.unseal(header.about, "about")
  return about && { ...(JSON.parse(about.toString()) as About), key }
}

export const idOf = (storeKey: Key): string => storeKey.digest("id")

const digestOf = (storeKey: Key, path: string, text: string) => storeKey.digest(JSON.stringify([path, text]))

/** A filter on metadata, as it finds encrypted calls. */
export const digestFilter = (storeKey: Key, fields: Readonly<Record<string, string | number | boolean>>) =>
  Object.fromEntries(
    Object.entries(fields).map(([path, value]) => [
      `${sealedKey}.digests.${digestOf(storeKey, path, String(value))}`,
      1
    ])
  )

/** The metadata to store. That a call is a copy of another, or an eval's, stays readable. */
export const sealedMetadata = (
  started: Pick<SessionEvent<"session.started">, "metadata" | "redacted">,
  { from, key }: Pick<Unlocked, "from" | "key">,
  wrapped: string,
  storeKey: Key
): Schema.JsonObject => {
  const { metadata } = started
  const digests: Record<string, 1> = {}
  eachField(metadata ?? {}, (path, text) => (digests[digestOf(storeKey, path, text)] = 1))
  const about = key.seal(JSON.stringify({ metadata, from } satisfies About), "about")
  const origins = originKeys.filter(
    (name) => /^[\w-]{1,128}$/.test(String(metadata?.[name] as string)) && typeof metadata?.[name] === "string"
  )
  return {
    ...Struct.pick(metadata ?? {}, origins),
    ...(isEvalMark(metadata?.eval) && { eval: { name: "", run: metadata.eval.run } }),
    [sealedKey]: {
      key: wrapped,
      about,
      digests,
      by: idOf(storeKey),
      ...(!hasClearMetadata(started) && { unclear: true })
    } satisfies Header
  }
}
