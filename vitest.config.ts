import { availableParallelism } from "node:os"
import { defineConfig } from "vitest/config"

// Vitest groups failures with this, and Node 20 lacks it: a failing test would crash the reporter.
Map.groupBy ??= (items, keyOf) => {
  const groups = new Map()
  for (const [index, item] of [...items].entries()) {
    const key = keyOf(item, index)
    groups.set(key, [...(groups.get(key) ?? []), item])
  }
  return groups
}

export default defineConfig({
  ssr: { resolve: { conditions: ["effect-duplex-source", "node"] } },
  test: {
    testTimeout: 120_000,
    isolate: false,
    // Most of the time goes on waiting for real processes, so two cores are worth three workers, and not one.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      // Needs nothing but Node.
      {
        extends: true,
        test: {
          name: "unit",
          include: ["{test,examples}/**/*.test.ts"],
          exclude: ["**/*.{shared,release,drill}.test.ts"]
        }
      },
      // Needs Chromium, workerd, PostgreSQL, or the recorded traffic and speech in ../shared.
      { extends: true, test: { name: "shared", include: ["test/**/*.shared.test.ts"] } },
      // Each is run by a script of its own, which sets the machine up.
      { extends: true, test: { name: "drill", include: ["test/**/*.drill.test.ts"] } },
      // Needs npm's registry and git.
      { extends: true, test: { name: "release", include: ["test/**/*.release.test.ts"] } }
    ]
  }
})
