import { Effect, Redacted } from "effect"
import { givenResampler } from "#audio/converter"
import { makeServer } from "#bridge/server"
import { twilioProtocol } from "#phone/carriers/twilio/stream"
import { makeMediaStream } from "#phone/mediaStream"

/** Twilio's wire by itself, which a carrier would join to a phone line. */
export const wireAlone = {
  make: (options) =>
    Effect.flatMap(givenResampler, (resampler) =>
      makeServer(options, (connection) =>
        makeMediaStream(connection, resampler, (stream) => twilioProtocol(Redacted.make("token"), stream), {
          start: (request) => connection.open({ type: "start", resumable: false, request }),
          key: (key) => connection.command((session) => session.record({ type: "key.pressed", key })),
          stop: () => connection.stop()
        })
      )
    )
}
