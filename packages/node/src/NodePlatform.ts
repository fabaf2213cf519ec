/**
 * All that the providers and stores need from Node.
 */
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { type FileSystem, Layer } from "effect"
import type { RealtimeSocket } from "effect-duplex"
import { Processes } from "#stores/jsonl/lock"
import { DiskOf } from "#stores/jsonl/room"
import { diskOf } from "./internal/disk.ts"
import { FileStamps } from "#stores/jsonl/stamps"
import { stampFiles } from "./internal/fileStamps.ts"
import { makeProcesses } from "./internal/processes.ts"
import * as WsSocket from "./WsSocket.ts"

/** Sockets, the file system, and ways for the JSONL store to see that a process has died or a file has changed. */
export const layer: Layer.Layer<RealtimeSocket | FileSystem.FileSystem> = Layer.mergeAll(
  WsSocket.layer(),
  NodeFileSystem.layer,
  Layer.sync(Processes, makeProcesses),
  Layer.succeed(DiskOf, diskOf),
  Layer.succeed(FileStamps, () => stampFiles)
)
