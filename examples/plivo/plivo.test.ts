import { it } from "@effect/vitest"
import { carrierConformance } from "effect-duplex/testkit"
import { plivo } from "./mock.ts"

for (const check of carrierConformance(plivo)) it.effect(`Plivo ${check.name}`, () => check.run)
