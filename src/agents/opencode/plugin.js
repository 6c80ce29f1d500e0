// Written by `brain setup opencode`, which also rewrites and removes it.
// It hands OpenCode's events to `brain hook`. Nothing here may throw: that would fail the turn.
// OpenCode 1 calls `server` and OpenCode 2 calls `setup`. Each only translates for `Memory`.
import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { basename } from "node:path";

/** @type {[string, ...string[]]} */
const COMMAND = ["brain", "hook"];
const TIMEOUT_MS = 30_000;
const WRITING_TOOLS = /^(write|edit|apply_patch|brain.*_(remember|forget))$/;
const FILE_TOOLS = /^(read|write|edit|apply_patch)$/;
const REFUSAL = /^The user (rejected permission|declined this tool call|dismissed this question)/;
/** What `opencode run` of version 2 answers in the user's place. */
const NOBODY_TO_ASK = /^This non-interactive run /;
/** `brain hook` knows the tools by their names in version 1. */
const OLD_NAMES = new Map([
  ["patch", "apply_patch"],
  ["shell", "bash"],
  ["subagent", "task"],
]);

/**
 * @typedef {{context?: string, messages?: string[]}} Reply
 * @typedef {{content: string, status: string}} Todo
 * @typedef {{question: string, options?: {label: string}[]}} Question
 * @typedef {{filePath?: string, path?: string, todos?: Todo[], questions?: Question[]}} Args
 * @typedef {{tool: string, args?: Args, answers?: string[][], error?: string}} ToolStep
 * @typedef {object} Session
 * @property {Promise<string>} briefing
 * @property {boolean} isOpen Whether a turn is under way.
 * @property {Map<string, {said: string} | ToolStep>} steps By id, in the order in which they began.
 * @property {string} [turn]
 * @property {string} [answer]
 */

/**
 * @param {object} event
 * @returns {Promise<Reply>}
 */
function runHook(event) {
  /** @type {Promise<string>} */
  const printed = new Promise((resolve, reject) => {
    const [program, ...args] = COMMAND;
    // `opencode run --standalone` ends its server's whole process group while the last turn is being captured.
    const detached = process.platform !== "win32";
    const hook = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true, detached });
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

/**
 * Makes a hook do nothing, and not fail the turn, when OpenCode hands it something unforeseen.
 * @template {unknown[]} Inputs
 * @param {(...inputs: Inputs) => unknown} hook
 * @returns {(...inputs: Inputs) => Promise<void>}
 */
function harmless(hook) {
  return async (...inputs) => {
    try {
      await hook(...inputs);
    } catch {
      // There is nowhere to say so: output would land in the middle of OpenCode's screen.
    }
  };
}

/**
 * The arguments that are worth remembering. The others hold commands and the text of files.
 * @param {string} tool
 * @param {Args} args As the model wrote them, so of any shape.
 * @returns {Args | undefined}
 */
function gist(tool, { filePath, todos, questions }) {
  /** @type {<Item>(list?: Item[]) => Item[]} */
  const items = (list) => (Array.isArray(list) ? list.filter(Boolean) : []);
  if (tool === "todowrite") return { todos: items(todos).map(({ content, status }) => ({ content, status })) };
  if (tool === "question") {
    const labels = (/** @type {Question} */ { options }) => items(options).map(({ label }) => ({ label }));
    return { questions: items(questions).map((asked) => ({ question: asked.question, options: labels(asked) })) };
  }
  return FILE_TOOLS.test(tool) && filePath ? { filePath } : undefined;
}

/** The sessions in one folder, and what `brain hook` is told about them. */
class Memory {
  /** Only the sessions that a user prompts. @type {Map<string, Session>} */
  #sessions = new Map();
  /** A sub-agent has a session of its own. @type {Map<string, string>} */
  #roots = new Map();
  /** OpenCode does not wait for those who listen to its events. @type {Promise<unknown>} */
  #reported = Promise.resolve();
  #directory;
  #show;

  /**
   * @param {string} directory
   * @param {(message: string) => unknown} show Puts a message before the user.
   */
  constructor(directory, show = () => {}) {
    this.#directory = directory;
    this.#show = harmless(show);
  }

  /**
   * @param {string} event
   * @param {string} id
   * @param {object} fields
   */
  async #tell(event, id, fields = {}) {
    const root = this.#roots.get(id);
    const reply = await runHook({ event, session: root ?? id, subAgent: root && id, cwd: this.#directory, ...fields });
    for (const message of reply.messages ?? []) this.#show(message);
    return reply.context ?? "";
  }

  /** @param {string} id */
  #openSession(id) {
    const session = this.#sessions.get(id);
    return session?.isOpen ? session : undefined;
  }

  /** @param {string} id */
  knows(id) {
    return this.#sessions.has(id) || this.#roots.has(id);
  }

  /** @param {string} id */
  rootOf(id) {
    return this.#roots.get(id) ?? id;
  }

  /**
   * @param {string} id
   * @param {string} parent
   */
  adopt(id, parent) {
    this.#roots.set(id, this.rootOf(parent));
  }

  /** @param {string} id */
  briefing(id) {
    return this.#sessions.get(id)?.briefing;
  }

  /** @param {string} id */
  compacted(id) {
    const session = this.#sessions.get(id);
    if (session) session.briefing = this.#tell("start", id, { compacted: true });
  }

  /**
   * Opens a turn, or joins the one that is under way, and returns what is recalled.
   * @param {string} id
   * @param {{turn: string, text: string, unattended?: true}} prompt
   */
  async prompt(id, prompt) {
    if (this.#roots.has(id)) return "";
    // A session that is resumed is never announced, so the first prompt is its start.
    const session = this.#sessions.get(id) ?? { briefing: this.#tell("start", id), isOpen: false, steps: new Map() };
    this.#sessions.set(id, session);
    await Promise.all([session.briefing, this.#reported]);
    Object.assign(session, { isOpen: true, turn: prompt.turn, answer: undefined });
    return this.#tell("prompt", id, prompt);
  }

  /**
   * The model goes on without a new prompt, as when work in the background has ended.
   * @param {string} id
   */
  resume(id) {
    const session = this.#sessions.get(id);
    if (session) session.isOpen = true;
  }

  /**
   * A text is first noted when it begins, still empty, because it may end after the calls that follow it.
   * @param {string} id
   * @param {string} key
   * @param {string} said
   */
  noteText(id, key, said) {
    const session = this.#openSession(id);
    session?.steps.set(key, { said });
    if (session && said.trim()) session.answer = said;
  }

  /**
   * @param {string} id
   * @param {string} key
   * @param {string} tool
   */
  noteCall(id, key, tool) {
    const steps = this.#openSession(id)?.steps;
    if (!steps?.has(key)) steps?.set(key, { tool });
  }

  /**
   * Adds what has become known about a call of this turn.
   * @param {string} id
   * @param {string} key
   * @param {Omit<ToolStep, "tool">} details
   */
  detailCall(id, key, { args, answers, error }) {
    const step = this.#openSession(id)?.steps.get(key);
    if (!step || !("tool" in step)) return;
    if (args) step.args = gist(step.tool, args);
    if (answers && step.tool === "question") step.answers = answers;
    if (error) step.error = error;
  }

  /**
   * @param {string} id
   * @param {string} tool
   * @param {Args} args
   */
  async beforeTool(id, tool, args) {
    if (WRITING_TOOLS.test(tool)) await this.#tell("before_tool", id, { tool, args });
  }

  /**
   * Returns a note for the model, if brain has one.
   * @param {string} id
   * @param {string} tool
   * @param {Args} args
   * @param {string} [output]
   */
  async afterTool(id, tool, args, output) {
    return FILE_TOOLS.test(tool) ? this.#tell("after_tool", id, { tool, args, output }) : "";
  }

  /** @param {string} id */
  endTurn(id) {
    const session = this.#openSession(id);
    if (!session) return;
    const { turn, answer: text } = session;
    const steps = [...session.steps.values()].filter((step) => "tool" in step || step.said.trim());
    Object.assign(session, { isOpen: false, answer: undefined, steps: new Map() });
    this.#reported = this.#reported.then(
      harmless(() => this.#tell(text ? "answer" : "failure", id, { turn, text, steps })),
    );
  }

  /** OpenCode waits for this, which lets the last turn be captured although `opencode run` exits at once. */
  async close() {
    const ids = [...this.#sessions.keys()];
    for (const id of ids) this.endTurn(id);
    await this.#reported;
    await Promise.all(ids.map((id) => this.#tell("end", id)));
  }
}

// OpenCode 1

/**
 * @typedef {{status: string, input?: Args, error?: string, metadata?: {answers?: string[][]}}} CallState
 * @typedef {{id: string, type: string, sessionID: string, messageID: string}} PartBase
 * @typedef {PartBase & {text?: string, synthetic?: boolean, time?: object, tool?: string, state?: CallState}} Part
 * @typedef {{id: string, parentID?: string, summary?: unknown}} Info
 * @typedef {{type: string, properties?: {sessionID?: string, info?: Info, part?: Part}}} OldEvent
 * @typedef {{tui?: {showToast?: (toast: {body: {message: string, variant: string}}) => Promise<unknown>}}} Client
 */

/** Version 1 runs its plugins in the process that the user started. */
function isUnattendedRun() {
  const words = process.argv.slice(2);
  const command = words.find((word, at) => !word.startsWith("-") && words[at - 1] !== "--log-level");
  return command === "run" && !words.some((word) => /^(-i|--interactive|--mini)$/.test(word));
}

/**
 * @param {Memory} memory
 * @param {boolean} isUnattended
 * @returns {(input: {event: OldEvent}) => void}
 */
function oldListener(memory, isUnattended) {
  /** The messages that a compaction writes, which look like any text of the model. @type {Set<string>} */
  const summaries = new Set();

  /** @param {Part} part */
  const notePart = ({ id, type, sessionID, messageID, text = "", synthetic, time, tool, state }) => {
    // The user's texts have no time.
    if (type === "text" && time && !synthetic && !summaries.has(messageID)) memory.noteText(sessionID, id, text);
    if (!tool || !state) return;
    // The finished calls of earlier turns are announced again when their output is pruned.
    if (state.status === "pending" || state.status === "running") memory.noteCall(sessionID, id, tool);
    // `opencode run` refuses in the user's name.
    const error = !isUnattended && REFUSAL.test(state.error ?? "") ? state.error : undefined;
    memory.detailCall(sessionID, id, { args: state.input, answers: state.metadata?.answers, error });
  };

  return ({ event: { type, properties } }) => {
    const { info, part, sessionID = "" } = properties ?? {};
    if (type === "session.created" && info?.parentID) memory.adopt(info.id, info.parentID);
    else if (type === "message.updated" && info?.summary === true) summaries.add(info.id);
    else if (type === "message.part.updated" && part) notePart(part);
    else if (type === "session.compacted") memory.compacted(sessionID);
    else if (type === "session.idle") memory.endTurn(sessionID);
  };
}

/** @param {{client: Client, directory: string}} context */
async function server({ client, directory }) {
  const memory = new Memory(directory, (message) => client.tui?.showToast?.({ body: { message, variant: "info" } }));
  const isUnattended = isUnattendedRun();

  /** @type {(input: {sessionID: string}, output: {message: {id: string}, parts: Part[]}) => Promise<void>} */
  const recall = async ({ sessionID }, { message, parts }) => {
    const last = parts.at(-1);
    if (!last) return;
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text);
    const prompt = { turn: message.id, text: typed.join("\n"), unattended: isUnattended || undefined };
    const text = await memory.prompt(sessionID, prompt);
    if (text) parts.push({ id: `${last.id}b`, sessionID, messageID: message.id, type: "text", text, synthetic: true });
  };

  /** @type {(input: {sessionID?: string}, output: {system: string[]}) => Promise<void>} */
  const brief = async ({ sessionID }, { system }) => {
    const briefing = await memory.briefing(sessionID ?? "");
    if (briefing) system.push(briefing);
  };

  /** @type {(call: {tool: string, sessionID: string}, output: {args: Args}) => Promise<void>} */
  const beforeTool = ({ tool, sessionID }, { args }) => memory.beforeTool(sessionID, tool, args);

  /** @type {(call: {tool: string, sessionID: string, args: Args}, result?: {output?: string}) => Promise<void>} */
  const afterTool = async ({ tool, sessionID, args }, result) => {
    if (!result) return;
    const note = await memory.afterTool(sessionID, tool, args, result.output);
    if (note) result.output = `${result.output ?? ""}\n\n${note}`;
  };

  /** @type {(input: {sessionID?: string}, output: {env: Record<string, string>}) => void} */
  const nameSession = ({ sessionID }, { env }) => {
    if (sessionID) env.OPENCODE_SESSION_ID = memory.rootOf(sessionID);
  };

  return {
    "chat.message": harmless(recall),
    "experimental.chat.system.transform": harmless(brief),
    "tool.execute.before": harmless(beforeTool),
    "tool.execute.after": harmless(afterTool),
    "shell.env": harmless(nameSession),
    event: harmless(oldListener(memory, isUnattended)),
    dispose: harmless(() => memory.close()),
  };
}

// OpenCode 2

/**
 * @typedef {{type: string, text?: string}} Content
 * @typedef {{sessionID: string, messageID: string, prompt: {text: string}, metadata?: object}} NewPrompt
 * @typedef {{role: string, content: Content[], metadata?: Record<string, unknown>}} Message
 * @typedef {{sessionID: string, system: Content[], messages: Message[]}} ModelRequest
 * @typedef {{tool: string, sessionID: string, input: Args, result?: {content?: string | Content[]}}} Call
 * @typedef {{hook: (name: string, hook: (input: never) => Promise<void>) => Promise<unknown>}} Hooks
 * @typedef {object} EventData Each type of event has some of these.
 * @property {string} sessionID
 * @property {string} assistantMessageID
 * @property {string} id
 * @property {number} ordinal
 * @property {string} name
 * @property {string} requestID
 * @property {string} [reply]
 * @property {string} [text]
 * @property {Args} [input]
 * @property {{answers?: string[][]}} [metadata]
 * @property {{message: string}} [error]
 * @property {{messageID: string, id: string}} [source]
 * @typedef {{type: string, location?: {directory: string}, data: EventData}} NewEvent
 * @typedef {object} Context
 * @property {{directory: string}} location
 * @property {Hooks & {get: (input: {sessionID: string}) => Promise<{parentID?: string}>}} session
 * @property {Hooks} tool
 * @property {Hooks} shell
 * @property {{subscribe: (options: {signal: AbortSignal}) => AsyncIterable<NewEvent>}} event
 */

/** Each vault has its own copy of this file, under its own name, and version 2 refuses two plugins with one id. */
const ID = basename(new URL(import.meta.url).pathname, ".js");

/** @param {string} tool */
function oldName(tool) {
  return OLD_NAMES.get(tool) ?? tool;
}

/**
 * @param {Args} [args]
 * @returns {Args}
 */
function oldArgs(args) {
  const { path, ...others } = args ?? {};
  return typeof path === "string" ? { ...others, filePath: path.replace(/^~(?=[/\\])/, () => homedir()) } : others;
}

/**
 * @param {Memory} memory
 * @param {string} directory
 * @returns {(event: NewEvent) => void}
 */
function newListener(memory, directory) {
  /** The call that each open request for permission is about. @type {Map<string, string>} */
  const asked = new Map();
  /** A refusal with feedback fails the call with the bare feedback, like any other error. @type {Set<string>} */
  const refused = new Set();

  return ({ type, location, data }) => {
    const { sessionID, assistantMessageID } = data;
    const call = `${assistantMessageID} ${data.id}`;
    switch (type) {
      case "session.step.started":
        // A session that has moved to another folder belongs to the plugin there.
        return location?.directory === directory && memory.resume(sessionID);
      case "session.text.started":
      case "session.text.ended":
        return memory.noteText(sessionID, `${assistantMessageID} text ${data.ordinal}`, data.text ?? "");
      case "session.tool.input.started":
        return memory.noteCall(sessionID, call, oldName(data.name));
      case "session.tool.called":
        return memory.detailCall(sessionID, call, { args: oldArgs(data.input) });
      case "session.tool.success":
        return memory.detailCall(sessionID, call, { answers: data.metadata?.answers });
      case "permission.asked":
        return data.source && asked.set(data.id, `${data.source.messageID} ${data.source.id}`);
      case "permission.replied": {
        const about = asked.get(data.requestID);
        if (about && data.reply === "reject") refused.add(about);
        return asked.delete(data.requestID);
      }
      case "session.tool.failed": {
        const error = data.error?.message ?? "";
        const isRefusal = refused.delete(call) || REFUSAL.test(error);
        return isRefusal && !NOBODY_TO_ASK.test(error) && memory.detailCall(sessionID, call, { error });
      }
      case "session.compaction.ended":
        return memory.compacted(sessionID);
      case "session.execution.succeeded":
      case "session.execution.failed":
      case "session.execution.interrupted":
        return memory.endTurn(sessionID);
    }
  };
}

/** @param {Context} context */
async function setup({ location: { directory }, session, tool, shell, event }) {
  const memory = new Memory(directory);

  /**
   * A sub-agent is prompted before its session is announced, so its parent has to be asked for.
   * @param {string} sessionID
   */
  const findRoot = async (sessionID) => {
    const parent = memory.knows(sessionID) ? undefined : (await session.get({ sessionID })).parentID;
    if (!parent) return;
    await findRoot(parent);
    memory.adopt(sessionID, parent);
  };

  /**
   * What is recalled is kept in the message's metadata: in its text it would show as the user's words.
   * @param {NewPrompt} input
   */
  const recall = async (input) => {
    await findRoot(input.sessionID);
    const text = await memory.prompt(input.sessionID, { turn: input.messageID, text: input.prompt.text });
    if (text) input.metadata = { ...input.metadata, [ID]: text };
  };

  /** @param {ModelRequest} request */
  const inject = async ({ sessionID, system, messages }) => {
    const briefing = await memory.briefing(sessionID);
    if (briefing) system.push({ type: "text", text: briefing });
    messages.forEach((message, at) => {
      const text = message.metadata?.[ID];
      if (message.role !== "user" || typeof text !== "string") return;
      messages[at] = { ...message, content: [...message.content, { type: "text", text }] };
    });
  };

  /** @param {Call} call */
  const beforeTool = ({ sessionID, tool, input }) => memory.beforeTool(sessionID, oldName(tool), oldArgs(input));

  /** @param {Call} call */
  const afterTool = async ({ sessionID, tool, input, result }) => {
    if (!result) return;
    const { content = [] } = result;
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
    const output = parts.flatMap((part) => part.text ?? []).join("\n");
    const note = await memory.afterTool(sessionID, oldName(tool), oldArgs(input), output);
    if (note) result.content = [...parts, { type: "text", text: note }];
  };

  /**
   * This hook is not told the session. OpenCode sets the variable afterwards, for a sub-agent to that one's own id.
   * @param {{env: Record<string, string>}} command
   */
  const nameSession = ({ env }) => {
    /** @param {PropertyDescriptor} how */
    const define = (how) => Object.defineProperty(env, "OPENCODE_SESSION_ID", { configurable: true, ...how });
    define({ enumerable: false, set: (id) => define({ enumerable: true, writable: true, value: memory.rootOf(id) }) });
  };

  await session.hook("prompt", harmless(recall));
  await session.hook("context", harmless(inject));
  await tool.hook("execute.before", harmless(beforeTool));
  await tool.hook("execute.after", harmless(afterTool));
  await shell.hook("create.before", harmless(nameSession));

  const subscription = new AbortController();
  const hear = harmless(newListener(memory, directory));
  const listen = harmless(async () => {
    for await (const happening of event.subscribe({ signal: subscription.signal })) hear(happening);
  });
  listen();

  return harmless(() => {
    subscription.abort();
    return memory.close();
  });
}

export default { id: ID, server, setup };
