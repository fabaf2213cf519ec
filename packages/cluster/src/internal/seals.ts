/**
 * What a fleet keeps of a call outside its log is encrypted with the call's key, if that has one.
 */
import { Effect, Option, Predicate, type Schema } from "effect"
import { EventStore, Harness, type StoreEncryption } from "effect-duplex"

const same = (_: string, text: string) => Effect.succeed(text)

export const sealsOf = (store: EventStore["Service"] | undefined): Pick<StoreEncryption, "seal" | "unseal"> =>
  store?.encryption ?? { seal: same, unseal: same }

const key = "~sealed"

/** The same for JSON, by the store that is in context, if any. */
export const jsonSeals = Effect.gen(function* () {
  const [harness, store] = [yield* Effect.serviceOption(Harness), yield* Effect.serviceOption(EventStore)]
  const { seal, unseal } = sealsOf(Option.getOrUndefined(harness)?.store ?? Option.getOrUndefined(store))
  return {
    seal,
    unseal,
    sealJson: (sessionId: string, value: Schema.Json) => {
      const text = JSON.stringify(value)
      return Effect.map(seal(sessionId, text), (sealed): Schema.Json => (sealed === text ? value : { [key]: sealed }))
    },
    unsealJson: (sessionId: string, value: Schema.Json) =>
      Predicate.hasProperty(value, key) && Predicate.isString(value[key])
        ? Effect.map(unseal(sessionId, value[key]), (text): Schema.Json => JSON.parse(text))
        : Effect.succeed(value)
  }
})
