import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { eventually } from "../support/server.ts"
import { site, visit } from "./support/rig.ts"

const app = (imports, element) => `
  import "./test/browser/support/page.mjs"
  import { StrictMode } from "react"
  import { createRoot } from "react-dom/client"
  ${imports}
  window.root = createRoot(document.getElementById("app"))
  window.root.render(<StrictMode>${element}</StrictMode>)`

it.live("the React example shows a call's state, transcript and levels, and calls again", () =>
  Effect.gen(function* () {
    const { emit, sessions, speak, url } = yield* site(
      app('import { Call } from "./examples/react/Call.tsx"', "<Call />")
    )
    const { page, problems, until } = yield* visit(url)
    const press = (name) => Effect.promise(() => page.getByRole("button", { name, exact: true }).click())
    const shows = (text) => Effect.promise(() => page.getByText(text, { exact: true }).waitFor())
    const type = (text) =>
      Effect.promise(() =>
        page
          .getByLabel("Message")
          .fill(text)
          .then(() => page.keyboard.press("Enter"))
      )
    yield* Effect.all([shows("idle"), press("Call"), shows("live"), type("Hello"), shows("user: Hello")])
    yield* Effect.all([speak(2), until(() => document.querySelector("meter[aria-label=Agent]").value > 0.05)])
    yield* Effect.all([
      emit({ type: "transcript", role: "assistant", text: "<b>Hi</b>" }),
      shows("assistant: <b>Hi</b>")
    ])
    yield* Effect.all([type("  "), shows("A message cannot be blank"), press("Hang up"), shows("closed")])
    expect(yield* Effect.promise(() => page.getByLabel("Message").inputValue())).toBe("  ")

    yield* Effect.all([press("Mute"), press("Call"), shows("live")])
    const after = yield* Effect.promise(() =>
      page.evaluate("[document.querySelectorAll('li').length, seen.tracks[1].enabled]")
    )
    expect([sessions.length, after, problems]).toEqual([2, [0, false], []])
  })
)

it.live("under Strict Mode a call that an effect starts is one call, and unmounting ends it", () =>
  Effect.gen(function* () {
    const component = `
      import { useEffect } from "react"
      import { useVoiceCall } from "effect-duplex/react"
      window.effects = 0
      const Auto = () => {
        const { start, state } = useVoiceCall({ url: "/voice", onState: ({ status }) => seen.states.push(status) })
        window.startLate = start
        useEffect(() => void (window.effects++, start()), [start])
        return state.status
      }`
    const { sessions, url } = yield* site(app(component, "<Auto />"))
    const { problems, run, until } = yield* visit(url)
    yield* Effect.andThen(
      until("document.body.innerText.trim() === 'live'"),
      eventually(() => sessions.length > 0)
    )
    expect(yield* run("seen.states")).toEqual(["asking_microphone", "connecting", "live"])
    yield* Effect.all([run("root.unmount()"), run("startLate()"), Effect.sleep(500)])
    expect(yield* run("[effects, seen.tracks.map((track) => track.readyState)]")).toEqual([2, ["ended"]])
    expect([(yield* sessions[0].awaitEnd).reason, sessions.length, problems]).toEqual(["client_stopped", 1, []])
  })
)
