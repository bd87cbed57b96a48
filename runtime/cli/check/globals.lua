-- Finds the globals that a chunk uses, from its bytecode.

local bit = require("bit")
local util = require("jit.util")

local M = {}

local function opcode(instruction)
  return bit.band(instruction, 0xff)
end

-- Opcodes are numbered differently from one LuaJIT release to the next.
local GET = opcode(util.funcbc(assert(loadstring("return x")), 1))
local SET = opcode(util.funcbc(assert(loadstring("x = 1")), 2))

local function scan(fn, reads, written)
  local info = util.funcinfo(fn)
  for pc = 1, info.bytecodes - 1 do
    local instruction = util.funcbc(fn, pc) --[[@as integer]]
    local op = opcode(instruction)
    if op == GET or op == SET then
      local name = util.funck(fn, -bit.rshift(instruction, 16) - 1)
      if op == GET then
        reads[#reads + 1] = { name = name, line = util.funcinfo(fn, pc).currentline }
      else
        written[name] = true
      end
    end
  end
  for i = 1, info.gcconsts do
    local constant = util.funck(fn, -i)
    if type(constant) == "proto" then
      scan(constant, reads, written)
    end
  end
end

---Reads of globals that are neither in `defined` nor set by the chunk itself, by line.
---@param chunk function
---@param defined table<string, any>
---@return { name: string, line: integer }[]
function M.undefined(chunk, defined)
  local reads, written, found = {}, {}, {}
  scan(chunk, reads, written)
  for _, read in ipairs(reads) do
    if not (defined[read.name] or written[read.name]) then
      found[#found + 1] = read
    end
  end
  table.sort(found, function(a, b)
    return a.line < b.line or (a.line == b.line and a.name < b.name)
  end)
  return found
end

return M
