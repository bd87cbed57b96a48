-- Times are Unix seconds, and durations are seconds; both may have a fraction.
local errors = require("moonloop.internal.errors")
local native = require("moonloop.internal.time")

local M = {}

local floor = math.floor

local DAY = 86400
local DAYS_BEFORE_MONTH = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365 }
local NANOSECONDS =
  { ns = 1, us = 1e3, ["µs"] = 1e3, ["μs"] = 1e3, ms = 1e6, s = 1e9, m = 60e9, h = 3600e9 }

---How many leap days came before that year.
---@param year number
---@return number
local function leap_days(year)
  return floor((year - 1) / 4) - floor((year - 1) / 100) + floor((year - 1) / 400)
end

---Days from 1970 to the first of a month, which may be 13.
---@param year number
---@param month number
---@return number
local function month_start(year, month)
  local leaps = leap_days(month > 2 and year + 1 or year) - leap_days(1970)
  return (year - 1970) * 365 + leaps + DAYS_BEFORE_MONTH[month]
end

---@param days number since 1970
---@return number year
---@return number month
---@return number day
local function date_of(days)
  local year, month = 1971 + floor(days / 365.2425), 12
  while month_start(year, 1) > days do
    year = year - 1
  end
  while month_start(year, month) > days do
    month = month - 1
  end
  return year, month, days - month_start(year, month) + 1
end

---@param text any
---@param wanted string
---@return nil
---@return ml.Error
local function invalid(text, wanted)
  local shown = type(text) == "string" and ("'%s'"):format(text) or "a value that is not text"
  return nil, errors.new("Invalid", ("%s is not %s"):format(shown, wanted))
end

---The time now. In specs it is that of the fake clock.
---@return number
function M.now()
  return require("moonloop.internal.clock").now()
end

---RFC 3339 in UTC, as Kubernetes writes it: "2026-01-02T03:04:05Z".
---@param seconds? number by default, now
---@param options? { digits?: integer } digits of the fraction, up to 6 (0)
---@return string
function M.format(seconds, options)
  seconds = seconds or M.now()
  local digits = options and options.digits or 0
  if
    type(seconds) ~= "number"
    or not (seconds >= month_start(0, 1) * DAY and seconds < month_start(10000, 1) * DAY)
  then
    error("expected Unix seconds in the years 0 to 9999", 2)
  elseif digits % 1 ~= 0 or digits < 0 or digits > 6 then
    error("digits must be a whole number from 0 to 6", 2)
  end
  -- Rounded to microseconds first, since a double holds .678 as .67799997.
  local whole = floor(seconds)
  local micro = math.min(floor((seconds - whole) * 1e6 + 0.5), 999999)
  local fraction = digits > 0 and (".%06d"):format(micro):sub(1, digits + 1) or ""
  local year, month, day = date_of(floor(whole / DAY))
  local hour, minute, second = floor(whole % DAY / 3600), floor(whole % 3600 / 60), whole % 60
  return ("%04d-%02d-%02dT%02d:%02d:%02d%sZ"):format(year, month, day, hour, minute, second, fraction)
end

---Reads RFC 3339, with any fraction and offset. nil and null give an error too.
---@param text any
---@return number? seconds
---@return ml.Error?
function M.parse(text)
  local seconds = type(text) == "string" and native.parse(text)
  if not seconds then
    return invalid(text, "an RFC 3339 time, such as 2026-01-02T03:04:05Z")
  end
  return seconds
end

---@param text string
---@return number?
local function read_duration(text)
  local sign, rest = text:match("^([+-]?)(.*)$")
  if rest == "0" then
    return 0
  end
  local total = 0
  repeat
    local digits, unit, after = rest:match("^([%d.]+)([^%d.]+)(.*)$")
    local amount, scale = digits and tonumber(digits), NANOSECONDS[unit]
    if not amount or not scale then
      return nil
    end
    total, rest = total + amount * scale, after
  until rest == ""
  if total <= 2 ^ 63 then
    return (sign == "-" and 0 - total or total) / 1e9
  end
end

---Reads a Go duration, such as "1m30s", "1.5h" or "250ms".
---@param text any
---@return number? seconds
---@return ml.Error?
function M.duration(text)
  local seconds = type(text) == "string" and read_duration(text)
  if not seconds then
    return invalid(text, "a duration, such as 1m30s; the units are h, m, s, ms, us and ns")
  end
  return seconds
end

return M
