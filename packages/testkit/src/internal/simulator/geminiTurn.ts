import { Clock, Effect, Latch, type Schema } from "effect"
import * as Base64 from "effect/encoding/Base64"
import type { Actor, Cue, Stage } from "./actor.ts"
import type { Backstage } from "./vendor.ts"

/** One turn of a simulated Gemini model. It waits for the results of the calls that block, and talks on past the others. */
export const startTurn = (
  backstage: Backstage,
  actor: Actor,
  cue: Cue,
  conversation: {
    readonly transcribes: boolean
    readonly inputTokens: () => number
    readonly blocks: (tool: string) => boolean
    /** Takes over a call that does not block. */
    readonly leftOpen: (id: string) => void
    readonly status: () => "IN_PROGRESS" | "IDLE" | undefined
    /** Before the end is sent, since a client in this process may answer that at once. */
    readonly onEnding: () => void
    readonly onDone: (wasCut: boolean) => void
  }
) => {
  const send = (frame: object) => backstage.send(frame, true)
  const openCalls = new Set<string>()
  const answered = Latch.makeUnsafe()
  let calls: Array<{ readonly id: string; readonly name: string; readonly args: Schema.Json }> = []
  let audioMs = 0

  const stage: Stage = {
    textOnly: false,
    sampleRate: 24_000,
    fault: backstage.inject,
    call(name, args) {
      const call = { id: backstage.newId("fc"), name, args }
      if (conversation.blocks(name)) return void calls.push(call)
      conversation.leftOpen(call.id)
      send({ toolCall: { functionCalls: [call] } })
    },
    say: () => ({
      words(text) {
        if (conversation.transcribes) send({ serverContent: { outputTranscription: { text } } })
      },
      audio(pcm) {
        audioMs += pcm.length / 48
        const inlineData = { mimeType: "audio/pcm;rate=24000", data: Base64.encode(pcm) }
        send({ serverContent: { modelTurn: { parts: [{ inlineData }] } } })
      },
      end() {}
    })
  }

  const complete = (wasCut: boolean, turnCompleteReason?: string) => {
    // Made up: a token for 40 ms of speech.
    const [promptTokenCount, tokenCount] = [conversation.inputTokens(), Math.ceil(audioMs / 40)]
    conversation.onEnding()
    send({
      serverContent: { turnComplete: true, turnCompleteReason, interactionStatus: conversation.status() },
      usageMetadata: {
        promptTokenCount,
        responseTokenCount: tokenCount,
        totalTokenCount: promptTokenCount + tokenCount,
        responseTokensDetails: [{ modality: "AUDIO", tokenCount }]
      }
    })
    conversation.onDone(wasCut)
  }

  const perform = Effect.gen(function* () {
    yield* Effect.yieldNow
    let [startedAt, earlierMs] = [yield* Clock.currentTimeMillis, 0]
    for (let next = cue; ; next = "tool_result") {
      if (backstage.isArmed("failed_response") || !(yield* actor.answer(next, stage))) {
        return complete(false, "RESPONSE_REJECTED")
      }
      if (calls.length === 0) break
      const functionCalls = calls
      calls = []
      for (const { id } of functionCalls) openCalls.add(id)
      answered.closeUnsafe()
      send({ toolCall: { functionCalls } })
      yield* answered.await
      startedAt = Math.max(startedAt + audioMs - earlierMs, yield* Clock.currentTimeMillis)
      earlierMs = audioMs
    }
    send({ serverContent: { generationComplete: true } })
    // The vendor holds the end of a turn back until its speech would have played.
    yield* Effect.sleep(Math.max(0, startedAt + audioMs - earlierMs - (yield* Clock.currentTimeMillis)))
    complete(false)
  })
  const fiber = backstage.fork(perform)

  return {
    /** Says whether the call was open. */
    answer(id: string): boolean {
      const wasOpen = openCalls.delete(id)
      if (wasOpen && openCalls.size === 0) answered.openUnsafe()
      return wasOpen
    },

    /** Gives the calls that it withdraws. */
    interrupt(): ReadonlyArray<string> {
      fiber.interruptUnsafe()
      if (openCalls.size > 0) send({ toolCallCancellation: { ids: [...openCalls] } })
      send({ serverContent: { interrupted: true } })
      complete(true)
      return [...openCalls]
    }
  }
}
