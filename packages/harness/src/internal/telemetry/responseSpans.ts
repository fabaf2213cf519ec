import { type Clock, Exit, type Tracer } from "effect"
import type { Usage } from "effect-duplex/protocol"

type Tokens = Pick<Usage, "inputTokens" | "outputTokens">

interface Response {
  readonly span: Tracer.Span
  readonly startedAt: bigint
  tokens?: Tokens
}

/** Usage that comes this soon after a response began was in the frame that ended the one before. */
const sameFrameNanos = 5_000_000n

export const setTokens = (span: Tracer.Span, { inputTokens, outputTokens }: Tokens): void => {
  span.attribute("gen_ai.usage.input_tokens", inputTokens)
  span.attribute("gen_ai.usage.output_tokens", outputTokens)
}

export const sumTokens = (a: Tokens | undefined, b: Tokens): Tokens => ({
  inputTokens: (a?.inputTokens ?? 0) + b.inputTokens,
  outputTokens: (a?.outputTokens ?? 0) + b.outputTokens
})

/**
 * The spans of a model's responses. Gemini reports usage only once a response has played, so a span that has none is
 * held until that comes or the next response ends. It is then ended at the time when its own response did.
 */
export const makeResponseSpans = (clock: Clock.Clock, makeSpan: () => Tracer.Span) => {
  let active: Response | undefined
  let held: (Response & { readonly endedAt: bigint }) | undefined

  const release = () => {
    held?.span.end(held.endedAt, Exit.void)
    held = undefined
  }

  const end = () => {
    if (active === undefined) return
    release()
    held = { ...active, endedAt: clock.currentTimeNanosUnsafe() }
    active = undefined
    if (held.tokens !== undefined) release()
  }

  return {
    current: () => active?.span,
    begin: () => void (active ??= { span: makeSpan(), startedAt: clock.currentTimeNanosUnsafe() }),
    end,

    used(usage: Usage) {
      const isUnderWay = active !== undefined && clock.currentTimeNanosUnsafe() - active.startedAt > sameFrameNanos
      const response = isUnderWay ? active : (held ?? active)
      if (response === undefined) return
      setTokens(response.span, (response.tokens = sumTokens(response.tokens, usage)))
      release()
    },

    /** For when no more usage can come. */
    endAll() {
      end()
      release()
    }
  }
}
