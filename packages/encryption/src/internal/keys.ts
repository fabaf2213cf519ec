/**
 * The keys that wrap each call's own: those of the environment, or a service of the user's.
 */
import { Cause, Config, Context, Effect, Predicate, Redacted, Result, type Schema } from "effect"
import { StoreError } from "effect-duplex/protocol"
import { decodeBase64 } from "#common/base64"
import { type HookContext, type HookResult, runHook } from "#common/hook"
import { messageOf, oneLine } from "#common/text"
import { hasCipher, Key, keyBytes } from "./cipher.ts"

/** What a data key is for. The store's own key, with which metadata is found, has no call. */
export interface KeyUse {
  readonly sessionId?: string | undefined
  readonly metadata?: Schema.JsonObject | undefined
}

/** Keeps data keys secret, as a KMS does. Each method has 10 seconds. */
export interface KeyService {
  /** Encrypts a data key, with a key that it may choose by the call. The result is stored, so it must say which that was. */
  readonly wrap: (dataKey: Uint8Array, use: KeyUse, context: HookContext) => HookResult<string>
  readonly unwrap: (wrapped: string, context: HookContext) => HookResult<Uint8Array>
  /** Whether a rotation can leave this one as it is. By default it wraps every key again. */
  readonly isCurrent?: ((wrapped: string) => boolean) | undefined
}

export const Keys = Context.Reference<KeyService | undefined>("effect-duplex/stores/Keys", {
  defaultValue: () => undefined
})

export const storeError = (_tag: StoreError["reason"]["_tag"], message: string) =>
  new StoreError({ reason: { _tag }, message })

export const missingKey = (what: string) =>
  storeError(
    "MissingKey",
    `${what} is encrypted, and no key was given: set DUPLEX_ENCRYPTION_KEY, or provide your key service`
  )

const howToMake = "32 bytes in base64, such as `openssl rand -base64 32` gives"

const keyIn = (name: string, text: string) => {
  const bytes = decodeBase64(text.trim())
  if (bytes?.length !== keyBytes) throw storeError("InvalidKey", `${name} is not a valid key: it must be ${howToMake}`)
  const key = new Key(bytes)
  return { key, id: key.digest("id").slice(0, 8) }
}

/** It wraps with the first key, and unwraps with any. A key that is malformed fails each use, and is never quoted. */
export const localKeys = (
  names: readonly [string, string],
  current: string,
  old: ReadonlyArray<string>
): KeyService => {
  const all = Result.try({
    try: () => [keyIn(names[0], current), ...old.map((text) => keyIn(names[1], text))] as const,
    catch: (error) => error
  })
  return {
    wrap(dataKey) {
      const [{ id, key }] = Result.getOrThrow(all)
      return `${id}.${key.seal(dataKey, "key")}`
    },
    unwrap(wrapped) {
      const [id, sealed] = wrapped.split(".")
      const found = Result.getOrThrow(all).find((each) => each.id === id)
      if (found === undefined) {
        throw storeError(
          "WrongKey",
          `${names[0]} is not the key that it was encrypted with. After a change of key, put the earlier one in ${names[1]}`
        )
      }
      const bytes = found.key.unseal(sealed, "key")
      if (bytes === undefined) throw storeError("Damaged", "Its encrypted key was altered")
      return bytes
    },
    isCurrent: (wrapped) => Result.isSuccess(all) && wrapped.startsWith(`${all.success[0].id}.`)
  }
}

const variables = ["DUPLEX_ENCRYPTION_KEY", "DUPLEX_ENCRYPTION_OLD_KEYS"] as const

const fromEnvironment = Effect.gen(function* () {
  const read = (name: string) =>
    Effect.orElseSucceed(Effect.map(Config.Redacted(name), Redacted.value), () => undefined)
  const old = (yield* read(variables[1]))?.split(",") ?? []
  // A secret that a deploy has failed to fill in is empty, which `Config` takes for not set.
  const current =
    (yield* read(variables[0])) ?? (globalThis.process?.env[variables[0]] === "" || old.length > 0 ? "" : undefined)
  return current === undefined ? undefined : localKeys(variables, current, old)
})

const timeout = "10 seconds"

/** A service's own error may mean an outage or a refusal, so it is given the reason that is safe for what was asked. */
const ask = <A>(
  reason: "Unavailable" | "WrongKey",
  isValid: (value: unknown) => boolean,
  hook: (context: HookContext) => HookResult<A>
) =>
  runHook(hook).pipe(
    Effect.timeoutOrElse({
      duration: timeout,
      orElse: () => Effect.fail(storeError("Unavailable", `The key service failed: it took over ${timeout}`))
    }),
    Effect.filterOrFail(isValid, () => "its result is not valid"),
    Effect.catchCause((cause) => {
      if (Cause.hasInterruptsOnly(cause)) return Effect.interrupt
      const error = Cause.squash(cause)
      return Effect.fail(
        error instanceof StoreError ? error : storeError(reason, `The key service failed: ${oneLine(messageOf(error))}`)
      )
    })
  )

const maxWrappedLength = 8192

export interface Keyring {
  /** It fails unless its result unwraps to the same bytes, as that will be the only copy of them. */
  readonly wrap: (dataKey: Uint8Array, use: KeyUse) => Effect.Effect<string, StoreError>
  readonly unwrap: (wrapped: string) => Effect.Effect<Uint8Array, StoreError>
  readonly isCurrent: (wrapped: string) => boolean
  /** Fails if a key of the environment is malformed. */
  readonly check: Effect.Effect<void, StoreError>
}

/** The key service that was provided, or else the environment's keys, if there are any. */
export const openKeyring: Effect.Effect<Keyring | undefined> = Effect.gen(function* () {
  const given = yield* Keys
  const service = given ?? (yield* fromEnvironment)
  if (service === undefined) return undefined
  const supported = hasCipher() ? Effect.void : Effect.fail(storeError("InvalidKey", "Encryption needs node:crypto"))
  const isWrapped = (value: unknown) => Predicate.isString(value) && value !== "" && value.length <= maxWrappedLength
  const isKey = (value: unknown) => value instanceof Uint8Array && value.length === keyBytes
  const unwrap: Keyring["unwrap"] = (wrapped) => ask("WrongKey", isKey, (context) => service.unwrap(wrapped, context))
  const notKept = (why: string) => storeError("Unavailable", `A key that was just wrapped cannot be unwrapped. ${why}`)
  const wrap: Keyring["wrap"] = Effect.fnUntraced(function* (dataKey, use) {
    const wrapped = yield* ask("Unavailable", isWrapped, (context) =>
      service.wrap(Uint8Array.from(dataKey), use, context)
    )
    const back = yield* Effect.mapError(unwrap(wrapped), ({ message }) => notKept(message))
    return back.every((byte, at) => byte === dataKey[at]) ? wrapped : yield* notKept("The key service gave other bytes")
  })
  return {
    wrap,
    unwrap,
    isCurrent: (wrapped) => service.isCurrent?.(wrapped) === true,
    check:
      given === undefined ? Effect.andThen(supported, Effect.asVoid(wrap(new Uint8Array(keyBytes), {}))) : supported
  }
})
