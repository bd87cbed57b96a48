---@meta moonloop.metrics
-- A script's own Prometheus metrics. Their values outlive a reload, which may declare them again.
-- Each update returns false if it was dropped because the metric has too many series.

local M = {}

---@alias ml.MetricLabels table<string, string|number|boolean>

---@class ml.Counter
---@field inc fun(self: ml.Counter, labels?: ml.MetricLabels): boolean
---@field add fun(self: ml.Counter, amount: number, labels?: ml.MetricLabels): boolean

---@class ml.Gauge: ml.Counter
---@field set fun(self: ml.Gauge, value: number, labels?: ml.MetricLabels): boolean

---@class ml.Histogram
---@field observe fun(self: ml.Histogram, value: number, labels?: ml.MetricLabels): boolean

---@param name string
---@param help string
---@return ml.Counter
function M.counter(name, help) end

---@param name string
---@param help string
---@return ml.Gauge
function M.gauge(name, help) end

---@param name string
---@param help string
---@param buckets? number[] rising upper bounds; by default ones that suit seconds
---@return ml.Histogram
function M.histogram(name, help, buckets) end

---All of the process's metrics, as /metrics shows them.
---@return string
function M.render() end

return M
