-- Makes wrk count its requests in a mapped file, so that any part of its run can be measured.
-- Arguments: the file, the path, how many numbers may replace the path's %d (or 0), and how many
-- addresses X-Real-IP may name (or 0); then perhaps a file to POST.
local ffi = require("ffi")
ffi.cdef([[
int open(const char *path, int flags);
void *mmap(void *address, size_t length, int protection, int flags, int descriptor, long offset);
]])
local O_RDWR, PROT_READ_WRITE, MAP_SHARED = 2, 3, 1
local counter
local requests = {}

function init(args)
    local file = ffi.C.open(args[1], O_RDWR)
    counter = ffi.cast("double *", ffi.C.mmap(nil, 8, PROT_READ_WRITE, MAP_SHARED, file, 0))
    local choices = tonumber(args[3])
    if args[5] then
        wrk.method, wrk.body = "POST", io.open(args[5], "rb"):read("*a")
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
    return requests[math.random(#requests)]
end

function done(summary)
    local errors = summary.errors
    local broken = errors.connect + errors.read + errors.write + errors.timeout
    print(("result %d %d %d"):format(summary.requests, errors.status, broken))
end
