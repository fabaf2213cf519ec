/**
 * A session is one conversation with a voice model, and the log of everything that happens in it.
 */
import { Effect, type Scope } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import { Harness } from "./Harness.ts"
import { defaultBounds } from "./internal/base/limits.ts"
import { checkOptions } from "./internal/session/checkOptions.ts"
import type { Options, Session, StartError } from "./model/session.ts"
import type * as Tool from "./Tool.ts"
import type { VoiceProvider } from "./VoiceProvider.ts"

export type * from "./model/session.ts"
export { MessageId } from "./internal/base/messageId.ts"
export { newId } from "./internal/session/checkOptions.ts"

type AnyTools = ReadonlyArray<Tool.Tool<unknown>>

/** A name that is written out must be that of one of the tools. Any other string is checked when the session starts. */
interface ActiveAmong<Tools extends AnyTools, Name> {
  readonly activeTools?:
    | ReadonlyArray<
        string extends Name ? Name : Name extends Tools[number]["name"] ? Name : NoInfer<Tools[number]["name"]>
      >
    | undefined
}

type Started<Tools extends AnyTools, R> = Effect.Effect<
  Session,
  StartError,
  Harness | VoiceProvider | Scope.Scope | Tool.Services<Tools[number]> | R
>

// The signatures demand the services of the tools and the policy, so they are in the context that the harness keeps.
const begin = (options: Options<AnyTools, unknown>, resumes: boolean) =>
  Harness.use((harness) => harness["~start"](options as Options<ReadonlyArray<Tool.Tool>, never>, resumes))

/**
 * Starts a session, which lives until it is closed or its scope is. It returns once the log exists and the provider is
 * connected; `session.ready` tells when the vendor has accepted the configuration.
 */
export const start = <const Tools extends AnyTools = [], R = never, Active extends string = string>(
  options: Options<Tools, R> & ActiveAmong<Tools, Active> = {}
): Started<Tools, R> => begin(options, false)

/**
 * Continues a session that has not ended, and fences its last writer off. The instructions, the active tools, the voice
 * and the modalities are the recorded ones unless others are given. Tools and the policy are code, so they must be given
 * again. If it is interrupted, the session is left for another try.
 */
export const resume = <const Tools extends AnyTools = [], R = never, Active extends string = string>(
  id: string,
  options: Omit<Options<Tools, R>, "id"> & ActiveAmong<Tools, Active> = {}
): Started<Tools, R> => begin({ ...options, id }, true)

/** Checks what `start` would, as far as that needs no provider: the keys, the limits, and the tools with their schemas. */
export const check = (options: Options<AnyTools, unknown>): Effect.Effect<void, SessionError> =>
  Effect.asVoid(checkOptions(options, defaultBounds))
