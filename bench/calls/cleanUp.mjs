// Processes, servers and databases that must not outlive a step, however it ends.
const pending = []
let latest = Promise.resolve()

export const afterStep = (undo) => void pending.push(undo)

async function undoAll() {
  while (pending.length > 0) await Promise.resolve().then(pending.pop()).catch(console.error)
}

export const cleanUp = () => (latest = latest.then(undoAll))

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => void cleanUp().then(() => process.exit(1)))
