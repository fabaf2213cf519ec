const sentences: Readonly<Record<string, string>> = {
  // The caller
  client_stopped: "The call has ended.",
  caller_hung_up: "The caller hung up.",
  caller_silent: "The caller stayed silent, so the agent hung up.",
  caller_finished: "The caller's recording ran out, and the agent had finished.",
  socket_closed: "The caller's connection was lost.",
  replaced: "The call went on in another window.",
  client_too_slow: "The caller's connection could not keep up.",
  frame_too_large: "The caller's app sent a message that was too large.",
  rate_exceeded: "The caller's app sent too much, too fast.",
  start_timeout: "The caller's app did not ask for a call in time.",
  client_failed: "The browser could not set the call up. Reload the page, and try again.",
  microphone_denied: "The microphone is blocked. Allow it in this site's settings, and try again.",
  microphone_unavailable: "No microphone can be used.",
  // The agent and the host
  closed: "The server or an operator ended the call.",
  hung_up: "The agent hung up.",
  transferred: "The caller was transferred.",
  guardrail_tripped: "A guardrail ended the call.",
  idle_timeout: "Nothing happened for too long, so the call was ended.",
  max_duration_reached: "The call reached its longest allowed length.",
  token_budget_exceeded: "The call used up its budget of tokens.",
  cost_budget_exceeded: "The call used up its budget.",
  cost_unknown: "The call has a budget, and its model has no price. Give it one with --prices.",
  budget_failed: "The call has a budget, and its usage could not be read. Check the store.",
  guardrail_failed: "A guardrail could not follow the call. Check the store.",
  // The model
  provider_create_failed: "The voice model could not be reached. Check its key and its address.",
  provider_error: "The voice model refused to go on. Its error says why.",
  provider_closed: "The connection to the voice model ended, and was not made again.",
  reconnect_failed: "The connection to the voice model was lost, and could not be made again.",
  answer_failed: "The voice model did not answer, however often it was asked.",
  // The server
  at_capacity: "The server cannot take a call just now. Try again in a moment.",
  start_refused: "The server refused the call.",
  start_failed: "The call could not be started. The server's log says why.",
  resume_refused: "The call is no longer there to go back to.",
  resume_failed: "The call could not be picked up again.",
  session_suspended: "The server shut down, and no other took the call.",
  owner_revoked: "The server shut down, or let go of the call.",
  taken_over: "Another server took the call over.",
  abandoned: "Its server stopped, and no other picked the call up.",
  storage_error: "The call's log could not be written. Check the store.",
  session_stream_ended: "The server failed while it passed the call on. Its log says why.",
  bridge_failed: "The server failed. Its log says why.",
  // The phone
  line_failed: "The phone line was lost, and did not come back.",
  unsupported_format: "The carrier sent audio that is not mu-law. Check its settings.",
  answered_by_machine: "An answering machine picked up.",
  dial_busy: "The number was busy.",
  dial_no_answer: "Nobody answered.",
  dial_failed: "The call could not be put through.",
  // Tests
  shadow_complete: "The caller's part was played, and the agent had finished.",
  shadow_timeout: "The call had not settled when its time ran out.",
  call_timed_out: "The call had not settled when its time ran out.",
  caller_failed: "The caller's part could not be played.",
  replay_complete: "The replay reached the end of its recording.",
  eval_complete: "The eval's caller had finished.",
  eval_max_turns: "The eval was stopped at its limit of turns.",
  eval_failed: "The eval could not go on. Its result says why."
}

/** An end reason as a sentence. A host's own is given in its words. */
export const endingText = (reason: string): string =>
  Object.hasOwn(sentences, reason) ? (sentences[reason] ?? "") : `The call ended: ${reason.replaceAll("_", " ")}.`
