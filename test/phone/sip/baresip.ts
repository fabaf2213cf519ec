import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { connect } from "node:net"
import { dirname, join } from "node:path"
import { Bytes, Effect } from "effect"
import { Pcm, Resampler, Wav } from "effect-duplex/audio"
import { folderWith } from "../../support/files.ts"
import { eventually } from "../../support/server.ts"
import { hear, say } from "../../support/speech.ts"
import { program } from "./asterisk.ts"

/** What tells baresip that a key has been let go. */
const release = "\x04"

const format = { sampleRate: 8000, channels: 1 }
const convert = (clip, rate) => Effect.provide(Resampler.convert(clip, rate), Resampler.layer)

/** The phone hangs up at the end of its file. */
const wavOf = (pcm) => Wav.encode({ ...format, data: Bytes.concat([pcm, new Uint8Array(120 * 16_000)]) })

const speechOf = Effect.fnUntraced(function* (text) {
  return (yield* convert({ sampleRate: 16_000, channels: 1, data: yield* say(text, "slt") }, 8000)).data
})

const wordsIn = Effect.fnUntraced(function* (data) {
  return (yield* hear((yield* convert({ ...format, data }, 16_000)).data)).toLowerCase()
})

/** A real SIP phone. `greeting` is what it says as each call begins. */
export const phone = Effect.fnUntraced(function* (user, port, { answers = true, greeting } = {}) {
  const modulePath = dirname(/\S+\/g711\.so/.exec(execFileSync("dpkg", ["-L", "baresip-core"]).toString())[0])
  const sounds = yield* folderWith({ "first.wav": wavOf(greeting ? yield* speechOf(greeting) : new Uint8Array()) })
  const folder = yield* folderWith({
    accounts: `<sip:${user}@127.0.0.1>;regint=0;answermode=${answers ? "auto" : "manual"}\n`,
    config: [
      `sip_listen 127.0.0.1:${port}`,
      "net_interface 127.0.0.1",
      `module_path ${modulePath}`,
      ...["cons", "g711", "aufile", "aubridge", "sndfile"].map((name) => `module ${name}.so`),
      ...["account", "menu"].map((name) => `module_app ${name}.so`),
      `cons_listen 127.0.0.1:${port + 1000}`,
      `audio_source aufile,${sounds}/first.wav`,
      "audio_player aubridge,nowhere",
      "audio_alert aubridge,nowhere",
      `snd_path ${sounds}`,
      ""
    ].join("\n")
  })
  const { output } = yield* program("stdbuf", ["-o0", "baresip", "-f", folder], /baresip is ready/)
  const keyboard = yield* Effect.acquireRelease(
    Effect.sync(() =>
      connect(port + 1000, "127.0.0.1")
        .setNoDelay()
        .on("error", () => {})
        .resume()
    ),
    (socket) => Effect.sync(() => socket.destroy())
  )
  const type = (text) => Effect.sync(() => keyboard.write(text))

  /** What has come down the line, with no pauses: nothing is sent while the agent is silent. */
  const recording = () => readdirSync(sounds).findLast((name) => name.endsWith("dec.wav"))
  const receivedBytes = () => (recording() ? Math.max(0, statSync(join(sounds, recording())).size - 44) : 0)
  const received = (from = 0) => readFileSync(join(sounds, recording())).subarray(44 + from)
  let said = 0

  return {
    output,
    receivedBytes,
    received,
    wordsIn,
    until: (pattern) => eventually(() => pattern.test(output())),
    dial: (number) => type(`/dial sip:${number}@127.0.0.1:5060\n`),
    hangUp: type("/hangup\n"),
    press: (keys) =>
      Effect.forEach(keys, (key) => Effect.all([type(key), Effect.sleep(120), type(release), Effect.sleep(180)])),

    /** Gives what starts to say it. */
    prepare: Effect.fnUntraced(function* (text) {
      const path = join(sounds, `${++said}.wav`)
      writeFileSync(path, wavOf(yield* speechOf(text)))
      return type(`/ausrc aufile,${path}\n`)
    }),

    /** Waits for sound after `from`, and for a pause, and gives the words that were heard. */
    listen: Effect.fnUntraced(function* (from) {
      yield* eventually(() => receivedBytes() > from && Pcm.isAudible(received(from)))
      for (let before = -1; before !== receivedBytes(); yield* Effect.sleep(900)) before = receivedBytes()
      return yield* wordsIn(received(from))
    })
  }
})
