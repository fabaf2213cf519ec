import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { capture, captures } from "../support/traces.ts"
import { wires } from "../support/wires.ts"
import { rawClient } from "./rawClient.ts"

/** Leaves out the frames that name ids of the vendor's, or depend on its timing. */
const standsAlone = (frame) =>
  !/call_id|item_id|delegation_id":"|unction_?[rR]esponses|"response\.(create|cancel)"|\.commit"/.test(
    JSON.stringify(frame)
  )

for (const [wire, folder] of wires.flatMap((wire) => [
  [wire, "traces"],
  [wire, "more-traces"]
])) {
  for (const name of captures(wire, folder).filter((each) => !each.endsWith("excerpt"))) {
    it.effect(`the ${wire} simulator judges a client's frames as the vendor did in the capture ${name}`, () =>
      Effect.gen(function* () {
        const { send, simulator } = yield* rawClient(wire)
        const frames = capture(wire, name, folder).flatMap((line) => (line.dir === "client" ? line.frame : []))
        send(...frames.filter(standsAlone))
        expect(yield* simulator.refusals).toMatchObject(name === "rejected-setup" ? [{ code: "1007" }] : [])
      })
    )
  }
}
