import { Result } from "effect"
import type { ConnectOptions } from "effect-duplex"
import { turnBased } from "#protocol/capabilities"
import type { Adapter, AdapterOptions } from "../adapter.ts"
import { configured } from "../settings.ts"
import { rateOf } from "../wire.ts"
import type { Setup } from "./connection.ts"
import { parseHandle } from "./continuity.ts"
import type { Dialect } from "./dialect.ts"
import { RealtimeWire } from "./wire.ts"

/** The model that the URL names, if any, or else that of the options. Another endpoint may have a default of its own. */
export const modelOf = (options: AdapterOptions, url: URL, defaultModel: string) =>
  url.searchParams.get("model") ??
  url.searchParams.get("deployment") ??
  options.model ??
  (options.url === undefined ? defaultModel : undefined)

/** What the adapters of vendors that speak the Realtime protocol have in common. */
export const realtimeAdapter = <Options extends AdapterOptions>(
  defaultModel: string,
  dialectOf: (options: Options, session: ConnectOptions) => Dialect
): Pick<Adapter<Options>, "capabilities" | "inputSampleRate" | "takesG711" | "plan"> => ({
  capabilities: { ...turnBased, reconfigures: true },
  inputSampleRate: rateOf(undefined),
  takesG711: true,
  plan(options, session, url) {
    const model = modelOf(options, url, defaultModel)
    if (session.vendorCallId !== undefined) {
      url.searchParams.delete("model")
      url.searchParams.set("call_id", session.vendorCallId)
    } else if (model !== undefined && !url.searchParams.has("deployment")) url.searchParams.set("model", model)
    const resumed = parseHandle(session.resumeHandle)
    if (resumed !== undefined) url.searchParams.set("conversation_id", resumed.conversationId)
    const dialect = dialectOf(options, session)
    const frameOf = (given: Dialect) => ({ type: "session.update", session: given.session })
    const frameAfter: Setup["frameAfter"] = (change) =>
      configured(frameOf(dialectOf(options, { ...session, ...change })), options.configure)
    return Result.succeed({
      frame: frameOf(dialect),
      model,
      makeWire: (frame, out) => new RealtimeWire(dialect, { session, model, frame, frameAfter }, out)
    })
  }
})
