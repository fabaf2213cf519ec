import { Duration, Effect, Option } from "effect"
import { invalidConfig } from "#providers/endpoint"
import type { Options } from "../Cascade.ts"
import { isBackchannel } from "./hearing/words.ts"

const within = (name: string, value: number, least: number, most: number, unit: string) =>
  value >= least && value <= most
    ? Effect.succeed(value)
    : Effect.fail(invalidConfig(`The cascade's ${name} must be from ${least} to ${most} ${unit}`))

const millis = (name: string, value: Duration.Input, least: number, most: number) => {
  const ms = Option.match(Duration.fromInput(value), { onNone: () => Number.NaN, onSome: Duration.toMillis })
  return within(name, ms, least, most, "ms")
}

/** The options, checked and with their defaults. */
export const resolveSettings = Effect.fnUntraced(function* (options: Options) {
  return {
    model: options.model,
    endOfTurnMs: yield* millis("endOfTurn", options.endOfTurn ?? 500, 100, 10_000),
    interruptAfterMs: yield* millis("interruptAfter", options.interruptAfter ?? 800, 0, 10_000),
    isBackchannel: options.isBackchannel ?? isBackchannel,
    stageTimeoutMs: yield* millis("stageTimeout", options.stageTimeout ?? 8000, 1, 600_000),
    maxHistoryBytes: yield* within("maxHistoryBytes", options.maxHistoryBytes ?? 32_768, 1024, 16_777_216, "bytes"),
    images: options.images === true
  }
})

export type Settings = Effect.Success<ReturnType<typeof resolveSettings>>
