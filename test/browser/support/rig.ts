import { join } from "node:path"
import { Bytes, Context, Effect, Layer, Stream } from "effect"
import { Session } from "effect-duplex"
import { Wav } from "effect-duplex/audio"
import { BridgeRoutes } from "effect-duplex/node"
import { FakeProvider } from "effect-duplex/testkit"
import { HttpRouter, HttpServerResponse } from "effect/http"
import { buildSync } from "esbuild"
import { openPage } from "../../support/chromium.ts"
import { folderWith, root } from "../../support/files.ts"
import { listen } from "../../support/ownServer.ts"
import { eventually } from "../../support/server.ts"

/** A script for a page, bundled from the built package as an app's would be. */
export const bundle = (contents) =>
  buildSync({
    stdin: { contents, resolveDir: root, loader: "tsx" },
    bundle: true,
    ignoreAnnotations: true,
    write: false,
    jsx: "automatic"
  }).outputFiles[0].text

export const client = 'import "./test/browser/support/page.mjs"'

const tone = (hertz, seconds, sampleRate = 24_000) =>
  new Uint8Array(
    Int16Array.from(
      { length: seconds * sampleRate },
      (_, at) => 8000 * Math.sin((2 * Math.PI * hertz * at) / sampleRate)
    ).buffer
  )

/** A bridge with the fake model, and a page that runs `script`. */
export const site = Effect.fnUntraced(function* (script, options?) {
  const sessions = []
  const start = () => Effect.tap(Session.start(), (session) => Effect.sync(() => sessions.push(session)))
  const routes = Layer.mergeAll(
    BridgeRoutes.voice({ authorize: () => Effect.succeed(true), start, webRtc: true, ...options }),
    HttpRouter.add("GET", "/", HttpServerResponse.html('<div id="app"></div><script src="/page.js"></script>')),
    HttpRouter.add("GET", "/page.js", HttpServerResponse.text(bundle(script), { contentType: "text/javascript" }))
  )
  const server = yield* listen(routes, undefined, FakeProvider.layer())
  const fake = Context.get(server.services, FakeProvider)
  const logged = (type) =>
    Effect.suspend(() =>
      Stream.runCollect(Stream.filter(server.harness.store.read(sessions[0].id), (event) => event.type === type))
    )
  return {
    ...server,
    url: `http://${server.host}/`,
    sessions,
    logged,
    interrupt: Effect.flatMap(fake.latest, (model) => model.emit({ type: "audio.interrupted", streamId: "answer" })),
    emit: (event) => Effect.flatMap(fake.latest, (model) => model.emit(event)),
    speak: (seconds) => Effect.flatMap(fake.latest, (model) => model.speak("answer", seconds * 1000)),
    /** The pitch of the caller's latest half second in the log, once there is sound, and the log's sample rate. */
    pitch: Effect.gen(function* () {
      const inputs = yield* eventually(Effect.map(logged("audio.input"), (events) => events.length > 60 && events))
      const bytes = Bytes.concat(inputs.map(({ chunk }) => Buffer.from(chunk.data, "base64"))).slice(-24_000)
      const samples = new Int16Array(new Uint8Array(bytes).buffer)
      const rises = samples.filter((sample, at) => sample > 0 && samples[at - 1] <= 0).length
      return { hertz: 2 * rises, sampleRate: inputs[0].chunk.sampleRate }
    })
  }
})

/** A microphone that gives the page its sound as it is. */
export const raw = { echoCancellation: false, noiseSuppression: false, autoGainControl: false }

/** Chromium at `url`, with a microphone that hums at 1,000 Hz. */
export const visit = Effect.fnUntraced(function* (url, initScript?) {
  const folder = yield* folderWith({ "mic.wav": Wav.encode({ sampleRate: 24_000, channels: 1, data: tone(1000, 30) }) })
  const { page, problems } = yield* openPage(join(folder, "mic.wav"))
  yield* Effect.promise(async () => {
    if (initScript) await page.addInitScript(initScript)
    await page.goto(url)
    await page.mouse.click(1, 1)
  })
  const run = (code, argument?) => Effect.promise(() => page.evaluate(code, argument))
  const until = (code, argument?) => Effect.promise(() => page.waitForFunction(code, argument, { polling: 20 }))
  const status = (wanted) =>
    Effect.andThen(
      until((is) => call.state().status === is, wanted),
      run("call.state()")
    )
  const begin = (options) =>
    Effect.andThen(
      run((given) => void window.begin(given), options),
      status("live")
    )
  return { page, problems, run, until, status, begin }
})
