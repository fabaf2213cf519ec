/**
 * Sounds that are not words, as 16 kHz mono PCM. Each is the same on every run.
 */
const rate = 16_000

const render = (seconds, sampleAt) =>
  new Uint8Array(Int16Array.from({ length: seconds * rate }, (_, index) => sampleAt(index / rate) * 32_767).buffer)

const sine = (hertz, time) => Math.sin(2 * Math.PI * hertz * time)

/** A tone and its overtones, each weaker than the one below. */
const harmonics = (hertz, count, time) => {
  let sum = 0
  for (let multiple = 1; multiple <= count; multiple++) sum += sine(hertz * multiple, time) / multiple
  return sum
}

/** Numbers from -1 to 1. */
const randomSource = () => {
  let state = 12_345
  return () => (state = (state * 48_271) % 2_147_483_647) / 2 ** 30 - 1
}

const whiteNoise = (seconds) => {
  const random = randomSource()
  return render(seconds, () => 0.2 * random())
}

/** One random value for each octave, which changes half as often as the one above. */
const pinkNoise = (seconds) => {
  const random = randomSource()
  const octaves = Array.from({ length: 10 }, random)
  return render(seconds, (time) => {
    for (const octave of octaves.keys()) if (Math.round(time * rate) % 2 ** octave === 0) octaves[octave] = random()
    return 0.05 * octaves.reduce((sum, value) => sum + value)
  })
}

const hum = (seconds) => render(seconds, (time) => 0.1 * harmonics(60, 6, time))

/** A plucked tune over a held chord. */
const music = (seconds) => {
  const tune = [392, 330, 349, 440, 523, 494, 392, 294]
  return render(seconds, (time) => {
    const note = harmonics(tune[Math.floor(time * 4) % tune.length], 5, time) * Math.exp(-8 * (time % 0.25))
    return 0.2 * note + 0.05 * (sine(131, time) + sine(165, time) + sine(196, time))
  })
}

/** A burst of dull noise that dies away in a third of a second. */
const cough = (seconds) => {
  const random = randomSource()
  let dull = 0
  return render(seconds, (time) => {
    dull = 0.7 * dull + 0.3 * random()
    return time < 0.5 ? 0 : 0.9 * dull * Math.min(1, (time - 0.5) * 100) * Math.exp(-10 * (time - 0.5))
  })
}

export const sounds = { silence: (seconds) => render(seconds, () => 0), whiteNoise, pinkNoise, hum, music, cough }
