import { Effect } from "effect"
import { givenResampler } from "#audio/converter"
import { makeServer } from "#bridge/server"
import { makeTwilioWire } from "#bridge/twilioWire"

/** Twilio's wire by itself, which a carrier would join to a phone line. */
export const wireAlone = {
  make: (options) =>
    Effect.flatMap(givenResampler, (resampler) =>
      makeServer(options, (line) =>
        makeTwilioWire(line, resampler, {
          onStart: (request) => line.open({ type: "start", resumable: false, request }),
          onKey: (key) => line.command((session) => session.record({ type: "key.pressed", key })),
          onStop: () => line.stop()
        })
      )
    )
}
