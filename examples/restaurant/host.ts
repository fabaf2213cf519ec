// What the restaurant says by itself, without the model: a notice, hold music, "still there?" and an apology.
import { FailureMessage, HoldSound, IdlePolicy, Plugin } from "effect-duplex"

export const notice = "This call is recorded for quality and training."

/** Notes that fade, a quarter of a second each. Your own music would come from `Wav.decode`. */
const chime = (...hertz: ReadonlyArray<number>) => {
  const samples = Int16Array.from({ length: 6000 * hertz.length }, (_, at) => {
    const [note, seconds] = [hertz[Math.floor(at / 6000)] ?? 0, (at % 6000) / 24_000]
    return 5000 * Math.exp(-16 * seconds) * Math.sin(2 * Math.PI * note * seconds)
  })
  return { data: new Uint8Array(samples.buffer), sampleRate: 24_000 }
}

const [music, lineDown] = [chime(523, 659, 784, 659), chime(784, 523, 392)]

export const hostSpeech = [
  HoldSound.make({ after: "1 second", sound: music }),
  FailureMessage.make({ clip: lineDown }),
  IdlePolicy.make({
    after: "5 seconds",
    prompt: (session) => session.say("Are you still there?"),
    goodbye: (session) => session.say("I cannot hear you. Goodbye.")
  }),
  // After a resume it is played again only if it was cut short.
  Plugin.make("notice", {
    sideEffects: false,
    attach: (session) => session.say(notice, { interruptible: false, meanwhile: "drop", once: "notice" })
  })
]
