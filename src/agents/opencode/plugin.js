// Written by `brain setup opencode`, which also rewrites and removes it.
// It hands OpenCode's events to `brain hook`. Nothing here may throw: that would fail the turn.
import { spawn } from "node:child_process";

/** @type {[string, ...string[]]} */
const COMMAND = ["brain", "hook"];
const TIMEOUT_MS = 30_000;
const WRITING_TOOLS = /^(write|edit|apply_patch|brain.*_(remember|forget))$/;
const FILE_TOOLS = /^(read|write|edit|apply_patch)$/;

/**
 * @typedef {{context?: string, messages?: string[]}} Reply
 * @typedef {{briefing: Promise<string>, turn?: string, answer?: string, isOpen: boolean}} Session
 * @typedef {{id: string, type: string, text?: string, synthetic?: boolean, sessionID?: string, messageID?: string}} Part
 * @typedef {{tool: string, sessionID: string, args?: object}} Call
 * @typedef {{type: string, properties?: {sessionID?: string, info?: {id: string, parentID?: string}}}} Happening
 * @typedef {{tui?: {showToast?: (toast: {body: {message: string, variant: string}}) => Promise<unknown>}}} Client
 */

/**
 * @param {object} event
 * @returns {Promise<Reply>}
 */
function runHook(event) {
  /** @type {Promise<string>} */
  const printed = new Promise((resolve, reject) => {
    const [program, ...args] = COMMAND;
    const hook = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
    const timer = setTimeout(() => {
      hook.kill("SIGKILL");
      reject(new Error("brain hook took too long"));
    }, TIMEOUT_MS).unref();
    let output = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    hook.on("error", reject).on("close", () => {
      clearTimeout(timer);
      resolve(output);
    });
    hook.stdin.on("error", reject).end(JSON.stringify(event));
  });
  return printed.then((output) => JSON.parse(output) ?? {}).catch(() => ({}));
}

/** @param {{client: Client, directory: string}} context */
export const Brain = async ({ client, directory }) => {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** A sub-agent has a session of its own. @type {Map<string, string>} */
  const roots = new Map();
  /** OpenCode does not wait for `event`. @type {Promise<unknown>} */
  let reported = Promise.resolve();

  /**
   * @param {string} event
   * @param {string} id
   * @param {object} fields
   */
  const tell = async (event, id, fields = {}) => {
    const root = roots.get(id);
    const reply = await runHook({ event, session: root ?? id, subAgent: root && id, cwd: directory, ...fields });
    for (const message of reply.messages ?? []) {
      Promise.resolve()
        .then(() => client.tui?.showToast?.({ body: { message, variant: "info" } }))
        .catch(() => {});
    }
    return reply.context ?? "";
  };

  return {
    /**
     * @param {{sessionID: string}} input
     * @param {{message: {id: string}, parts: Part[]}} output
     */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const last = parts.at(-1);
      if (roots.has(sessionID) || !last) return;
      // A session that is resumed is never announced, so the first prompt is its start.
      const briefing = sessions.get(sessionID)?.briefing ?? tell("start", sessionID);
      await Promise.all([briefing, reported]);
      sessions.set(sessionID, { briefing, turn: message.id, isOpen: true });
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const text = await tell("prompt", sessionID, { turn: message.id, text: typed.map((part) => part.text).join("\n") });
      if (text) parts.push({ id: `${last.id}b`, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    /**
     * @param {{sessionID?: string}} input
     * @param {{system: string[]}} output
     */
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const briefing = await sessions.get(sessionID ?? "")?.briefing;
      if (briefing) system.push(briefing);
    },

    /**
     * @param {Call} call
     * @param {{args: object}} output
     */
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (WRITING_TOOLS.test(tool)) await tell("before_tool", sessionID, { tool, args });
    },

    /**
     * @param {Call} call
     * @param {{output?: string} | undefined} result
     */
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!FILE_TOOLS.test(tool) || !result) return;
      const note = await tell("after_tool", sessionID, { tool, args, output: result.output });
      if (note) result.output = `${result.output ?? ""}\n\n${note}`;
    },

    /**
     * @param {{sessionID: string}} input
     * @param {{text: string}} output
     */
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      const session = sessions.get(sessionID);
      if (session) session.answer = text;
    },

    /**
     * @param {{sessionID?: string}} input
     * @param {{env: Record<string, string>}} output
     */
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = roots.get(sessionID) ?? sessionID;
    },

    /** @param {{event: Happening}} input */
    event: async ({ event: { type, properties } }) => {
      const { info, sessionID = "" } = properties ?? {};
      const session = sessions.get(sessionID);
      if (type === "session.created" && info?.parentID) {
        roots.set(info.id, roots.get(info.parentID) ?? info.parentID);
      } else if (type === "session.compacted" && session) {
        session.answer = undefined;
        session.briefing = tell("start", sessionID, { compacted: true });
      } else if (type === "session.idle" && session?.isOpen) {
        const { turn, answer: text } = session;
        session.isOpen = false;
        reported = reported.then(() => tell(text ? "answer" : "failure", sessionID, { turn, text }));
      }
    },

    dispose: async () => {
      await reported;
      await Promise.all([...sessions.keys()].map((id) => tell("end", id)));
    },
  };
};
