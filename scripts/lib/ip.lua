-- IPv4 and IPv6 addresses and blocks. An address is a list of 4 or 16 bytes.
local M = {}

---@param text string
---@return integer[]?
local function parse_v4(text)
  local bytes = {}
  for i, digits in ipairs({ text:match("^(%d+)%.(%d+)%.(%d+)%.(%d+)$") }) do
    bytes[i] = tonumber(digits)
    if bytes[i] > 255 then
      return nil
    end
  end
  return bytes[1] and bytes
end

---@param text string groups of hexadecimal digits, with colons between
---@return integer[]?
local function parse_groups(text)
  local bytes = {}
  for group in (text == "" and "" or text .. ":"):gmatch("([^:]*):") do
    if not group:find("^%x%x?%x?%x?$") then
      return nil
    end
    local value = tonumber(group, 16)
    bytes[#bytes + 1] = math.floor(value / 256)
    bytes[#bytes + 1] = value % 256
  end
  return bytes
end

---@param text string
---@return integer[]?
local function parse_v6(text)
  local before, after = text:match("^(.-)::(.*)$")
  local bytes, tail = parse_groups(before or text), parse_groups(after or "")
  if not bytes or not tail or (before and #bytes + #tail >= 16) or (not before and #bytes ~= 16) then
    return nil
  end
  for i = #bytes + 1, 16 do
    bytes[i] = tail[i - 16 + #tail] or 0
  end
  return bytes
end

---@param text string
---@return integer[]?
local function parse(text)
  return parse_v4(text) or parse_v6(text)
end

---The shortest form, as RFC 5952 has it.
---@param bytes integer[]
---@return string
local function format(bytes)
  if #bytes == 4 then
    return table.concat(bytes, ".")
  end
  local groups, run, longest, last = {}, 0, 1, nil
  for i = 1, 8 do
    groups[i] = ("%x"):format(bytes[2 * i - 1] * 256 + bytes[2 * i])
    run = groups[i] == "0" and run + 1 or 0
    if run > longest then
      longest, last = run, i
    end
  end
  if not last then
    return table.concat(groups, ":")
  end
  return table.concat(groups, ":", 1, last - longest) .. "::" .. table.concat(groups, ":", last + 1)
end

---@param byte integer
---@param position integer its place in the address
---@param length integer the bits of the address to keep
---@return integer
local function masked(byte, position, length)
  return byte - byte % 2 ^ math.max(0, math.min(8, 8 * position - length))
end

---@param cidr string
---@return integer[]? network
---@return integer length
local function parse_block(cidr)
  local address, digits = cidr:match("^(.+)/(%d+)$")
  local bytes, length = address and parse(address), tonumber(digits) or 0
  if not bytes or length > 8 * #bytes then
    return nil, 0
  end
  for i, byte in ipairs(bytes) do
    bytes[i] = masked(byte, i, length)
  end
  return bytes, length
end

---An address in its shortest form; nil if it is not one.
---@param address string
---@return string?
function M.canonical(address)
  local bytes = parse(address)
  return bytes and format(bytes)
end

---A block in its shortest form, with no host bits; nil if it is not one.
---@param cidr string
---@return string?
function M.canonical_block(cidr)
  local network, length = parse_block(cidr)
  return network and format(network) .. "/" .. length
end

---@param bytes integer[]
---@param network integer[]
---@param length integer
---@return boolean
local function within(bytes, network, length)
  for i, byte in ipairs(bytes) do
    if masked(byte, i, length) ~= network[i] then
      return false
    end
  end
  return #bytes == #network
end

---A test for whether an address is in any of the blocks.
---@param cidrs string[]
---@return fun(address: string): boolean
function M.in_any(cidrs)
  local blocks = {}
  for i, cidr in ipairs(cidrs) do
    local network, length = parse_block(cidr)
    blocks[i] = { network = network or {}, length = length }
  end
  return function(address)
    local bytes = parse(address)
    for _, block in ipairs(blocks) do
      if bytes and within(bytes, block.network, block.length) then
        return true
      end
    end
    return false
  end
end

return M
