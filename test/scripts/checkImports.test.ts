import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { folderWith, node, root } from "../support/files.ts"

const check = (cwd) => node([`${root}scripts/check-imports.mjs`], { cwd })

it.live("the packages import in one direction", () =>
  Effect.map(check(root), (result) => expect(result).toEqual({ code: 0, stdout: "", stderr: "" }))
)

it.live("the import check names each file that breaks a rule, and no other", () =>
  Effect.gen(function* () {
    const cwd = yield* folderWith({
      "packages/audio/src/upward.ts": 'import { Session } from "effect-duplex"',
      "packages/audio/src/internal.ts": 'export * from "#history/settling"',
      "packages/audio/src/lazy.ts": 'await import("effect-duplex/stores")',
      "packages/harness/src/builtin.ts": 'import {\n  join\n} from "node:path"',
      "packages/harness/src/ws.ts": 'import "ws"',
      "packages/harness/src/relative.ts": 'import type { Pcm } from "../../audio/src/index.ts"',
      "packages/harness/src/internal/link/circle.ts": 'import "../journal/Journal.ts"\nimport "../tools/runCall.ts"',
      "packages/harness/src/internal/state/impure.ts": 'import { Clock } from "effect"',
      "packages/harness/src/internal/loose.ts": "",
      "packages/node/src/prying.ts": 'import "#harness/journal/appender"\nimport "#harness/base/alarm"',
      "packages/phone/src/NewCarrier.ts":
        'import "./CarrierKit.ts"\nimport "./internal/carriers/new.ts"\nimport "#common/text"',
      "packages/phone/src/internal/carriers/new.ts": 'import "effect-duplex/audio"\nimport "../restApi.ts"',
      "packages/phone/src/internal/door.ts": 'import "#common/text"\nconst phone = { "~attach": 1 }',
      "packages/testkit/src/FakeCarrier.ts": 'import "#phone/dialsFor"',
      "packages/stray/src/index.ts": "",
      "packages/node/src/fine.ts": 'import "node:fs"\nimport "effect-duplex"\nimport "./internal/ws.ts"'
    })
    const { code, stderr } = yield* check(cwd)
    expect(code).toBe(1)
    expect(stderr.trimEnd().split("\n").toSorted()).toEqual([
      'packages/audio/src/internal.ts: "#history/settling" is not above audio',
      'packages/audio/src/lazy.ts: "effect-duplex/stores" is not above audio',
      'packages/audio/src/upward.ts: "effect-duplex" is not above audio',
      'packages/harness/src/builtin.ts: "node:path" needs Node',
      'packages/harness/src/internal/link/circle.ts: "../tools/runCall.ts" is not above link',
      "packages/harness/src/internal/loose.ts: its folder has no place in check-imports.mjs",
      'packages/harness/src/internal/state/impure.ts: "effect" is not for the state, which is pure',
      'packages/harness/src/relative.ts: "../../audio/src/index.ts" crosses packages by a relative path',
      'packages/harness/src/ws.ts: "ws" needs Node',
      'packages/node/src/prying.ts: "#harness/journal/appender" is not among what harness shares',
      'packages/phone/src/NewCarrier.ts: "#common/text" is not public, as all that a carrier uses must be',
      'packages/phone/src/internal/carriers/new.ts: "../restApi.ts" is not public, as all that a carrier uses must be',
      "packages/phone/src/internal/door.ts: it has a member that is not public",
      "packages/stray/src/index.ts: its package has no row in check-imports.mjs",
      'packages/testkit/src/FakeCarrier.ts: "#phone/dialsFor" is not public, as all that a carrier uses must be'
    ])
  })
)
