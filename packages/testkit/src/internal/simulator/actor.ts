import { Effect, type Schema } from "effect"
import { Pcm, Resampler } from "effect-duplex/audio"
import { givenResampler } from "#audio/converter"
import { oneLine } from "#common/text"
import type { Fault, Scenario } from "../../Scenario.ts"
import { tone } from "../tone.ts"

type Turn = Scenario["turns"][number]
export type Cue = NonNullable<Turn["on"]>

/** What a wire gives the actor to perform with. */
export interface Stage {
  /** Starts an utterance. */
  readonly say: () => {
    readonly words: (text: string) => void
    readonly audio: (pcm: Uint8Array) => void
    readonly end: () => void
    /** Once this is false, the rest of the utterance takes no time. */
    readonly isHeard?: () => boolean
  }
  readonly call: (name: string, args: Schema.Json) => void
  readonly fault: (fault: Fault) => void
  readonly textOnly: boolean
  /** Of the PCM that an utterance is given. */
  readonly sampleRate: number
}

/** What the simulator says once it has no turn left that fits. */
const stockLines = {
  caller: "I am a simulator. I can hear that you spoke, but I do not understand speech.",
  other: "Noted."
}

const pieceMs = 100
const msPerCharacter = 60

/** Each word with the space before it, as vendors stream them. */
export const wordsOf = (text: string): ReadonlyArray<string> => text.match(/\s*\S+\s*?(?=\s|$)/g) ?? []

/** A 24 kHz clip at a wire's rate. The resampler loads outside virtual time, so it is left alone unless it is needed. */
export const clipAt = (data: Uint8Array, sampleRate: number): Effect.Effect<Uint8Array> =>
  sampleRate === 24_000
    ? Effect.succeed(data)
    : Resampler.convert({ data, sampleRate: 24_000, channels: 1 }, sampleRate).pipe(
        Effect.map((clip) => clip.data),
        Effect.provideServiceEffect(Resampler, givenResampler)
      )

/** How history that is joined into one text marks each speaker, at the start of a line or after a bracketed heading. */
const label = /(?:^|\n|(?<=^\[[^\]]*\] ))(Caller|You|Note): /
const roles: Readonly<Record<string, string>> = { Caller: "user", You: "assistant" }

/** The simulator's model, whatever the wire: it picks turns from a scenario and performs them. */
export const makeActor = (scenario: Scenario, clips: ReadonlyMap<string, Uint8Array>, firedFaults: WeakSet<object>) => {
  let continues = false
  const unplayed = [...scenario.turns]
  const indexFor = (cue: Cue) => unplayed.findIndex((turn) => turn.on === undefined || turn.on === cue)

  /** What a request with nothing new would be about, on a connection that continues another. */
  let owed: Cue | undefined

  const skip = (fits: (step: Turn["steps"][number]) => boolean) => {
    const index = unplayed.findIndex((turn) => turn.steps.some(fits))
    if (index >= 0) unplayed.splice(index, 1)
  }

  const speak = Effect.fnUntraced(function* (stage: Stage, text: string, durationMs: number | undefined) {
    const utterance = stage.say()
    const words = wordsOf(text)
    const { sampleRate } = stage
    const clip = durationMs === undefined ? clips.get(text) : undefined
    const pcm = stage.textOnly
      ? new Uint8Array()
      : clip === undefined
        ? tone(durationMs ?? text.length * msPerCharacter, { sampleRate })
        : yield* clipAt(clip, sampleRate)
    const pieceBytes = Pcm.byteLength(pieceMs, { sampleRate, channels: 1 })
    let said = 0
    for (let at = 0; at < pcm.length && utterance.isHeard?.() !== false; at += pieceBytes) {
      const due = Math.ceil((words.length * (at + pieceBytes)) / pcm.length)
      for (const word of words.slice(said, (said = due))) utterance.words(word)
      utterance.audio(pcm.subarray(at, at + pieceBytes))
      yield* Effect.sleep(pieceMs / (scenario.speed ?? 5))
    }
    for (const word of words.slice(said)) utterance.words(word)
    utterance.end()
  })

  /** Takes in history or context. It passes over the turns that this shows to have been played. */
  const recall = (role: string, text: string) => {
    continues ||= text.includes("The call goes on from here")
    const called = /You called the tool ([\w-]+)/.exec(text)?.[1]
    const said = oneLine(text).replace(/ ?\[cut off.*/, "")
    if (role === "user") owed = "caller"
    else if (role === "assistant") {
      owed = undefined
      skip((step) => "say" in step && said !== "" && oneLine(step.say).startsWith(said))
    } else if (called !== undefined) {
      owed = text.includes("under way") ? undefined : "tool_result"
      skip((step) => "call" in step && step.call === called)
    } else if (/The tool \S+ \S+ has answered/.test(text)) owed = "tool_result"
  }

  return {
    refusesConfiguration: scenario.refuseConfiguration === true,
    recall,
    /** The same, for a text that may hold many messages. */
    recallHistory(role: string, text: string) {
      const [heading = "", ...rest] = role === "assistant" ? [text] : text.split(label)
      recall(rest.length === 0 ? role : "system", heading)
      for (let at = 0; at < rest.length; at += 2) recall(roles[rest[at] ?? ""] ?? "system", rest[at + 1] ?? "")
    },
    /** Speaks the client's own words, and uses up no turn. */
    recite: (text: string, stage: Stage) =>
      Effect.as(Effect.andThen(Effect.yieldNow, speak(stage, text, undefined)), true),

    /** The transcript for speech that has just ended. Unless the scenario has one, it claims no words. */
    transcribe: (speechMs: number) =>
      unplayed[indexFor("caller")]?.heard ??
      `[${(speechMs / 1000).toFixed(1)} s of speech, which the simulator does not understand]`,
    /** Performs the next turn, and tells whether it succeeded. A turn that is cancelled before it begins is not used up. */
    answer: Effect.fnUntraced(function* (given: Cue, stage: Stage) {
      const cue = given === "request" ? (owed ?? given) : given
      owed = undefined
      yield* Effect.sleep(scenario.latencyMs ?? 200)
      const index = indexFor(cue)
      const [turn] = index < 0 ? [] : unplayed.splice(index, 1)
      for (const step of turn?.steps ?? [{ say: cue === "caller" ? stockLines.caller : stockLines.other }]) {
        if ("say" in step) yield* speak(stage, step.say, step.durationMs)
        else if ("call" in step) stage.call(step.call, step.arguments ?? {})
        else if ("waitMs" in step) yield* Effect.sleep(step.waitMs)
        else if (step.fault === "failed_response") return false
        // The fault that ended the last connection does not end this one too.
        else if (!continues || !firedFaults.has(step)) {
          firedFaults.add(step)
          stage.fault(step.fault)
        }
      }
      return true
    })
  }
}

export type Actor = ReturnType<typeof makeActor>
