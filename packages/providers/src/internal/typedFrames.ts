import { Predicate, Result, type Schema } from "effect"
import { parseJson } from "#common/json"
import { malformed, type Outbox } from "./wire.ts"

export type TypedFrame = Schema.JsonObject & { readonly type: string }

const isTyped = (json: Schema.Json | undefined): json is TypedFrame =>
  Predicate.isObject(json) && Predicate.isString(json.type)

const deltaKey = '"delta":"'
const eventIdKey = '"event_id":"'

/** The frames of one stream of audio differ only in their base64 and their event's id. This is the text around those. */
interface Template {
  readonly beforeId: string
  readonly beforeDelta: string
  readonly afterDelta: string
  readonly frame: TypedFrame & { delta: string }
}

/** Parses the frames of a protocol in which each names its type. */
export class TypedFrames {
  #template: Template | undefined
  readonly #out: Outbox

  constructor(out: Outbox) {
    this.#out = out
  }

  /** It gives nothing for one that it has reported as malformed. */
  parse(text: string): TypedFrame | undefined {
    const sound = text.length > 512 ? this.#parseSound(text) : undefined
    if (sound !== undefined) return sound
    const parsed = parseJson(text)
    if (Result.isFailure(parsed)) return void malformed(this.#out, parsed.failure)
    return isTyped(parsed.success) ? parsed.success : void malformed(this.#out, "it has no type")
  }

  /** A frame of audio is parsed around its base64, which is most of it, and not at all if it is like the last. */
  #parseSound(text: string): TypedFrame | undefined {
    const from = text.indexOf(deltaKey) + deltaKey.length
    const to = text.indexOf('"', from)
    if (from < deltaKey.length || to - from < 256 || text.includes("\\")) return undefined
    const idAt = text.indexOf(eventIdKey)
    const idFrom = idAt < 0 || idAt > from ? 0 : idAt + eventIdKey.length
    const beforeId = text.slice(0, idFrom)
    const beforeDelta = text.slice(idFrom === 0 ? 0 : text.indexOf('"', idFrom), from)
    const afterDelta = text.slice(to)
    let template = this.#template
    if (template?.beforeDelta !== beforeDelta || template.beforeId !== beforeId || template.afterDelta !== afterDelta) {
      const frame = Result.getOrUndefined(parseJson(beforeId + beforeDelta + afterDelta))
      if (!isTyped(frame) || frame.delta !== "" || !frame.type.endsWith("audio.delta")) return undefined
      // Copies, since a slice would keep the whole frame alive.
      template = this.#template = structuredClone({
        beforeId,
        beforeDelta,
        afterDelta,
        frame: frame as Template["frame"]
      })
    }
    return Object.assign({}, template.frame, { delta: text.slice(from, to) })
  }
}
