/**
 * One node of a fleet. It stands in for the harness's and the store's layers, and an agent does not change.
 */
import { Context, type Duration, Effect, Layer, Struct } from "effect"
import { type EventStore, Harness, type HarnessOptions, type Switchboard } from "effect-duplex"
import type { SessionError, StoreError } from "effect-duplex/protocol"
import { Redaction, Retention, SqlStore } from "effect-duplex/stores"
import { ClusterWorkflowEngine, type MessageStorage, Sharding, type ShardingConfig, Singleton } from "effect/cluster"
import type { SqlClient } from "effect/sql"
import type { WorkflowEngine } from "effect/workflow"
import { checkPrune } from "#stores/retention/options"
import { NodeName } from "#stores/sql/claims"
import { takeOnlyStoredRequests } from "./internal/storedOnly.ts"
import { layerSwitchboard } from "./internal/switchboard.ts"

export interface Options extends HarnessOptions {
  /** A name that no other running node has, such as its runner's address. */
  readonly node: string
  readonly redact?: Redaction.Redact | undefined
  /** Without it, recordings are kept. */
  readonly retention?:
    | { readonly olderThan: Duration.Input; readonly action?: "remove" | "strip" | undefined }
    | undefined
}

/**
 * Settings for Effect Cluster's layer. With Effect's defaults, a dead runner's work waits half a minute, and a frozen
 * runner's waits for ever.
 */
export const shardingConfig = {
  shardLockExpiration: "3 seconds",
  shardLockRefreshInterval: "1 second",
  shardLockDisableAdvisory: true,
  refreshAssignmentsInterval: "250 millis",
  entityMessagePollInterval: "1 second",
  entityTerminationTimeout: "1 second"
} satisfies Partial<ShardingConfig.ShardingConfig["Service"]>

/**
 * Whether the cluster's port admits only the fleet's nodes, as that of `ClusterSocket.layer` does. On any other, a node
 * takes requests for tasks and shadow runs from the database alone.
 */
export const PortIsAuthenticated = Context.Reference<boolean>("effect-duplex/cluster/Fleet/PortIsAuthenticated", {
  defaultValue: () => false
})

const guardPort = Layer.effectDiscard(
  Effect.gen(function* () {
    if (yield* PortIsAuthenticated) return
    takeOnlyStoredRequests(yield* Sharding.Sharding)
  })
)

/** Runs on one node of the fleet at a time. */
const upkeep = ({ retention, sweepEvery = "1 minute" }: Options) =>
  Singleton.make(
    "effect-duplex/upkeep",
    Effect.gen(function* () {
      yield* Effect.ignore(Retention.finishErasures, { log: "Warn" })
      yield* Effect.sleep(sweepEvery)
      yield* (yield* Harness).sweep
      if (retention !== undefined) yield* Retention.enforce(retention)
    }).pipe(Effect.ignore({ log: "Warn" }), Effect.forever)
  )

/** It needs PostgreSQL's client, and a cluster that is stored there, such as `ClusterSocket.layer`. */
export const layer = (
  options: Options
): Layer.Layer<
  Harness | Switchboard | EventStore | WorkflowEngine.WorkflowEngine,
  SessionError | StoreError,
  SqlClient.SqlClient | Sharding.Sharding | MessageStorage.MessageStorage
> => {
  const store = Layer.provide(Layer.fresh(SqlStore.layer), Layer.succeed(NodeName, options.node))
  return Layer.mergeAll(layerSwitchboard(options.node), upkeep(options), ClusterWorkflowEngine.layer).pipe(
    Layer.provideMerge(
      Harness.layer({ ...Struct.omit(options, ["node", "redact", "retention"]), sweepEvery: Infinity })
    ),
    Layer.provideMerge(options.redact === undefined ? store : Layer.provide(Redaction.layer(options.redact), store)),
    Layer.provide(options.retention === undefined ? Layer.empty : Layer.effectDiscard(checkPrune(options.retention))),
    Layer.provide(Layer.fresh(guardPort))
  )
}
