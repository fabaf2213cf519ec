import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { eventually } from "../support/server.ts"
import { openFirefox } from "./support/firefox.ts"
import { client, raw, site } from "./support/rig.ts"

it.live.each(["websocket", "webrtc"])("Firefox holds a call over %s", (transport) =>
  Effect.gen(function* () {
    // The page types what it has seen, once it has heard a second of the agent.
    const script = `${client}
      begin(${JSON.stringify({ transport, microphone: raw })})
      const timer = setInterval(() => {
        if (seen.soundMs < 1000) return
        clearInterval(timer)
        call.sendText(JSON.stringify([call.state().transport, seen.errors]))
        call.stop()
      }, 50)`
    const { logged, pitch, sessions, speak, url } = yield* site(script)
    yield* openFirefox(url)
    yield* eventually(() => sessions.length > 0)
    const { hertz } = yield* pitch
    yield* speak(5)
    const { reason } = yield* sessions[0].awaitEnd
    const [{ text }] = yield* logged("message.input")
    expect([JSON.parse(text), reason]).toEqual([[transport, []], "client_stopped"])
    expect(Math.abs(hertz - 1000)).toBeLessThan(60)
  })
)
