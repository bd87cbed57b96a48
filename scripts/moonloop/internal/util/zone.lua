-- Time zones, from the system's files in the format of RFC 8536. The C library can convert only in the zone
-- that TZ names, and changing that variable is unsafe once there are threads.
local system = require("moonloop.internal.util.system")

local M = {}

local FOLDER = "/usr/share/zoneinfo/"
local HOUR, DAY, HEADER = 3600, 86400, 44

---The offset from UTC at a time, and when it may next change.
---@alias ml.internal.Zone fun(at: integer): offset: integer, ends: number

---@param offset integer
---@return ml.internal.Zone
local function fixed(offset)
  return function()
    return offset, math.huge
  end
end

---@type table<string, ml.internal.Zone>
local known = { UTC = fixed(0) }

---@param data string
---@param at integer
---@param size integer
---@return integer signed with the most significant byte first
local function integer(data, at, size)
  local value = (data:byte(at) + 128) % 256 - 128
  for i = at + 1, at + size - 1 do
    value = value * 256 + data:byte(i)
  end
  return value
end

---@param text string such as "-3:30"
---@return integer
local function seconds_of(text)
  local sign, hours, minutes, seconds = text:match("^([+-]?)(%d+):?(%d*):?(%d*)$")
  return (sign == "-" and -1 or 1) * (hours * HOUR + (tonumber(minutes) or 0) * 60 + (tonumber(seconds) or 0))
end

---@param year integer
---@param month integer up to 13
---@return integer days from 1970 to its first
local function days_to(year, month)
  -- Years are counted from March, which puts a leap day last.
  local years, months = year - (month < 3 and 1 or 0), (month + 9) % 12
  local leaps = math.floor(years / 4) - math.floor(years / 100) + math.floor(years / 400)
  return years * 365 + leaps + math.floor((153 * months + 2) / 5) - 719468
end

---@param rule string such as "M3.5.0/2": March's last Sunday, at 2:00
---@return fun(year: integer): integer local_time
local function yearly(rule)
  local month, week, weekday, time = rule:match("^M(%d+)%.(%d)%.(%d)/?(.*)$")
  month, time = assert(tonumber(month)), time == "" and 2 * HOUR or seconds_of(time)
  return function(year)
    local first = days_to(year, month)
    local day = first + (weekday - first - 4) % 7 + (week - 1) * 7
    return (day < days_to(year, month + 1) and day or day - 7) * DAY + time
  end
end

---@param footer string the rule for all later years, such as "CET-1CEST,M3.5.0,M10.5.0/3"
---@return ml.internal.Zone
local function by_rule(footer)
  local west, rest = footer:gsub("<.->", "X"):match("^%a+([%d:+-]+)(.*)$")
  local standard = -seconds_of(west)
  if rest == "" then
    return fixed(standard)
  end
  local summer_west, from, to = rest:match("^%a+([%d:+-]*),(.*),(.*)$")
  local summer = summer_west == "" and standard + HOUR or -seconds_of(summer_west)
  local changes = { [standard] = yearly(from), [summer] = yearly(to) }
  return function(at)
    local this_year, offset, ends = os.date("!*t", at).year, standard, math.huge
    for year = this_year - 1, this_year + 1 do
      for before, change in pairs(changes) do
        local when = change(year) - before
        if when > at and when < ends then
          offset, ends = before, when
        end
      end
    end
    return offset, ends
  end
end

---Raises if the file is not whole.
---@param data string
---@return ml.internal.Zone
local function parse(data)
  assert(data:find("^TZif[2-9]"))
  local function count(header, nth)
    return integer(data, header + 16 + 4 * nth, 4)
  end
  -- A copy with times of 32 bits comes first.
  local header = 1 + HEADER
  for nth, size in ipairs({ 1, 1, 8, 5, 6, 1 }) do
    header = header + count(1, nth) * size
  end
  local changes, times = count(header, 4), header + HEADER
  local types = times + changes * 9
  local afterwards = by_rule(data:match("\n([^\n]*)\n$"))
  return function(at)
    local low, high = 0, changes
    while low < high do
      local middle = math.floor((low + high) / 2)
      if at < integer(data, times + middle * 8, 8) then
        high = middle
      else
        low = middle + 1
      end
    end
    if low < changes then
      local type = low > 0 and data:byte(times + changes * 8 + low - 1) or 0
      return integer(data, types + type * 6, 4), integer(data, times + low * 8, 8)
    end
    return afterwards(at)
  end
end

---@param name string such as "Europe/Berlin"
---@return ml.internal.Zone?
---@return string? problem
function M.find(name)
  if not known[name] and name:find("^%u[%w/_+-]*$") and not name:find("//") then
    local ok, zone = pcall(parse, system.read_disk(FOLDER .. name))
    known[name] = ok and zone or nil
  end
  return known[name],
    not known[name] and (M.installed() and "it is unknown" or "tzdata is not installed") or nil
end

---@return boolean
function M.installed()
  return system.read_disk(FOLDER .. "UTC") ~= nil
end

return M
