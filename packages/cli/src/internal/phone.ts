import { Effect, Layer } from "effect"
import { AsteriskCarrier, Phone, type PhoneCall, TelnyxCarrier, TwilioCarrier } from "effect-duplex/phone"
import { FetchHttpClient } from "effect/http"
import type { Agent } from "./agent.ts"
import type { Store } from "./store.ts"
import { CommandError } from "./terminal.ts"
import type { Given } from "./usage.ts"

type Flags = Pick<Given<"dial">, "carrier" | "publicUrl" | "voice">

export const phonePath = "/phone"

/** Its keys and addresses come from the environment. */
const carrierLayer = Effect.fnUntraced(function* ({ carrier, publicUrl }: Flags) {
  if (carrier === "asterisk") return AsteriskCarrier.layerConfig()
  if (carrier === "telnyx") return TelnyxCarrier.layerConfig()
  if (publicUrl === undefined) return yield* new CommandError({ message: "--carrier twilio needs --public-url" })
  return TwilioCarrier.layerConfig({ publicUrl: publicUrl.replace(/\/$/, "") + phonePath })
}, Layer.unwrap)

/** Only a SQL store lets one process take a live call from another. */
export const handoverLimits = (store: Store) => (store.sql === undefined ? { handoverTimeout: 0 } : {})

/** The agent, on the carrier that the flags name. */
export const phoneLayer = (given: Flags, { answer, phone }: Agent, store: Store) => {
  const hooks = new WeakMap<PhoneCall, Effect.Success<ReturnType<typeof answer>>["attach"]>()
  return Phone.layer({
    ...phone,
    agent: (call) =>
      Effect.map(
        answer({ via: "phone", from: call.from, to: call.to, parameters: call.parameters }),
        ({ attach, options }) => {
          hooks.set(call, attach)
          return { voice: given.voice, ...options }
        }
      ),
    onSession: (session, call) => hooks.get(call)?.(session) ?? Effect.void,
    limits: { ...handoverLimits(store), ...phone?.limits }
  }).pipe(Layer.provide(carrierLayer(given)), Layer.provide(FetchHttpClient.layer))
}
