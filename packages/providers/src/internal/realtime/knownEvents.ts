/** Events that the vendors document, and that a session has no use for. */
export const ignoredEvents = new RegExp(
  `^(${[
    "ping",
    "rate_limits.updated",
    "conversation.item.(created|done|deleted|retrieved|truncated|input_audio_transcription.segment)",
    "input_audio_buffer.(cleared|timeout_triggered|dtmf_event_received)",
    "output_audio_buffer.(started|stopped|cleared)",
    "mcp_list_tools.(in_progress|completed)",
    "response.(output_audio.done|content_part.(added|done)|(function|mcp)_call_arguments.(delta|done))",
    "response.mcp_call.(in_progress|completed|failed)"
  ].join("|")})$`
)

export const betaDialect =
  "speaks the older, beta dialect of the Realtime protocol. Use a current one: on Azure, /openai/v1/realtime with no api-version"

/** The beta has no `type`, `audio` or `output_modalities` in a session. */
export const isBetaRefusal = (message: string) =>
  /unknown parameter:? '?session\.(type|audio|output_modalities)'?\.?$/i.test(message)

/** What an event shows the endpoint to be, if it belongs to another dialect. */
export const otherDialectOf = (type: string): string | undefined => {
  if (/^response\.(audio|audio_transcript|text)\.(delta|done)$/.test(type)) return betaDialect
  return type === "session.started" ? "speaks the Live protocol, and not Realtime: use OpenAiLive" : undefined
}
