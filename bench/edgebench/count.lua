-- Makes wrk count its requests in a mapped file, so that any part of its run can be measured.
-- Arguments: the file, the path, how many numbers may replace the path's %d (or 0), how many
-- addresses X-Real-IP may name (or 0), and how the numbers are drawn; then perhaps a file to POST.
local ffi = require("ffi")
ffi.cdef([[
int getpid(void);
int open(const char *path, int flags);
void *mmap(void *address, size_t length, int protection, int flags, int descriptor, long offset);
]])
local O_RDWR, PROT_READ_WRITE, MAP_SHARED = 2, 3, 1
local counter, path, order
local requests = {}

function init(args)
    local file = ffi.C.open(args[1], O_RDWR)
    counter = ffi.cast("double *", ffi.C.mmap(nil, 8, PROT_READ_WRITE, MAP_SHARED, file, 0))
    local choices = tonumber(args[3])
    path, order = args[2], args[5]
    math.randomseed(ffi.C.getpid())
    if args[6] then
        wrk.method, wrk.body = "POST", io.open(args[6], "rb"):read("*a")
    end
    requests[1] = wrk.format()
    for number = 1, choices do
        requests[number] = wrk.format(nil, args[2]:format(number - 1))
    end
    for number = 1, tonumber(args[4]) do
        local address = ("10.%d.%d.%d"):format(number / 65536, number / 256 % 256, number % 256)
        requests[number] = wrk.format(nil, nil, { ["X-Real-IP"] = address })
    end
end

function request()
    counter[0] = counter[0] + 1
    if order == "counted" then
        -- Each run is a process of its own, so no two ask for the same.
        return wrk.format(nil, path:format(ffi.C.getpid() * 1e8 + counter[0]))
    elseif order == "skewed" then
        -- Zipf's distribution: the chance of a number falls as its inverse.
        return requests[math.floor((#requests + 1) ^ math.random())]
    end
    return requests[math.random(#requests)]
end

function done(summary)
    local errors = summary.errors
    local broken = errors.connect + errors.read + errors.write + errors.timeout
    print(("result %d %d %d"):format(summary.requests, errors.status, broken))
end
