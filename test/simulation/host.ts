// The host's part in a random call, and what has to hold of it.
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { FailureMessage, Guardrail, HoldSound, IdlePolicy } from "effect-duplex"
import { clip, sourceOf, voice } from "../support/hostSpeech.ts"

const [short, long] = [clip(600), clip(2500)]
const notice = { text: "This call is recorded.", interruptible: false }
const isForbidden = (text) => /Line \d*7\./.test(text)

/** What a server attaches to each session that it starts or resumes, and what it may do at any moment. */
export const makeHost = (roll) => {
  const [holdsSpeech, minds, meanwhile] = [roll.chance(0.3), roll.chance(0.5), roll.pick(["answer", "drop"])]
  const check = ({ text }) =>
    Effect.delay(Effect.succeed(isForbidden(text) ? Guardrail.steer("Not that.") : Guardrail.pass), 200)
  const host = {
    isScreened: false,
    /** The records after which the host stopped the agent, and so gave up whatever it was answering. */
    cutIns: [],
    attach: Effect.fnUntraced(function* (session) {
      yield* HoldSound.attach(session, { filler: short, sound: short })
      yield* FailureMessage.attach(session, { clip: short, text: "Sorry." })
      const [prompt, goodbye] = [session.play(short), session.play(short)]
      if (minds) yield* IdlePolicy.attach(session, { after: 7000, prompts: 1, prompt, goodbye })
      if (holdsSpeech) host.isScreened = yield* Effect.isSuccess(Guardrail.hold(session, { name: "sevens", check }))
      const opening = session.play(long, { ...notice, once: "opening", meanwhile })
      yield* Effect.forkScoped(Effect.ignore(opening), { startImmediately: true })
    }),
    steps: {
      play: (session) => session.play(long),
      say: (session) => Effect.provide(session.say("Your reference is A12."), voice()),
      cutIn: (session) =>
        Effect.flatMap(
          session.stats,
          ({ recorded }) => (host.cutIns.push(recorded), session.play(short, { cutIn: true }))
        ),
      notice: (session) => session.play(long, { ...notice, meanwhile }),
      protectedTurn: (session) => session.requestTurn({ interruptible: false, meanwhile })
    }
  }
  return host
}

const isHandover = ({ type }) => /^session.(suspended|resumed|ended)/.test(type)

export const checkHost = ({ host, log }) => {
  let line
  let openings = 0
  for (const [index, event] of log.entries()) {
    const at = `at ${event.sessionTimeMs} ms`
    if (event.type === "host.speech_started") {
      expect(line, `the host has one line at a time ${at}`).toBeUndefined()
      if (event.once !== undefined) expect(openings, `a notice that was heard is not repeated ${at}`).toBe(0)
      line = event
    } else if (event.type === "host.speech_ended") {
      expect(event.streamId, `the line that ends is the one that began ${at}`).toBe(line?.streamId)
      // Closing the provider comes in between, and may take all of `closeTimeout`.
      const isCutByEnd = log
        .slice(line.sequence)
        .some((each) => isHandover(each) && each.sessionTimeMs <= event.sessionTimeMs + 6000)
      if (line.text === notice.text && !isCutByEnd) expect(event.whole, `a notice is heard whole ${at}`).toBe(true)
      if (line.once !== undefined && event.whole) openings++
      line = undefined
    } else if (event.type === "audio.output" && event.chunk.audible) {
      const { streamId } = event.chunk
      const owner = sourceOf(streamId) === "agent" ? undefined : streamId
      expect(line?.streamId, `one voice at a time ${at}`).toBe(owner)
    } else if (event.type === "transcript" && event.role === "assistant" && host.isScreened) {
      expect(isForbidden(event.text), `nothing forbidden is said ${at}`).toBe(false)
    } else if (event.type === "session.ended" && event.reason === "answer_failed") {
      const before = log.slice(0, index).findLast(({ type }) => type === "host.speech_started")
      expect(before.text, "the failure message comes before the end").toBe("Sorry.")
    }
  }
  expect(line, "every line of the host's ends").toBeUndefined()
}
