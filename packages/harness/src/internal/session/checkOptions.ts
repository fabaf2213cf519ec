import { Clock, Deferred, Effect, Result, Schema } from "effect"
import { ProviderError, SessionId } from "effect-duplex/protocol"
import { toJson } from "#common/json"
import { utf8Length } from "#common/text"
import type { Options, Session } from "../../Session.ts"
import type { Tool } from "../../Tool.ts"
import type { VoiceProvider } from "../../VoiceProvider.ts"
import { checker, invalid, overLimit, providerError } from "../base/errors.ts"
import { type Bounds, resolveBounds } from "../base/limits.ts"
import { checkNames, describeTools } from "../tools/toolSpecs.ts"

const { optional } = Schema

const checkOptions = checker(
  "session options",
  Schema.Struct({
    id: optional(SessionId),
    earlierSessionId: optional(SessionId),
    vendorCallId: optional(SessionId),
    instructions: optional(Schema.String),
    activeTools: optional(Schema.Array(Schema.String)),
    voice: optional(Schema.String.check(Schema.isBetweenLength(1, 256))),
    outputModalities: optional(Schema.Array(Schema.Literals(["audio", "text"])).check(Schema.isBetweenLength(1, 2))),
    audioRetention: optional(Schema.Literals(["full", "metadata"]))
  })
)
const checkSettings = checker(
  "providerSettings",
  Schema.UndefinedOr(Schema.Array(Schema.Struct({ provider: Schema.String, settings: Schema.ObjectKeyword })))
)
const checkMetadata = checker("metadata", Schema.UndefinedOr(Schema.JsonObject))

/** Sorts by time. The rest comes from the platform, as a seeded `Random` would give two processes the same id. */
export const newId = Effect.map(Clock.currentTimeMillis, (now) => {
  const time = new Date(now)
    .toISOString()
    .replace(/[-:]|\..*/g, "")
    .replace("T", "-")
  return `${time}-${crypto.randomUUID().slice(-12)}`
})

export const checkAttaches = (provider: VoiceProvider["Service"], vendorCallId: string | undefined) =>
  vendorCallId === undefined || provider.attaches === true
    ? Effect.void
    : Effect.fail(providerError("Unsupported", `The provider ${provider.id} cannot attach to a call at the vendor`))

/** Checks everything about a session that can be checked before anything is opened. */
export const makePlan = Effect.fnUntraced(function* (
  options: Options<ReadonlyArray<Tool>, never>,
  provider: VoiceProvider["Service"],
  defaults: Bounds,
  resumes: boolean
) {
  const { id, audioRetention, ...agent } = yield* checkOptions(options)
  const bounds = yield* resolveBounds(defaults, {
    ...options.limits,
    ...(options.maxDuration !== undefined && { maxDuration: options.maxDuration }),
    ...(options.reconnect === false && { maxReconnectAttempts: 0 })
  })
  if (utf8Length(agent.instructions ?? "") > bounds.maxTextBytes) {
    return yield* overLimit("The instructions are too large", "maxTextBytes", bounds.maxTextBytes)
  }
  const json =
    options.metadata === undefined ? Result.succeed(undefined) : toJson(options.metadata, bounds.maxTextBytes)
  if (Result.isFailure(json)) return yield* invalid(`The metadata ${json.failure.message}`)
  const metadata = yield* checkMetadata(json.success)
  const tools = options.tools ?? []
  yield* checkNames(agent.activeTools, tools)
  yield* checkAttaches(provider, agent.vendorCallId)
  const providers = [provider, ...(provider.fallbacks ?? [])]
  const unable = providers.find((each) => !each.capabilities.supportsToolCalls)
  if (tools.length > 0 && unable !== undefined) {
    const message = `The provider ${unable.id} does not support tools`
    return yield* new ProviderError({ reason: { _tag: "Unsupported" }, message })
  }
  const providerSettings = yield* checkSettings(options.providerSettings)
  const specs = yield* describeTools(tools)
  for (const each of providers) {
    yield* each.checkSettings?.(providerSettings ?? []) ?? Effect.void
    yield* each.checkTools?.(specs) ?? Effect.void
  }
  return {
    providerSettings,
    vendorEvents: options.vendorEvents === true,
    sessionId: id ?? (yield* newId),
    resumes,
    provider,
    bounds,
    audioRetention,
    agent: { tools: specs, ...agent, metadata },
    toolbox: {
      tools,
      policy: options.policy,
      services: yield* Effect.context(),
      session: Deferred.makeUnsafe<Session>(),
      bounds
    }
  }
})

export type Plan = Effect.Success<ReturnType<typeof makePlan>>
