import { Effect } from "effect"
import { ClusterError, type Message, type Sharding } from "effect/cluster"

const refuse = ({ envelope }: Message.Incoming<never>) =>
  Effect.fail(new ClusterError.EntityNotAssignedToRunner({ address: envelope.address }))

/**
 * For a cluster whose port anyone can reach. A node stores each workflow request before it sends it, so a peer's own
 * copy is never needed: the node runs only what is in the database, and a peer reads replies only from there.
 *
 * The service is changed in place, since the runner's server has it before the fleet does.
 */
export const takeOnlyStoredRequests = (sharding: Sharding.Sharding["Service"]): void => {
  const { notify, send } = sharding
  Object.assign(sharding, {
    send: (message) => (message.envelope.address.entityType.startsWith("Workflow/") ? refuse(message) : send(message)),
    // A peer that waits is asking for the reply to a request id of its choice. Once refused, a node asks the database.
    notify: (message, options) =>
      options?.waitUntilRead === true ? Effect.andThen(sharding.pollStorage, refuse(message)) : notify(message, options)
  } satisfies Partial<typeof sharding>)
}
