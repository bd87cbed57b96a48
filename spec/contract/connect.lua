-- Gives the contract suite its server.
local Server = require("moonloop.testing.server")
local json = require("moonloop.json")
local kinds = require("moonloop.testing.server.kinds")
local time = require("moonloop.time")

local function in_memory()
  local server = Server.new(time.format)
  return {
    request = function(request)
      local status, answer = server:request(request)
      return status, json.decode(json.encode(answer))
    end,
    watch = function(filter)
      local events = {}
      server.store:watch(kinds.of(filter.kind).id, filter, function(event, object)
        table.insert(events, { deleted = event == "DELETED", object = object })
      end)
      return events
    end,
    wait = function(done)
      assert(done(), "it has not happened")
    end,
    close = function() end,
  }
end

return in_memory
