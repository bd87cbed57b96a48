---@meta host.native
-- The C bindings of the host state: runtime/lua/common.c and host*.c.

---@class host.native: ml.internal.common
---@field version string
---@field uid integer
local native = {}

---@return string[]
function native.builtin_paths() end

---From now on each built-in file is parsed only once, which costs the memory for its bytecode.
function native.keep_compiled() end

---Calls `fn` soon, as a task of its own. An error that escapes it ends the process.
---@param fn async fun(...)
function native.spawn(fn, ...) end

---@return number seconds
function native.monotonic() end

---Something in C that lives until it is closed or collected.
---@class host.Handle
---@field close fun(self: host.Handle)

---A queue of texts, with one reader at a time.
---@class host.Mailbox: host.Handle
---@field put fun(self: host.Mailbox, text: string)
---@field poll fun(self: host.Mailbox): string? never waits
---@field take async fun(self: host.Mailbox, timeout?: number): string? nil on a timeout

---@return host.Mailbox
function native.mailbox() end

---Puts the signal's name in the mailbox whenever it arrives.
---@param name "SIGINT"|"SIGTERM"
---@param mailbox host.Mailbox
---@return host.Handle
function native.signal(name, mailbox) end

---@param path string
---@return string?
---@return string? error
function native.realpath(path) end

---@param path string
---@return string[]? names in no order
---@return string? error
function native.scandir(path) end

---One that exists is no error.
---@param path string
---@return true?
---@return string? error
function native.mkdir(path) end

---Puts the name of each entry that changes in the mailbox.
---@param path string
---@param mailbox host.Mailbox
---@return host.Handle?
---@return string? error
function native.watch_folder(path, mailbox) end

---@return string
function native.hostname() end

---@return string bytes sixteen of them
function native.random() end

---@param descriptor integer
---@return boolean
function native.isatty(descriptor) end

---@param level ml.internal.Level
---@param json boolean
function native.configure_log(level, json) end

---@param text string
---@return string
function native.redact(text) end

---@param kind "live"|"ready"
---@param check string
---@param problem? string nil when it is healthy
function native.set_health(kind, check, problem) end

---@param address string HOST:PORT
---@return host.Handle?
---@return integer|string port or else why not
function native.listen(address) end

---@class host.Desk: host.Handle
---@field answer fun(self: host.Desk, asker: string, answer: string)

---Puts "ASKER\nQUESTION" in the mailbox for each question from this machine. See inquiry.h.
---@param name string
---@param mailbox host.Mailbox
---@return host.Desk?
---@return string? error
function native.take_questions(name, mailbox) end

---Blocks until the answer comes.
---@param name string
---@param question string
---@param timeout integer seconds
---@return string?
---@return string? error
function native.ask(name, question, timeout) end

---A cluster, and the watches that its controllers share.
---@class host.Engine: host.Handle
local Engine = {}

---Reads the configuration; nothing is sent yet.
---@param kubeconfig? string
---@param context? string
---@return host.Engine?
---@return string? error
function native.connect(kubeconfig, context) end

---With `leader = true` in the request, it is sent only while leadership is beyond doubt.
---@async
---@param request ml.internal.Request|{ leader?: boolean }
---@return integer? status
---@return string body or, without a status, the reason
---@return string headers or, without a status, the message
function Engine:request(request) end

---@param event ml.internal.Event
function Engine:event(event) end

---@return integer
function Engine:unsent_events() end

---@return string namespace the pod's, else the context's, else "default"
---@return string server
function Engine:home() end

---@param leader boolean
function Engine:set_leader(leader) end

---@return boolean
function Engine:leads() end

---Puts "leader", and later perhaps "lost", in the mailbox. Closing it releases the Lease.
---The engine is a standby until `set_leader`.
---@param options { namespace: string, name: string, identity: string, duration: number, renew_deadline: number, retry_period: number }
---@param mailbox host.Mailbox
---@return host.Handle?
---@return string? error
function Engine:elect(options, mailbox) end

---@class host.WatchState
---@field kind ml.Kind
---@field listed boolean
---@field trouble? string why it is failing
---@field status integer of that failure; 404 for a kind that is not served

---@class host.Watch: host.Handle
---@field state fun(self: host.Watch): host.WatchState
---@field objects fun(self: host.Watch): ml.Object[] without apiVersion and kind

---Puts the name of each object that changes in the mailbox, and "" when it has first listed.
---@param plan ml.internal.ViewPlan with exactly one scope
---@param mailbox host.Mailbox
---@return host.Watch?
---@return string? error
function Engine:watch(plan, mailbox) end

---How a pass ended.
---@class host.Report
---@field controller string
---@field reconciler string
---@field key string
---@field object? string NAMESPACE/NAME
---@field outcome "ok"|"error"|"terminal"|"inconclusive"
---@field error? string
---@field expected? true the error is of a kind that is not logged as one, such as a conflict
---@field overran? true the CPU or memory limit ended it
---@field regression? true the key's last pass, under the previous scripts, succeeded
---@field stalled? true made up by a stage that gave up waiting
---@field notes table[] held-back writes and calls, and captured log records, each with a `type`

---Keys are "NAMESPACE NAME", and "" for a singleton. See controller.h.
---@class host.Controller: host.Handle
---@field install fun(self: host.Controller, script: host.ScriptHandle, grace: number)
---@field drain fun(self: host.Controller, grace: number)
---@field enqueue fun(self: host.Controller, reconciler: string, key?: string): boolean
---@field sample fun(self: host.Controller, reconciler: string, limit?: integer): string[], integer
---@field pick fun(self: host.Controller, reconciler: string, key: string): boolean
---@field history fun(self: host.Controller): string[] names and records, in turn
---@field next_run fun(self: host.Controller, reconciler: string, key: string): number?
---@field counts fun(self: host.Controller): { keys: integer, ready: integer, running: integer, debouncing: integer }

---@param options { name: string, dry_run?: boolean, rehearsal?: boolean, traced?: boolean, base?: host.Controller }
---@param reports host.Mailbox gets each host.Report as JSON
---@return host.Controller
function Engine:controller(options, reports) end

---@class host.ScriptHandle: host.Handle
---@field open fun(self: host.ScriptHandle, plan: string): true?, string? starts its watches
---@field watches fun(self: host.ScriptHandle): host.WatchState[]
---@field modules fun(self: host.ScriptHandle): table<string, true> all that it asked for
---@field memory fun(self: host.ScriptHandle): integer

---@class host.Limits
---@field memory? integer bytes
---@field cpu? number seconds between two waits
---@field jit? boolean

---@param engine host.Engine? nil for scripts that are only checked
---@param overlay host.Overlay
---@param input string ml.internal.Input as JSON
---@param limits host.Limits
---@return host.ScriptHandle?
---@return string manifest as JSON, or else why it did not load
function native.load_script(engine, overlay, input, limits) end

---What a simulated engine wants done. The other fields are those of the C request.
---@class host.Call
---@field type "watch"|"request"|"http"|"event"|"cancel"
---@field id integer
---@field body? string
---@field [string] any

---An engine whose clock and calls are the caller's to drive.
---@class host.Simulation: host.Engine
local Simulation = {}

---@param wall number the Unix time at which its clock stands
---@return host.Simulation
function native.simulate(wall) end

---Fires timers that are due, which is how passes run.
---@param limit integer
---@return integer fired
function Simulation:step(limit) end

---@param seconds number
function Simulation:advance(seconds) end

---@return number now Unix time
---@return number wait until the next timer
function Simulation:time() end

---@return integer count of the tasks that are in a sleep
function Simulation:sleepers() end

---@return host.Call?
function Simulation:take() end

---With `more`, the body is a piece of a stream. Without a status, give a reason and a message.
---@param id integer
---@param reply { status?: integer, headers?: string, body?: string, address?: string, reason?: string, message?: string, more?: boolean }
function Simulation:reply(id, reply) end

---@param id integer
---@param api_version string? nil for a kind that is not served
---@param namespaced boolean
---@param items string a JSON list
---@param resource_version string
function Simulation:feed_list(id, api_version, namespaced, items, resource_version) end

---@param id integer
---@param event "put"|"delete"
---@param object string JSON
function Simulation:feed_event(id, event, object) end

return native
