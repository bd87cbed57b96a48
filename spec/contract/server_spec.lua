-- What an API server does. These run on the in-memory one, and from tests/e2e/ on a real one too.
local json = require("moonloop.json")
local connect = require("spec.contract.connect")

local CONFIG_MAP, DEPLOYMENT, WIDGET = "v1/ConfigMap", "apps/v1/Deployment", "contract.example.com/v1/Widget"

describe("an API server", function()
  local api, name
  local count = 0

  local function object(kind, fields, metadata)
    local made = fields or {}
    made.apiVersion, made.kind = kind:match("^(.+)/(.+)$")
    made.metadata = metadata or {}
    made.metadata.name, made.metadata.namespace = name, "default"
    return made
  end

  local function send(method, kind, body, request)
    request = request or {}
    request.method, request.kind, request.namespace = method, kind, "default"
    request.name = method ~= "POST" and name or nil
    request.body = body and json.encode(body)
    request.content_type = request.content_type or (body and "application/json")
    return api.request(request)
  end

  local function must(status, answer)
    assert(status < 300, json.encode(answer))
    return answer
  end

  local function create(kind, fields, metadata)
    return must(send("POST", kind, object(kind, fields, metadata)))
  end

  local function get(kind)
    return must(send("GET", kind))
  end

  local function patch(kind, type, body, subresource)
    local content_type = ("application/%s-patch+json"):format(type)
    return send("PATCH", kind, body, { content_type = content_type, subresource = subresource })
  end

  local function apply(kind, fields, metadata, options)
    options = options or {}
    return send("PATCH", kind, object(kind, fields, metadata), {
      content_type = "application/apply-patch+yaml",
      query = ("fieldManager=%s&force=%s"):format(options.manager or "one", not options.gently),
      subresource = options.subresource,
    })
  end

  local function failure(status, answer)
    return { status, answer.reason }
  end

  local function fields_of(live, manager)
    for _, entry in ipairs(live.metadata.managedFields or {}) do
      if entry.manager == manager then
        return entry.fieldsV1
      end
    end
  end

  local function column(list, key)
    local found = {}
    for i, item in ipairs(list) do
      found[i] = item[key]
    end
    return found
  end

  local function deployment(...)
    local labels = { app = "web" }
    local template = { metadata = { labels = labels }, spec = { containers = { ... } } }
    return { spec = { selector = { matchLabels = labels }, template = template } }
  end

  local function container(called, env)
    return { name = called, image = "web:1", env = env }
  end

  setup(function()
    api = connect()
  end)

  teardown(function()
    api.close()
  end)

  before_each(function()
    count = count + 1
    name = "case-" .. count
  end)

  describe("creating", function()
    it("sets a uid, a version and a time", function()
      local status, made = send("POST", CONFIG_MAP, object(CONFIG_MAP, nil, { uid = "mine" }))
      assert.equal(201, status)
      assert.matches("^%x+%-%x+%-%x+%-%x+%-%x+$", made.metadata.uid)
      assert.matches("^%d+$", made.metadata.resourceVersion)
      assert.matches("^%d+%-%d+%-%d+T[%d:]+Z$", made.metadata.creationTimestamp)
      assert.same(made, get(CONFIG_MAP))
    end)

    it("refuses a name that is taken", function()
      create(CONFIG_MAP)
      assert.same({ 409, "AlreadyExists" }, failure(send("POST", CONFIG_MAP, object(CONFIG_MAP))))
    end)

    it("gives a new uid to a name that is used again", function()
      local first = create(CONFIG_MAP)
      must(send("DELETE", CONFIG_MAP))
      assert.not_equal(first.metadata.uid, create(CONFIG_MAP).metadata.uid)
    end)

    it("folds stringData into data", function()
      local secret = create("v1/Secret", { stringData = { a = "text" }, data = { a = "eA==", b = "eQ==" } })
      assert.same({ a = "dGV4dA==", b = "eQ==" }, secret.data)
      assert.is_nil(secret.stringData)
    end)

    it("drops empty metadata and data", function()
      local made = create(CONFIG_MAP, { data = {} }, { labels = {}, finalizers = json.array() })
      assert.same({}, { made.data, made.metadata.labels, made.metadata.finalizers })
    end)

    it("keeps a custom object's empty lists and maps apart", function()
      local made = create(WIDGET, { spec = { list = json.array(), map = {} } })
      assert.equal('{"list":[],"map":{}}', json.encode(made.spec))
    end)

    it("labels a namespace with its name", function()
      assert.same({ ["kubernetes.io/metadata.name"] = name }, create("v1/Namespace").metadata.labels)
      assert.is_nil(get("v1/Namespace").metadata.namespace)
    end)

    it("refuses bad names, labels and owners", function()
      local function owner(uid)
        return { apiVersion = "v1", kind = "Pod", name = uid, uid = uid, controller = true }
      end
      for _, metadata in ipairs({
        { labels = { a = ("x"):rep(64) } },
        { labels = { a = "a/b" } },
        { ownerReferences = { owner("a"), owner("b") } },
      }) do
        assert.same({ 422, "Invalid" }, failure(send("POST", CONFIG_MAP, object(CONFIG_MAP, nil, metadata))))
      end
      name = "Upper_case"
      assert.same({ 422, "Invalid" }, failure(send("POST", CONFIG_MAP, object(CONFIG_MAP))))
    end)

    it("refuses values of the wrong type", function()
      assert.equal(400, (send("POST", CONFIG_MAP, object(CONFIG_MAP, { data = { n = 1 } }))))
      assert.equal(500, (apply(CONFIG_MAP, { data = { n = 1 } })))
      assert.equal(500, (apply(CONFIG_MAP, nil, { finalizers = {} })))
      create(CONFIG_MAP)
      assert.equal(422, (patch(CONFIG_MAP, "merge", { data = { n = 1 } })))
    end)
  end)

  describe("reading", function()
    it("says that an object is missing", function()
      assert.same({ 404, "NotFound" }, failure(send("GET", CONFIG_MAP)))
    end)

    it("lists by label, in order of name", function()
      for suffix, tier in pairs({ c = "web", a = "db", b = "cache" }) do
        name = "listed-" .. suffix
        create(CONFIG_MAP, nil, { labels = { tier = tier } })
      end
      name = nil
      local list = must(send("GET", CONFIG_MAP, nil, { query = "labelSelector=tier%20in%20(web%2Cdb)" }))
      assert.same({ "listed-a", "listed-c" }, column(column(list.items, "metadata"), "name"))
    end)
  end)

  describe("generation", function()
    it("counts changes outside metadata and status", function()
      assert.equal(1, create(WIDGET, { spec = { size = 1 } }).metadata.generation)
      must(patch(WIDGET, "merge", { metadata = { labels = { a = "b" } } }))
      must(patch(WIDGET, "merge", { status = { ready = true } }, "status"))
      assert.equal(2, must(patch(WIDGET, "merge", { spec = { size = 2 } })).metadata.generation)
    end)

    it("counts a Deployment's annotations", function()
      create(DEPLOYMENT, deployment(container("web")))
      local patched = must(patch(DEPLOYMENT, "merge", { metadata = { annotations = { a = "b" } } }))
      assert.equal(2, patched.metadata.generation)
    end)

    it("is absent from Services and ConfigMaps", function()
      assert.is_nil(create("v1/Service", { spec = { ports = { { port = 80 } } } }).metadata.generation)
      assert.is_nil(create(CONFIG_MAP).metadata.generation)
    end)
  end)

  describe("status", function()
    it("is ignored by the main resource", function()
      assert.is_nil(create(WIDGET, { status = { ready = true } }).status)
      assert.is_nil(must(patch(WIDGET, "merge", { status = { ready = true } })).status)
      assert.is_nil(must(apply(WIDGET, { status = { ready = true } })).status)
    end)

    it("is all that the subresource writes", function()
      create(WIDGET, { spec = { size = 1 } })
      local body = { metadata = { labels = { a = "b" } }, spec = { size = 2 }, status = { ready = true } }
      local live = must(patch(WIDGET, "merge", body, "status"))
      assert.same({ { size = 1 }, { ready = true } }, { live.spec, live.status, live.metadata.labels })
    end)

    it("is missing with its object, and from kinds that have none", function()
      assert.equal(404, (apply(WIDGET, { status = {} }, nil, { subresource = "status" })))
      create(CONFIG_MAP)
      assert.equal(404, (patch(CONFIG_MAP, "merge", {}, "status")))
    end)

    it("ignores a wrong uid on a custom object only", function()
      local body = { metadata = { uid = "other" }, status = { replicas = 1 } }
      create(WIDGET)
      assert.equal(200, (patch(WIDGET, "merge", body, "status")))
      create(DEPLOYMENT, deployment(container("web")))
      assert.equal(422, (patch(DEPLOYMENT, "merge", body, "status")))
    end)

    it("drops what an applier stops sending", function()
      create(WIDGET)
      must(apply(WIDGET, { status = { a = 1, b = 2 } }, nil, { subresource = "status" }))
      must(apply(WIDGET, { spec = { size = 1 } }))
      assert.same(
        { b = 2 },
        must(apply(WIDGET, { status = { b = 2 } }, nil, { subresource = "status" })).status
      )
    end)
  end)

  describe("replacing", function()
    it("needs the current version", function()
      local live = create(CONFIG_MAP, { data = { a = "1" } })
      live.data = { b = "2" }
      assert.same({ b = "2" }, must(send("PUT", CONFIG_MAP, live)).data)
      assert.same({ 409, "Conflict" }, failure(send("PUT", CONFIG_MAP, live)))
    end)
  end)

  describe("a merge patch", function()
    it("merges maps, replaces lists and removes nulls", function()
      create(WIDGET, { spec = { a = 1, b = 2, list = { 1, 2 } } })
      local live = must(patch(WIDGET, "merge", { spec = { a = json.null, c = 3, list = { 3 } } }))
      assert.same({ b = 2, c = 3, list = { 3 } }, live.spec)
    end)

    it("keeps the version if it changes nothing", function()
      local made = create(CONFIG_MAP, { data = { a = "1" } })
      assert.same(made, must(patch(CONFIG_MAP, "merge", { data = { a = "1" } })))
    end)

    it("is guarded by a version or a uid", function()
      for _, kind in ipairs({ CONFIG_MAP, WIDGET }) do
        create(kind)
        assert.same(
          { 409, "Conflict" },
          failure(patch(kind, "merge", { metadata = { resourceVersion = "1" } }))
        )
        assert.same({ 422, "Invalid" }, failure(patch(kind, "merge", { metadata = { uid = "other" } })))
      end
    end)

    it("does not create", function()
      assert.equal(404, (patch(CONFIG_MAP, "merge", {})))
    end)
  end)

  describe("a JSON Patch", function()
    it("runs each operation in turn", function()
      create(WIDGET, { spec = { list = { 1, 2 }, ["a/b"] = 1, old = "x" } })
      local live = must(patch(WIDGET, "json", {
        { op = "test", path = "/spec/list/1", value = 2 },
        { op = "test", path = "/spec/absent", value = json.null },
        { op = "add", path = "/spec/list/0", value = 0 },
        { op = "add", path = "/spec/list/-", value = 3 },
        { op = "remove", path = "/spec/list/1" },
        { op = "replace", path = "/spec/a~1b", value = false },
        { op = "replace", path = "/spec/fresh", value = 1 },
        { op = "move", from = "/spec/old", path = "/spec/new" },
        { op = "copy", from = "/spec/new", path = "/spec/twin" },
      }))
      assert.same({ list = { 0, 2, 3 }, ["a/b"] = false, fresh = 1, new = "x", twin = "x" }, live.spec)
    end)

    it("changes nothing if a step fails", function()
      local made = create(WIDGET, { spec = { size = 1 } })
      for _, step in ipairs({
        { op = "test", path = "/metadata/uid", value = "other" },
        { op = "remove", path = "/spec/absent" },
        { op = "add", path = "/spec/absent/deeper", value = 1 },
      }) do
        local steps = { { op = "replace", path = "/spec/size", value = 2 }, step }
        assert.same({ 422, "Invalid" }, failure(patch(WIDGET, "json", steps)))
      end
      assert.same(made, get(WIDGET))
    end)

    it("conflicts if it sets a stale version", function()
      create(WIDGET)
      local steps = { { op = "replace", path = "/metadata/resourceVersion", value = "1" } }
      assert.same({ 409, "Conflict" }, failure(patch(WIDGET, "json", steps)))
      assert.same({ 409, "Conflict" }, failure(patch(WIDGET, "json", steps, "status")))
    end)
  end)

  describe("a strategic merge patch", function()
    local function containers(...)
      local body = { spec = { template = { spec = { containers = { ... } } } } }
      return must(patch(DEPLOYMENT, "strategic-merge", body)).spec.template.spec.containers
    end

    it("merges containers and their variables by name", function()
      create(DEPLOYMENT, deployment(container("a", { { name = "X", value = "1" } }), container("b")))
      local merged = containers({ name = "a", env = { { name = "Y", value = "2" } } }, container("c"))
      assert.same({ "a", "c", "b" }, column(merged, "name"))
      assert.same({ { name = "Y", value = "2" }, { name = "X", value = "1" } }, merged[1].env)
      assert.same({ "a", "b" }, column(containers({ name = "c", ["$patch"] = "delete" }), "name"))
    end)

    it("merges conditions by type", function()
      create("v1/Node")
      local function conditions(...)
        return must(patch("v1/Node", "strategic-merge", { status = { conditions = { ... } } }, "status"))
      end
      conditions({ type = "A", status = "True" }, { type = "B", status = "True" })
      assert.same(
        { "True", "False" },
        column(conditions({ type = "B", status = "False" }).status.conditions, "status")
      )
    end)

    it("adds to and takes from finalizers", function()
      create(CONFIG_MAP, nil, { finalizers = { "a.b/one", "a.b/two" } })
      must(patch(CONFIG_MAP, "strategic-merge", { metadata = { finalizers = { "a.b/new" } } }))
      local body = { metadata = { ["$deleteFromPrimitiveList/finalizers"] = { "a.b/one" } } }
      assert.same(
        { "a.b/new", "a.b/two" },
        must(patch(CONFIG_MAP, "strategic-merge", body)).metadata.finalizers
      )
    end)

    it("is not for custom kinds", function()
      create(WIDGET)
      assert.equal(415, (patch(WIDGET, "strategic-merge", {})))
    end)
  end)

  describe("an apply", function()
    it("creates, and then changes nothing", function()
      local status, made = apply(CONFIG_MAP, { data = { a = "1" } })
      assert.equal(201, status)
      assert.same({ 200, made }, { apply(CONFIG_MAP, { data = { a = "1" } }) })
    end)

    it("records the fields it sent", function()
      local web = container("web", { { name = "X", value = "1" } })
      web.ports, web.args = { { containerPort = 80 } }, { "-v" }
      local live = must(apply(DEPLOYMENT, deployment(web), {
        finalizers = { "a.b/c" },
        ownerReferences = { { apiVersion = "v1", kind = "Pod", name = "p", uid = "u" } },
      }))
      local web_fields = {
        ["."] = {},
        ["f:name"] = {},
        ["f:image"] = {},
        ["f:args"] = {},
        ["f:env"] = { ['k:{"name":"X"}'] = { ["."] = {}, ["f:name"] = {}, ["f:value"] = {} } },
        ["f:ports"] = {
          ['k:{"containerPort":80,"protocol":"TCP"}'] = { ["."] = {}, ["f:containerPort"] = {} },
        },
      }
      assert.same({
        ["f:metadata"] = {
          ["f:finalizers"] = { ['v:"a.b/c"'] = {} },
          ["f:ownerReferences"] = { ['k:{"uid":"u"}'] = {} },
        },
        ["f:spec"] = {
          ["f:selector"] = {},
          ["f:template"] = {
            ["f:metadata"] = { ["f:labels"] = { ["f:app"] = {} } },
            ["f:spec"] = { ["f:containers"] = { ['k:{"name":"web"}'] = web_fields } },
          },
        },
      }, fields_of(live, "one"))
    end)

    it("drops what it stops sending, unless another sends it too", function()
      must(apply(CONFIG_MAP, { data = { a = "1", b = "2", c = "3" } }, { labels = { x = "y" } }))
      must(apply(CONFIG_MAP, { data = { b = "2" } }, nil, { manager = "two" }))
      local live = must(apply(CONFIG_MAP, { data = { c = "3" } }))
      assert.same({ { b = "2", c = "3" } }, { live.data, live.metadata.labels })
    end)

    it("drops a map once nothing is left in it", function()
      must(apply(WIDGET, { spec = { size = 1, extra = { a = 1 } } }))
      assert.same({ size = 1 }, must(apply(WIDGET, { spec = { size = 1 } })).spec)
    end)

    it("leaves what an update wrote", function()
      create(CONFIG_MAP, { data = { a = "1" } })
      must(apply(CONFIG_MAP, { data = { a = "1", b = "2" } }))
      assert.same({ a = "1" }, must(apply(CONFIG_MAP)).data)
    end)

    it("loses a field that another changes or removes", function()
      must(apply(CONFIG_MAP, { data = { a = "1", b = "2", c = "3" } }))
      local live = must(patch(CONFIG_MAP, "merge", { data = { a = "other", b = json.null } }))
      assert.same({ ["f:data"] = { ["f:c"] = {} } }, fields_of(live, "one"))
    end)

    it("takes another's field only by force", function()
      must(apply(CONFIG_MAP, { data = { a = "1" } }))
      local rival = { manager = "two", gently = true }
      assert.same({ 409, "Conflict" }, failure(apply(CONFIG_MAP, { data = { a = "2" } }, nil, rival)))
      local live = must(apply(CONFIG_MAP, { data = { a = "2" } }, nil, { manager = "two" }))
      assert.same({ { a = "2" } }, { live.data, fields_of(live, "one") })
    end)

    it("shares a keyed list item by item", function()
      local function names(live)
        return column(live.spec.template.spec.containers, "name")
      end
      must(apply(DEPLOYMENT, deployment(container("a"), container("b"))))
      assert.same(
        { "a", "b", "c" },
        names(must(apply(DEPLOYMENT, deployment(container("c")), nil, { manager = "two" })))
      )
      assert.same(
        { "b", "c", "a" },
        names(must(apply(DEPLOYMENT, deployment(container("b"), container("a")))))
      )
      assert.same({ "b", "c" }, names(must(apply(DEPLOYMENT, deployment(container("b"))))))
    end)

    it("replaces any other list whole", function()
      must(apply(WIDGET, { spec = { list = { { name = "a" } } } }))
      local live = must(apply(WIDGET, { spec = { list = { { name = "b" } } } }, nil, { manager = "two" }))
      assert.same({ { name = "b" } }, live.spec.list)
    end)

    it("with version 1 creates, but never updates", function()
      assert.equal(201, (apply(CONFIG_MAP, nil, { resourceVersion = "1" })))
      assert.same({ 409, "Conflict" }, failure(apply(CONFIG_MAP, nil, { resourceVersion = "1" })))
    end)

    it("with a uid neither creates nor touches a successor", function()
      assert.same({ 409, "Conflict" }, failure(apply(CONFIG_MAP, nil, { uid = "gone" })))
      local made = create(CONFIG_MAP)
      assert.same({ 422, "Invalid" }, failure(apply(CONFIG_MAP, nil, { uid = "gone" })))
      assert.equal(200, (apply(CONFIG_MAP, nil, { uid = made.metadata.uid })))
    end)
  end)

  describe("deleting", function()
    it("honours preconditions", function()
      local made = create(CONFIG_MAP)
      for _, wrong in ipairs({ { uid = "other" }, { resourceVersion = "1" } }) do
        assert.same({ 409, "Conflict" }, failure(send("DELETE", CONFIG_MAP, { preconditions = wrong })))
      end
      local answer = must(send("DELETE", CONFIG_MAP, { preconditions = { uid = made.metadata.uid } }))
      assert.same({ "Status", made.metadata.uid }, { answer.kind, answer.details.uid })
      assert.equal(404, (send("DELETE", CONFIG_MAP)))
    end)

    it("waits for finalizers, and takes no new ones", function()
      create(WIDGET, nil, { finalizers = { "a.b/c" } })
      local marked = must(send("DELETE", WIDGET)).metadata
      assert.is_string(marked.deletionTimestamp)
      assert.equal(2, marked.generation)
      assert.equal(422, (patch(WIDGET, "merge", { metadata = { finalizers = { "a.b/c", "a.b/d" } } })))
      local last = must(patch(WIDGET, "merge", { metadata = { finalizers = json.null } }))
      assert.equal(marked.resourceVersion, last.metadata.resourceVersion)
      assert.equal(404, (send("GET", WIDGET)))
    end)

    it("closes a terminating namespace to new objects", function()
      create("v1/Namespace", nil, { finalizers = { "a.b/c" } })
      must(send("DELETE", "v1/Namespace"))
      local body = json.encode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "late" } })
      local request = { method = "POST", kind = CONFIG_MAP, namespace = name, body = body }
      request.content_type = "application/json"
      api.wait(function()
        return api.request(request) == 403
      end)
    end)
  end)

  describe("a watch", function()
    local function await(read, wanted)
      local events
      api.wait(function()
        events = read()
        return #events >= wanted
      end)
      return events
    end

    it("sees an object leave its selector as a deletion, with the old labels", function()
      local read = api.watch(CONFIG_MAP, "watched=" .. name)
      create(CONFIG_MAP, nil, { labels = { watched = name } })
      must(patch(CONFIG_MAP, "merge", { metadata = { labels = { watched = name } } }))
      local left = must(patch(CONFIG_MAP, "merge", { metadata = { labels = { watched = "no" } } }))
      local events = await(read, 2)
      assert.same({ "ADDED", "DELETED" }, column(events, "type"))
      local last = events[2].object.metadata
      assert.same({ name, left.metadata.resourceVersion }, { last.labels.watched, last.resourceVersion })
    end)

    it("sees the last finalizer on the deleted object", function()
      local read = api.watch(WIDGET, "watched=" .. name)
      create(WIDGET, nil, { finalizers = { "a.b/c" }, labels = { watched = name } })
      must(send("DELETE", WIDGET))
      must(patch(WIDGET, "merge", { metadata = { finalizers = json.null } }))
      local events = await(read, 3)
      assert.same({ "ADDED", "MODIFIED", "DELETED" }, column(events, "type"))
      assert.same({ "a.b/c" }, events[3].object.metadata.finalizers)
    end)
  end)
end)
