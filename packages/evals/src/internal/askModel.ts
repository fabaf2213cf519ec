import { Cause, Effect, Layer, Option, type Schema } from "effect"
import { LanguageModel } from "effect/ai"
import { excerpt, messageOf, oneLine } from "#common/text"
import { type Model, notHeld } from "./errors.ts"
import type { Spending } from "./spending.ts"

/** Some four hours of talk. */
const maxDataLength = 400_000

/** `Eval.run` has checked that there is a `LanguageModel` in context, so this cannot throw. */
const modelInContext: Model = Layer.effect(
  LanguageModel.LanguageModel,
  Effect.map(Effect.serviceOption(LanguageModel.LanguageModel), Option.getOrThrow)
)

const answerWithin = "2 minutes"

/**
 * Asks a text model for an object. What was said on the call goes as JSON in a message of its own, and never among the
 * instructions.
 */
export const askModel = <A, Encoded extends Record<string, unknown>>(
  who: "persona" | "judge",
  question: {
    readonly instructions: string
    readonly data: unknown
    readonly schema: Schema.Codec<A, Encoded>
    readonly model: Model | undefined
  },
  spending: Spending
) =>
  Effect.gen(function* () {
    const content = JSON.stringify(question.data)
    if (content.length > maxDataLength) return yield* notHeld(`the call has over ${maxDataLength} characters`)
    const refusal = spending.refusal()
    if (refusal !== undefined) return yield* notHeld(refusal)
    const prompt = [
      { role: "system", content: question.instructions },
      { role: "user", content }
    ] as const
    const response = yield* LanguageModel.generateObject({ prompt, schema: question.schema, objectName: who })
    const [inputTokens, outputTokens] = [response.usage.inputTokens.total ?? 0, response.usage.outputTokens.total ?? 0]
    const model = response.content.find((part) => part.type === "response-metadata")?.modelId
    const usage = { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens }
    if (usage.totalTokens > 0) spending.add({ type: "usage", source: "backend", model, usage })
    return response.value
  }).pipe(
    Effect.provide(question.model ?? modelInContext, { local: true }),
    Effect.timeoutOrElse({ duration: answerWithin, orElse: () => notHeld(`it did not answer in ${answerWithin}`) }),
    Effect.catchCause((cause) =>
      Cause.hasInterruptsOnly(cause)
        ? Effect.interrupt
        : notHeld(`The ${who} failed: ${excerpt(oneLine(messageOf(Cause.squash(cause))), 500)}`)
    )
  )
