// Spoken calls from Chromium to the listening provider, with nftables dropping packets.
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Bytes, Effect } from "effect"
import { Pcm, Wav } from "effect-duplex/audio"
import { LocalEngines } from "effect-duplex/local"
import { chatServer } from "../support/chatServer.ts"
import { openPage } from "../support/chromium.ts"
import { folderWith } from "../support/files.ts"
import { serve } from "../support/server.ts"
import { hear, readSpeech, say, silence, spoken, wordErrors, wordsOf } from "../support/speech.ts"
import { bundle, client } from "./support/rig.ts"

/** Each is one sentence with no comma, so that a pause in it is the network's. */
const answers = [
  "We have a table by the window for this evening and another one in the garden if you would rather sit outside.",
  "The kitchen is open until ten in the evening on every day of the week and until midnight on the weekend.",
  "There is plenty of parking behind the building and the bus from the station stops right in front of our door."
]

const turnSeconds = 13

const nft = (script) => execFileSync("nft", ["-f", "-"], { input: script }).toString()

/** Applies a rule to every packet, for the scope. It gives the count of those that were dropped. */
const dropping = Effect.fnUntraced(function* (which) {
  if (process.env.LOOPBACK_ONLY !== "1") throw new Error("Run this with npm run drill:webrtc")
  const rule = which === undefined ? "" : `${which} counter drop;`
  yield* Effect.acquireRelease(
    Effect.sync(() => nft(`table inet drill { chain in { type filter hook input priority 0; counter; ${rule} }; }`)),
    () => Effect.sync(() => nft("delete table inet drill"))
  )
  return () => [...nft("list table inet drill").matchAll(/packets (\d+)/g)].map(([, count]) => Number(count))
})

/** Runs in the page. It records what the speaker is given, by the worklet or by the track. */
const recordSpeaker = () => {
  window.recorded = []
  const code = `registerProcessor("tap", class extends AudioWorkletProcessor {
    process([[input]]) { this.port.postMessage(input ?? new Float32Array(128)); return true } })`
  const context = new AudioContext({ sampleRate: 16_000, latencyHint: "playback" })
  const ready = context.audioWorklet.addModule(URL.createObjectURL(new Blob([code], { type: "text/javascript" })))
  const tap = ready.then(() => {
    const node = new AudioWorkletNode(context, "tap", { numberOfOutputs: 0 })
    node.port.onmessage = ({ data }) => window.recorded.push(...data.map((sample) => Math.round(sample * 32_767)))
    return node
  })
  const record = (stream) => void tap.then((node) => context.createMediaStreamSource(stream).connect(node))
  const [play, connect] = [Reflect.get(HTMLMediaElement.prototype, "play"), Reflect.get(AudioNode.prototype, "connect")]
  HTMLMediaElement.prototype.play = function () {
    record(this.srcObject)
    return play.call(this)
  }
  AudioNode.prototype.connect = function (target) {
    if (target === this.context.destination) {
      record(connect.call(this, this.context.createMediaStreamDestination()).stream)
    }
    return connect.call(this, target)
  }
}

/** The stretches of speech that lie more than two seconds apart, each with its longest silence. */
const speechIn = (pcm) => {
  const found = []
  for (let ms = 0; ms * 32 < pcm.length - 320; ms += 10) {
    if (Pcm.rms(pcm.subarray(ms * 32, (ms + 10) * 32)) < 0.003) continue
    if (ms - (found.at(-1)?.endMs ?? -Infinity) > 2000) found.push({ startMs: ms, endMs: ms, gapMs: 0 })
    Object.assign(found.at(-1), { gapMs: Math.max(found.at(-1).gapMs, ms - found.at(-1).endMs), endMs: ms + 10 })
  }
  return found.map(({ endMs, gapMs, startMs }) => ({
    gapMs,
    pcm: pcm.subarray((startMs - 200) * 32, (endMs + 200) * 32)
  }))
}

const holdCall = Effect.fnUntraced(function* (name, rule?) {
  const clips = ["librivox-austen-16k-s16.wav", "one-two-three-44k-s16.wav"]
  const questions = [...clips.map((clip) => spoken[clip]), "Is there any parking near the restaurant?"]
  const speech = [...(yield* Effect.forEach(clips, readSpeech)), yield* say(questions[2], "slt")]
  const turns = speech.flatMap((pcm) => [pcm, silence(turnSeconds).subarray(pcm.length)])
  const cwd = yield* folderWith({
    "mic.wav": Wav.encode({ sampleRate: 16_000, channels: 1, data: Bytes.concat([silence(2), ...turns, silence(30)]) }),
    "agent.mjs": "export default { instructions: 'Answer.' }"
  })
  const model = yield* chatServer((messages) => [
    answers[messages.filter(({ role }) => role === "assistant").length] ?? ""
  ])
  const { url } = yield* serve(["--webrtc", "--provider", "cascade", "--url", model.url, "--agent", "agent.mjs"], {
    cwd
  })
  const { page, problems } = yield* openPage(join(cwd, "mic.wav"))
  const counts = yield* dropping(rule)
  const { events, recorded, states } = yield* Effect.promise(async () => {
    await page.addInitScript(bundle(client))
    await page.goto(url)
    await page.mouse.click(1, 1)
    await page.evaluate(recordSpeaker)
    await page.evaluate("void begin({ transport: 'webrtc' })")
    await page.waitForTimeout(1000 * (3 + 3 * turnSeconds))
    await page.evaluate("call.stop()")
    await page.waitForFunction(() => call.state().status === "closed")
    return JSON.parse(await page.evaluate("JSON.stringify({ events: seen.events, states: seen.states, recorded })"))
  })
  const heard = speechIn(new Uint8Array(Int16Array.from(recorded).buffer))
  const source = (yield* Effect.forEach(answers, (text) => say(text))).flatMap((pcm) =>
    speechIn(Bytes.concat([silence(1), pcm]))
  )
  const byAgent = events.filter(({ role, type }) => type === "transcript" && role === "user").map(({ text }) => text)
  const byCaller = yield* Effect.forEach(heard, ({ pcm }) => hear(pcm))
  const errors = (said, got) => [wordErrors(said.join(" "), got.join(" ")), wordsOf(said.join(" ")).length]
  const [[up, upOf], [down, downOf]] = [errors(questions, byAgent), errors(answers, byCaller)]
  const longest = (stretches) => Math.max(...stretches.map(({ gapMs }) => gapMs))
  const [all, dropped = 0] = counts()
  const { transport } = states.find(({ status }) => status === "live")
  console.log(
    [
      `${name}: carried by ${transport}, with ${dropped} of ${all} packets dropped`,
      `  word errors: ${up} of the caller's ${upOf}, and ${down} of the agent's ${downOf}`,
      `  longest gap in the agent's audio: ${longest(heard)} ms (its speech has pauses of up to ${longest(source)} ms)`,
      `  the agent heard: ${byAgent.join(" / ")}`
    ].join("\n")
  )
  expect(states.map(({ status }) => status)).toEqual(["asking_microphone", "connecting", "live", "closed"])
  expect([heard.length, states.at(-1).reason, problems]).toEqual([3, "client_stopped", []])
  expect([up / upOf < 0.25, down / downOf < 0.25, longest(heard) <= 200]).toEqual([true, true, true])
  return { transport, lost: dropped / all }
}, Effect.scoped)

layer(LocalEngines.layer, { excludeTestServices: true, timeout: "1 minute" })("a spoken call from Chromium", (it) => {
  const drill = (name, rule, check) => it.effect(name, () => Effect.map(holdCall(name, rule), check), 120_000)

  drill("on a clean network", undefined, ({ transport }) => expect(transport).toBe("webrtc"))

  drill("with 5% of UDP packets dropped", "meta l4proto udp numgen random mod 100 lt 5", ({ lost, transport }) =>
    expect([transport, lost > 0.035]).toEqual(["webrtc", true])
  )

  drill("with UDP blocked", "meta l4proto udp", ({ lost, transport }) =>
    expect([transport, lost > 0]).toEqual(["websocket", true])
  )
})
