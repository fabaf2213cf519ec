// Runs in the browser. It starts calls, and keeps all that they tell the page in `window.seen`.
import { VoiceClient } from "effect-duplex/browser"

const seen = { states: [], events: [], errors: [], unsent: [], tracks: [], soundMs: 0 }

const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices)
navigator.mediaDevices.getUserMedia = async (constraints) => {
  const stream = await getUserMedia(constraints)
  seen.tracks.push(...stream.getTracks())
  return stream
}

const begin = (options) => {
  const call = VoiceClient.start({
    url: "/voice",
    resumable: true,
    onState: (state) => seen.states.push(state),
    onEvent: (event) => seen.events.push(event),
    onError: (message) => seen.errors.push(message),
    onUnsent: (text, why) => seen.unsent.push([text.slice(0, 20), why]),
    ...options
  })
  let last = performance.now()
  setInterval(() => {
    if (call.levels().output > 0.01) seen.soundMs += performance.now() - last
    last = performance.now()
  }, 10)
  return (window.call = call)
}

Object.assign(window, { VoiceClient, seen, begin })
