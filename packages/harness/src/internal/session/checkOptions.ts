import { Clock, Deferred, Effect, identity, Predicate, Result, Schema, Struct } from "effect"
import { SessionId } from "effect-duplex/protocol"
import { toJson } from "#common/json"
import { utf8Length } from "#common/text"
import { sealedKey } from "#history/search/marks"
import type { Options, Session } from "../../model/session.ts"
import { describe as describeTools, isTool, type Tool } from "../../Tool.ts"
import type { VoiceProvider } from "../../VoiceProvider.ts"
import { checker, invalid, overLimit, providerError } from "#protocol/checks"
import { type Bounds, resolveBounds } from "../base/limits.ts"
import { checkNames } from "../tools/toolbox.ts"

const { optional } = Schema

const AFunction = Schema.declare(Predicate.isFunction, { expected: "a function" })

const fields = {
  id: optional(SessionId),
  earlierSessionId: optional(SessionId),
  vendorCallId: optional(SessionId),
  instructions: optional(Schema.String),
  activeTools: optional(Schema.Array(Schema.String)),
  voice: optional(Schema.String.check(Schema.isBetweenLength(1, 256))),
  outputModalities: optional(Schema.Array(Schema.Literals(["audio", "text"])).check(Schema.isBetweenLength(1, 2))),
  audioRetention: optional(Schema.Literals(["full", "metadata"])),
  hideCards: optional(Schema.Boolean),
  providerSettings: optional(Schema.Array(Schema.Struct({ provider: Schema.String, settings: Schema.ObjectKeyword }))),
  g711: optional(Schema.Literals(["mulaw", "alaw"])),
  vendorEvents: optional(Schema.Boolean),
  tools: optional(Schema.Array(Schema.declare(isTool, { expected: "a tool from Tool.make" }))),
  policy: optional(AFunction),
  wrapWriter: optional(AFunction),
  limits: optional(Schema.ObjectKeyword),
  metadata: optional(Schema.Unknown)
} satisfies Record<keyof Options<never, never>, unknown>

const checkFields = checker("options", Schema.Struct(fields))
const checkMetadata = checker("metadata", Schema.UndefinedOr(Schema.JsonObject))

/** A new id for a session, which sorts by time. The rest comes from the platform, as a seeded `Random` would give two processes the same id. */
export const newId = Effect.map(Clock.currentTimeMillis, (now) => {
  const time = new Date(now)
    .toISOString()
    .replace(/[-:]|\..*/g, "")
    .replace("T", "-")
  return `${time}-${crypto.randomUUID().slice(-12)}`
})

export const checkAttaches = (provider: VoiceProvider["Service"], vendorCallId: string | undefined) =>
  vendorCallId === undefined || provider.capabilities.attaches === true
    ? Effect.void
    : Effect.fail(providerError("Unsupported", `The provider ${provider.id} cannot attach to a call at the vendor`))

/** Checks what needs no provider. */
export const checkOptions = Effect.fnUntraced(function* (
  options: Options<ReadonlyArray<Tool<unknown>>, unknown>,
  defaults: Bounds
) {
  const { id, audioRetention, hideCards, g711, providerSettings, tools = [], ...checked } = yield* checkFields(options)
  const [unknown] =
    Object.entries(options).find(([key, value]) => value !== undefined && !Object.hasOwn(fields, key)) ?? []
  if (unknown !== undefined) {
    return yield* invalid(
      `There is no option called ${unknown}${unknown in defaults ? `: it is limits.${unknown}` : ""}`
    )
  }
  const agent = Struct.pick(checked, [
    "earlierSessionId",
    "vendorCallId",
    "instructions",
    "activeTools",
    "voice",
    "outputModalities"
  ])
  const bounds = yield* resolveBounds(defaults, options.limits)
  if (utf8Length(agent.instructions ?? "") > bounds.maxTextBytes) {
    return yield* overLimit("The instructions are too large", "maxTextBytes", bounds.maxTextBytes)
  }
  const json =
    options.metadata === undefined ? Result.succeed(undefined) : toJson(options.metadata, bounds.maxTextBytes)
  if (Result.isFailure(json)) return yield* invalid(`The metadata ${json.failure.message}`)
  const metadata = yield* checkMetadata(json.success)
  if (metadata?.[sealedKey] !== undefined) {
    return yield* invalid(`The metadata cannot have the key ${sealedKey}, which marks a call as encrypted`)
  }
  const specs = yield* describeTools(tools)
  yield* checkNames(agent.activeTools, tools)
  return { id, audioRetention, hideCards, g711, providerSettings, bounds, agent: { tools: specs, ...agent, metadata } }
})

/** Checks everything about a session that can be checked before anything is opened. */
export const makePlan = Effect.fnUntraced(function* (
  options: Options<ReadonlyArray<Tool>, never>,
  provider: VoiceProvider["Service"],
  defaults: Bounds,
  resumes: boolean
) {
  const { id, ...checked } = yield* checkOptions(options, defaults)
  const { agent, bounds, providerSettings = [] } = checked
  yield* checkAttaches(provider, agent.vendorCallId)
  for (const each of [provider, ...(provider.fallbacks ?? [])]) {
    if (agent.tools.length > 0 && !each.capabilities.supportsToolCalls) {
      return yield* providerError("Unsupported", `The provider ${each.id} does not support tools`)
    }
    yield* each.checkSettings?.(providerSettings) ?? Effect.void
    yield* each.checkTools?.(agent.tools) ?? Effect.void
  }
  const { policy, tools = [], vendorEvents = false, wrapWriter = identity } = options
  const toolbox = { tools, policy, bounds, services: yield* Effect.context(), session: Deferred.makeUnsafe<Session>() }
  return { ...checked, sessionId: id ?? (yield* newId), resumes, provider, vendorEvents, wrapWriter, toolbox }
})

export type Plan = Effect.Success<ReturnType<typeof makePlan>>
