import { G711 } from "effect-duplex/audio"

const [rows, columns, keys] = [[697, 770, 852, 941], [1209, 1336, 1477, 1633], "123A456B789C*0#D"]

export const allKeys = keys

/** 8 kHz samples as a phone line delivers them. */
export const overTheLine = (samples) => G711.decode("mulaw", G711.encode("mulaw", new Uint8Array(samples.buffer)))

/** Each key's tone for 50 ms, with a pause before it that puts each at another place in a frame. */
export const keyTones = (pressed, { detune = 1, level = 7000, pause = 811, twist = 1 } = {}) => {
  const wave = (hz, index) => level * Math.sin((2 * Math.PI * hz * detune * index) / 8000)
  const samples = Array.from(pressed, (key) => {
    const [low, high] = [rows[keys.indexOf(key) >> 2], columns[keys.indexOf(key) % 4]]
    return [...Array(pause).fill(0), ...Array.from({ length: 400 }, (_, at) => wave(low, at) + twist * wave(high, at))]
  })
  return { data: overTheLine(Int16Array.from(samples.flat())), sampleRate: 8000, channels: 1 }
}

/** How many samples of some PCM are not silent. */
export const soundsIn = (pieces) => new Int16Array(new Uint8Array(Buffer.concat(pieces)).buffer).filter(Boolean).length
