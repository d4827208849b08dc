-- For wrk. The arguments are a file that holds one request, the number of sessions, and a seed.
local requests = {}

function init(args)
    local file = assert(io.open(args[1], "rb"))
    local template = file:read("*a")
    file:close()
    for session = 1, tonumber(args[2]) do
        requests[session] = template:gsub("SESSION", "session-" .. session)
    end
    math.randomseed(tonumber(args[3]))
end

function request()
    return requests[math.random(#requests)]
end

function done(summary)
    local errors = summary.errors
    print(string.format(
        '{"requests":%d,"microseconds":%d,"errors":{"connect":%d,"read":%d,"write":%d,"status":%d,"timeout":%d}}',
        summary.requests, summary.duration, errors.connect, errors.read, errors.write, errors.status, errors.timeout))
end
