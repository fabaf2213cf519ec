// Renders the demo call's lines to packages/cli/assets, as 16 kHz mu-law WAV. Needs espeak-ng and a build.
import { execFileSync } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { Effect, Stream } from "effect"
import { TextToSpeech } from "effect-duplex"
import { G711, Resampler, Wav } from "effect-duplex/audio"
import { Flite } from "effect-duplex/local"
import wavefile from "wavefile"

const assets = new URL("../packages/cli/assets/", import.meta.url)
const sampleRate = 16_000

const espeak = (voice) => (text) =>
  Wav.decode(execFileSync("espeak-ng", ["-v", voice, "-s", "165", "-z", "--stdout", text]))

const flite = (text) =>
  TextToSpeech.use((engine) => engine.open({ voice: "slt" })).pipe(
    Effect.flatMap((speaker) => Stream.runCollect(speaker.speak(text))),
    Effect.map(([clip]) => clip),
    Effect.scoped,
    Effect.provide(Flite.layer())
  )

// A recogniser understands Flite, and makes little of espeak-ng.
const voices = { caller: espeak("en-gb"), agent: espeak("en-us+f3"), "clear-caller": flite }

for (const [speaker, lines] of Object.entries(JSON.parse(readFileSync(new URL("lines.json", assets), "utf8")))) {
  for (const [name, text] of Object.entries(lines)) {
    const clip = await voices[speaker](text).pipe(
      Effect.flatMap((decoded) => Resampler.convert(decoded, sampleRate)),
      Effect.provide(Resampler.layer),
      Effect.runPromise
    )
    const file = new wavefile.WaveFile()
    file.fromScratch(1, sampleRate, "8m", G711.encode("mulaw", clip.data))
    writeFileSync(new URL(`${speaker}-${name}.wav`, assets), file.toBuffer())
  }
}
