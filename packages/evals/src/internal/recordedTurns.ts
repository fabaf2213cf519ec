/**
 * A recorded caller, cut into turns. The cuts come from the sound, since not every model tells when the caller spoke.
 */
import { Bytes, Effect, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import type { SessionEvent } from "effect-duplex/protocol"
import type { Recording } from "effect-duplex/replay"
import { Converter, givenResampler } from "#audio/converter"
import { isAudible } from "#history/audible"
import { isKeysMessage } from "#phone/keysMessage"
import { isHostStream } from "#protocol/hostStreams"
import { inFrames, soundOf } from "#replay/frames"
import { eventsOf, makeSurvey, recordingError } from "#replay/survey"

export interface RecordedTurn {
  readonly type: "speech" | "text" | "keys"
  readonly atMs: number
  endMs: number
  /** Of speech, the transcript. It is empty if there is none. */
  text: string
  readonly pcm: Array<Uint8Array>
  /** Set if it cut the agent off: how much of the agent's speech came first. */
  interruptAfterMs?: number
}

const recordedRate = 24_000

/** A pause this long ends a turn. A shorter one does if the agent has answered in it. */
const pauseMs = { long: 2500, answered: 700 }

/** Quiet sound that is kept on both sides of speech. */
const marginMs = 300

/** Of the caller's speech, which is held in memory. It is about an hour and a half. */
const maxSpeechBytes = 256 * 1024 * 1024

export const readTurns = Effect.fnUntraced(function* <E>(recording: Recording<E>, keepsSound: boolean) {
  const converter = yield* Converter.make(yield* givenResampler, recordedRate)
  const facts = makeSurvey({ needs: keepsSound ? ["audio.input"] : [] })
  const turns: Array<RecordedTurn> = []
  /** Quiet sound since the last that was audible. */
  let quiet: Array<{ readonly atMs: number; readonly pcm: Uint8Array }> = []
  let answeredAtMs = -1
  let isGreeted = false
  let bytes = 0

  const begin = (type: RecordedTurn["type"], atMs: number, text = "") => {
    const turn: RecordedTurn = { type, atMs, endMs: atMs, text, pcm: [] }
    turns.push(turn)
    return turn
  }

  /** The last turn, if what happens now belongs to it. */
  const open = (type: RecordedTurn["type"], atMs: number) => {
    const last = turns.at(-1)
    if (last?.type !== type) return undefined
    return atMs - last.endMs < (answeredAtMs > last.endMs ? pauseMs.answered : pauseMs.long) ? last : undefined
  }

  const hear = ({ chunk, sessionTimeMs: atMs }: SessionEvent<"audio.input">) => {
    const data = keepsSound ? soundOf(chunk) : undefined
    const pcm = data && new Uint8Array(converter.push({ ...chunk, data }))
    const last = turns.at(-1)
    if (!isAudible(chunk)) {
      if (pcm === undefined) return
      if (last?.type === "speech" && atMs - last.endMs <= marginMs) last.pcm.push(pcm)
      else quiet = [...quiet.filter((each) => atMs - each.atMs < pauseMs.long), { atMs, pcm }]
      return
    }
    const goesOn = open("speech", atMs)
    const turn = goesOn ?? begin("speech", atMs)
    const before = quiet.filter((each) => goesOn !== undefined || atMs - each.atMs <= marginMs)
    turn.endMs = Math.max(atMs, turn.endMs + (goesOn ? 0 : Pcm.durationMs(chunk.byteLength, chunk)))
    quiet = []
    if (pcm === undefined) return
    for (const piece of [...before.map((each) => each.pcm), pcm]) {
      turn.pcm.push(piece)
      bytes += piece.length
    }
  }

  const add = (event: SessionEvent) => {
    const atMs = event.sessionTimeMs
    if (event.type === "audio.input" && event.syntheticSilence !== true) hear(event)
    else if (event.type === "message.input" && !isKeysMessage(event.text)) begin("text", atMs, event.text)
    else if (event.type === "key.pressed" && /^[\d*#A-D]$/.test(event.key)) {
      Object.assign(open("keys", atMs) ?? begin("keys", atMs), { endMs: atMs }).text += event.key
    } else if (event.type === "audio.output" && isAudible(event.chunk) && !isHostStream(event.chunk.streamId)) {
      answeredAtMs = atMs
      isGreeted ||= turns.length === 0
    }
  }

  const surveyed = Stream.map(eventsOf(recording), (event) => (facts.add(event), event))
  yield* Stream.runForEachArray(inFrames(surveyed), (events) => {
    events.forEach(add)
    return bytes > maxSpeechBytes ? recordingError("TooLong", "The caller speaks for over 90 minutes") : Effect.void
  })
  const survey = yield* facts.snapshot
  const speechAt = (atMs: number) => turns.findLast((turn) => turn.type === "speech" && turn.atMs <= atMs + marginMs)
  for (const message of survey.report.messages) {
    if (message.role !== "user" || message.parts !== undefined) continue
    // The vendor may have had the audio, so that there are words and no sound.
    const turn = speechAt(message.atMs)
    if (turn === undefined || message.atMs - turn.endMs > 30_000) begin("text", message.atMs, message.text)
    else turn.text = `${turn.text} ${message.text}`.trim()
  }
  turns.sort((a, b) => a.atMs - b.atMs)
  for (const { atMs, heardMs } of survey.report.interruptions) {
    const turn = turns.findLast((each) => each.atMs <= atMs)
    if (turn !== undefined && heardMs > 0 && atMs - turn.atMs < pauseMs.long) {
      turn.interruptAfterMs ??= Math.max(0, heardMs - (atMs - turn.atMs))
    }
  }
  return { turns, isGreeted, survey }
}, Effect.scoped)

export const clipOf = ({ pcm }: RecordedTurn): Pcm.Clip => ({
  sampleRate: recordedRate,
  channels: 1,
  data: Bytes.concat(pcm)
})
