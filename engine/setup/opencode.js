// Tells `subtx hook opencode` what opencode does, so that subtx can undo it. `subtx setup` wrote
// this file, and keeps it up to date unless it is edited.
// A throw here would deny the call, so nothing throws; and no call is ever changed.
import { execFile, spawnSync } from "node:child_process";

// What to run for an event, or nothing if subtx has no use for it.
function prepare(directory, name, tool, fields) {
  const wanted = settings.events[name];
  if (!wanted || process.env.SUBTX_CHILD) return;
  if (wanted.tools && !new RegExp(wanted.tools).test(tool)) return;
  return {
    input: JSON.stringify({ hook_event_name: name, directory, ...fields }),
    timeout: wanted.seconds * 1000,
    killSignal: "SIGKILL",
  };
}

// Resolves to subtx's answer.
function ask(options) {
  return new Promise((resolve) => {
    if (!options) return resolve("");
    const child = execFile(settings.program, ["hook", "opencode"], options, (_, out) => resolve(out));
    child.stdin.on("error", () => {});
    child.stdin.end(options.input);
  });
}

const quietly = (hook) => async (input, output) => {
  try {
    await hook(input, output);
  } catch {}
};

export const Subtx = async ({ directory }) => ({
  "chat.message": quietly(async ({ sessionID }, { parts }) => {
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
    const text = typed.map((part) => part.text).join("\n");
    const { context } = JSON.parse(await ask(prepare(directory, "chat.message", "", { sessionID, text })));
    const { id, messageID } = parts.at(-1);
    // The model is told what has been undone. Parts are ordered by their ids.
    if (context) parts.push({ id: `${id}0`, sessionID, messageID, type: "text", text: context, synthetic: true });
  }),
  "tool.execute.before": quietly((call, { args }) =>
    ask(prepare(directory, "tool.execute.before", call.tool, { ...call, args })),
  ),
  "tool.execute.after": quietly((call) => ask(prepare(directory, "tool.execute.after", call.tool, call))),
  // opencode does not wait for this hook, and may exit right after it.
  event: quietly(({ event: { type, properties } }) => {
    const { part } = properties;
    if (part && part.state?.status !== "error") return;
    const options = prepare(directory, `event:${type}`, part?.tool, properties);
    if (options) spawnSync(settings.program, ["hook", "opencode"], options);
  }),
});
