-- The Query protocol: forms out, XML back.
local moonloop = require("moonloop")
local url = require("moonloop.url")
local xml = require("moonloop.xml")

local M = {}

---@param fields string[] added to
---@param name string
---@param value any
local function flatten(fields, name, value)
  if type(value) ~= "table" then
    fields[#fields + 1] = name .. "=" .. url.escape(tostring(value))
    return
  end
  for key, item in (value[1] and ipairs or moonloop.sorted_pairs)(value) do
    flatten(fields, name .. "." .. key, item)
  end
end

---Tables nest with dots, and lists count from 1: `{ A = { { B = 2 } } }` is `A.1.B=2`.
---@param service aws.Service
---@param action string
---@param params table
---@return string
function M.encode(service, action, params)
  local fields = { "Action=" .. action, "Version=" .. service.version }
  for name, value in moonloop.sorted_pairs(params) do
    flatten(fields, name, value)
  end
  return table.concat(fields, "&")
end

---Only a whole answer to this very action is a result. AWS's error code becomes the `reason`.
---@param action string
---@param response ml.HttpResponse
---@return ml.XmlElement? result the `ACTIONResult` element, or the root where there is none, as in EC2
---@return ml.Error?
function M.decode(action, response)
  local root = xml.decode(response.body)
  if response.status == 200 and root and root.name == action .. "Response" then
    return xml.child(root, action .. "Result") or root
  end
  local failure = xml.child(root, "Error") or xml.child(root, "Errors/Error")
  local code = xml.text(failure, "Code")
  local err
  if code then
    err = moonloop.error(code, ("%s: %s"):format(action, xml.text(failure, "Message") or code))
  else
    err =
      moonloop.error("BadResponse", ("%s: HTTP %d with no answer from AWS"):format(action, response.status))
  end
  err.code = response.status
  return nil, err
end

return M
