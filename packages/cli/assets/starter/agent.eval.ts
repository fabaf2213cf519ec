// This tests the model with your instructions. `npm run eval` holds it against the simulator, which shows only that it runs.
import { Caller, Eval, Expect } from "effect-duplex/evals"

export default Eval.make("tells a caller where their order is", {
  phone: { from: "+15550123" },
  caller: Caller.turns(["Where is order 1042?"]),
  expect: [Expect.called("find_order", { order: "1042" }), Expect.heard("delivery"), Expect.deadAirUnder("3 seconds")]
})
