-- For redis_exporter's --script option, since it passes on only the INFO fields that it knows.
-- Each number of INFO bf becomes redis_script_values{key="bf_..."}.
local fields = {}
for name, value in string.gmatch(redis.call("INFO", "bf"), "(bf_[%w_]+):(%d+)\r") do
  table.insert(fields, name)
  table.insert(fields, value)
end
return fields
