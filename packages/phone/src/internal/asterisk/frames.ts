import { Predicate, Result, Schema } from "effect"
import { parseJson } from "#common/json"
import { excerpt } from "#common/text"

const { Literal, String, Struct } = Schema

const Frame = Schema.Union([
  Struct({ event: Literal("MEDIA_MARK_PROCESSED"), correlation_id: String }),
  Struct({ event: Literal("DTMF_END"), digit: String }),
  Struct({
    event: Literal("MEDIA_START"),
    format: String,
    channel_variables: Schema.optional(Schema.Record(String, Schema.Unknown))
  })
])

const decode = Schema.decodeUnknownResult(Frame)
const known = new Set<unknown>(Frame.members.map((member) => member.fields.event.literal))

/** A control frame of `chan_websocket`, nothing if it is of no use here, or what is wrong with it. */
export const readFrame = (text: string): Result.Result<typeof Frame.Type | undefined, string> => {
  const json = parseJson(text)
  if (Result.isFailure(json)) return Result.fail("it is not JSON. Dial the WebSocket with the option f(json)")
  if (!Predicate.hasProperty(json.success, "event") || !known.has(json.success.event)) return Result.succeed(undefined)
  const { event } = json.success
  return Result.mapError(decode(json.success), () => `its ${JSON.stringify(event)} lacks a field`)
}

/** A channel's variables. Asterisk gives their names with the underscores that pass them on. */
export const variablesOf = (start: { readonly channel_variables?: object | undefined }): ReadonlyMap<string, string> =>
  new Map(
    Object.entries(start.channel_variables ?? {}).flatMap(([name, value]) =>
      Predicate.isString(value) ? [[name.replace(/^__?/, ""), excerpt(value, 1600)] as const] : []
    )
  )
