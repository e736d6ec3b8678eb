/*
 * Each script gets the instance's ID and one packed string, and returns one. Numbers in those are
 * big-endian. Times are the store's own, in microseconds, so instances' clocks need not agree.
 */
#include "modules/fleet/scripts.h"

/* clang-format off */
#define START \
    "local clock = redis.call('TIME')\n" \
    "local now = clock[1] * 1000000 + clock[2]\n" \
    "local me, input, out = ARGV[1], ARGV[2], {}\n" \
    "local function whole(number) return string.format('%.0f', number) end\n"

/*
 * Appends purges to the log, reads those after a position, and notes that the instance lives. The
 * log is the one that the instance knows if it was born at the same time and has the same purge at
 * that position. `lost` is the time of the latest purge that can no longer be read.
 */
static const char poll_script[] = START
    "local log, members = KEYS[1], KEYS[2]\n"
    "local known, position, stamp, current, forgotten, at = struct.unpack('>I8I8I8I8I8', input)\n"
    "local s = redis.call('HMGET', log, 'born', 'first', 'last', 'latest', 'lost', 'drains', 'leases')\n"
    "for i = 1, 7 do s[i] = tonumber(s[i]) or 0 end\n"
    "local born, first, last, latest, lost, drains, leases = unpack(s)\n"
    "local changed = born == 0 or at <= #input or forgotten > lost\n"
    "if born == 0 then born, first = now, 1 end\n"
    "lost = math.max(lost, forgotten)\n"
    "local follows = born == known and position <= last\n"
    "if follows and position >= first then\n"
    "  follows = struct.unpack('>I8', redis.call('HGET', log, whole(position)), 17) == stamp\n"
    "end\n"
    "while at <= #input do\n"
    "  local id, time, purge\n"
    "  id, time, purge, at = struct.unpack('>c16I8I4c0', input, at)\n"
    "  if redis.call('HSETNX', log, 'id' .. id, 1) == 1 then\n"
    "    if time == 0 then time = math.max(now, latest + 1) end\n"
    "    last, latest = last + 1, math.max(latest, time)\n"
    "    redis.call('HSET', log, whole(last), id .. struct.pack('>I8I4', time, #purge) .. purge)\n"
    "  end\n"
    "end\n"
    "while last - first >= 16384 do\n"
    "  local id, time = struct.unpack('>c16I8', redis.call('HGET', log, whole(first)))\n"
    "  redis.call('HDEL', log, whole(first), 'id' .. id)\n"
    "  first, lost = first + 1, math.max(lost, time)\n"
    "end\n"
    "if changed then\n"
    "  redis.call('HSET', log, 'born', whole(born), 'first', whole(first), 'last', whole(last),\n"
    "    'latest', whole(latest), 'lost', whole(lost))\n"
    "end\n"
    "position = math.max(follows and position or 0, first - 1)\n"
    "local size = 0\n"
    "while position < last and #out < 2048 and size < 1048576 do\n"
    "  position = position + 1\n"
    "  out[#out + 1] = redis.call('HGET', log, whole(position))\n"
    "  size = size + #out[#out]\n"
    "end\n"
    "redis.call('ZADD', members, whole(current == 0 and now or current), me)\n"
    "redis.call('ZREMRANGEBYSCORE', members, '-inf', whole(now - 5000000))\n"
    "local slowest = tonumber(redis.call('ZRANGE', members, 0, 0, 'WITHSCORES')[2]) or now\n"
    "return struct.pack('>I8I8I8I8I8I8I8I8I8I8', now, born, follows and 1 or 0, position, last, lost,\n"
    "  drains, leases, redis.call('ZCARD', members), slowest) .. table.concat(out)\n";

/*
 * A key's score is the time at which its bucket is full again. Turns are charged from when the
 * first of them was taken, so that traffic within the rate leaves no wait.
 */
static const char rates_script[] = START
    "local zone, ids, changes = KEYS[1], {}, {}\n"
    "for at = 9, #input, 24 do ids[#ids + 1] = string.sub(input, at, at + 7) end\n"
    "local scores = redis.call('ZMSCORE', zone, unpack(ids))\n"
    "for i, id in ipairs(ids) do\n"
    "  local spent, age = struct.unpack('>I8I8', input, i * 24 - 7)\n"
    "  local full = tonumber(scores[i]) or 0\n"
    "  if spent > 0 then\n"
    "    full = math.max(full, now - age / 1000) + spent / 1000\n"
    "    changes[#changes + 1] = full\n"
    "    changes[#changes + 1] = id\n"
    "  end\n"
    "  out[i] = struct.pack('>I8', math.max(full - now, 0) * 1000)\n"
    "end\n"
    "if #changes > 0 then\n"
    "  redis.call('ZREMRANGEBYSCORE', zone, '-inf', whole(now - 5000000))\n"
    "  redis.call('ZADD', zone, unpack(changes))\n"
    "  redis.call('ZREMRANGEBYRANK', zone, 0, whole(-1 - struct.unpack('>I8', input)))\n"
    "  local latest = tonumber(redis.call('ZRANGE', zone, -1, -1, 'WITHSCORES')[2])\n"
    "  redis.call('PEXPIREAT', zone, whole(latest / 1000 + 5000))\n"
    "end\n"
    "return table.concat(out)\n";

/*
 * Sets an instance's count for each key, and gives the others' total. A count that is not set again
 * in time is a dead instance's, and is taken back.
 */
static const char counts_script[] = START
    "local counts, ends = KEYS[1], KEYS[2]\n"
    "local function set(hold, count)\n"
    "  local id = string.sub(hold, 1, 8)\n"
    "  local found = redis.call('HMGET', counts, hold, id)\n"
    "  local old, total = tonumber(found[1]) or 0, tonumber(found[2]) or 0\n"
    "  local others = math.max(total - old, 0)\n"
    "  if count > 0 then\n"
    "    if count ~= old then redis.call('HSET', counts, hold, count, id, others + count) end\n"
    "    redis.call('ZADD', ends, whole(now + 6000000), hold)\n"
    "  elseif old > 0 then\n"
    "    redis.call('HDEL', counts, hold, id)\n"
    "    redis.call('ZREM', ends, hold)\n"
    "    if others > 0 then redis.call('HSET', counts, id, others) end\n"
    "  end\n"
    "  return others\n"
    "end\n"
    "for _, hold in ipairs(redis.call('ZRANGEBYSCORE', ends, '-inf', whole(now), 'LIMIT', 0, 2048)) do\n"
    "  set(hold, 0)\n"
    "  redis.call('ZREM', ends, hold)\n"
    "end\n"
    "for at = 9, #input, 24 do\n"
    "  local id, count = struct.unpack('>c8I8', input, at)\n"
    "  out[#out + 1] = struct.pack('>I8', set(id .. me, count))\n"
    "end\n"
    "redis.call('PEXPIRE', counts, 6000)\n"
    "redis.call('PEXPIRE', ends, 6000)\n"
    "return table.concat(out)\n";

/*
 * A server's score is twice the time of its latest change, plus one if it is drained, so the latest
 * change wins. A new change comes with its age in place of its time.
 */
static const char drains_script[] = START
    "local log, drains, at, changed = KEYS[1], KEYS[2], 1, 0\n"
    "while at <= #input do\n"
    "  local is_new, drained, time, server\n"
    "  is_new, drained, time, server, at = struct.unpack('>I1I1I8I2c0', input, at)\n"
    "  if is_new == 1 then time = now - time end\n"
    "  changed = changed + redis.call('ZADD', drains, 'GT', 'CH', whole(2 * time + drained), server)\n"
    "end\n"
    "redis.call('ZREMRANGEBYRANK', drains, 0, -1025)\n"
    "if changed > 0 then redis.call('HSET', log, 'drains', whole(now)) end\n"
    "local all = redis.call('ZRANGE', drains, 0, -1, 'WITHSCORES')\n"
    "for i = 1, #all, 2 do\n"
    "  local score = tonumber(all[i + 1])\n"
    "  out[#out + 1] = struct.pack('>I1I1I8I2', 0, score % 2, math.floor(score / 2), #all[i]) .. all[i]\n"
    "end\n"
    "return struct.pack('>I8', tonumber(redis.call('HGET', log, 'drains')) or 0) .. table.concat(out)\n";

/* The first key that is offered for a period stays, until no ticket needs it. */
static const char tickets_script[] = START
    "local tickets, at, latest = KEYS[1], 1, now\n"
    "while at <= #input do\n"
    "  local period, record\n"
    "  period, record, at = struct.unpack('>c24I2c0', input, at)\n"
    "  redis.call('HSETNX', tickets, period, record)\n"
    "end\n"
    "local all = redis.call('HGETALL', tickets)\n"
    "for i = 1, #all, 2 do\n"
    "  local ends = struct.unpack('>I8', all[i + 1])\n"
    "  if ends <= now then\n"
    "    redis.call('HDEL', tickets, all[i])\n"
    "  else\n"
    "    latest = math.max(latest, ends)\n"
    "    out[#out + 1] = all[i] .. struct.pack('>I2', #all[i + 1]) .. all[i + 1]\n"
    "  end\n"
    "end\n"
    "redis.call('PEXPIREAT', tickets, whole(latest / 1000))\n"
    "return table.concat(out)\n";

/*
 * Takes, renews or ends a lease if a name is given, and gives the notices of the others' leases.
 */
static const char leases_script[] = START
    "local log, leases = KEYS[1], KEYS[2]\n"
    "local name, span, notice = struct.unpack('>I2c0I8I4c0', input)\n"
    "local all, granted, old, changed = redis.call('HGETALL', leases), name ~= '', '', false\n"
    "for i = 1, #all, 2 do\n"
    "  local ends, holder = struct.unpack('>I8c8', all[i + 1])\n"
    "  local text = string.sub(all[i + 1], 17)\n"
    "  if ends <= now then\n"
    "    redis.call('HDEL', leases, all[i])\n"
    "    changed = changed or text ~= ''\n"
    "  elseif holder ~= me then\n"
    "    granted = granted and all[i] ~= name\n"
    "    if text ~= '' then\n"
    "      out[#out + 1] = struct.pack('>I2', #all[i]) .. all[i] .. struct.pack('>I4', #text) .. text\n"
    "    end\n"
    "  elseif all[i] == name then\n"
    "    old = text\n"
    "  end\n"
    "end\n"
    "if granted and span > 0 then\n"
    "  redis.call('HSET', leases, name, struct.pack('>I8', now + span) .. me .. notice)\n"
    "elseif granted then\n"
    "  redis.call('HDEL', leases, name)\n"
    "end\n"
    "if changed or (granted and notice ~= old) then redis.call('HSET', log, 'leases', whole(now)) end\n"
    "local version = tonumber(redis.call('HGET', log, 'leases')) or 0\n"
    "return struct.pack('>I8I8I8', now, version, granted and 1 or 0) .. table.concat(out)\n";

/* A secret is stored behind its expiry, and the one that lasts longest stays. */
static const char secret_script[] = START
    "local stored = redis.call('GET', KEYS[1])\n"
    "local expiry = input ~= '' and struct.unpack('>I8', input) or 0\n"
    "if expiry > (stored and struct.unpack('>I8', stored) or now / 1000000) then\n"
    "  redis.call('SET', KEYS[1], input, 'EXAT', whole(expiry))\n"
    "  return input\n"
    "end\n"
    "return stored or ''\n";
/* clang-format on */

const char *const fleet_scripts[SCRIPT_KINDS] = {
    [SCRIPT_POLL] = poll_script,       [SCRIPT_RATES] = rates_script,
    [SCRIPT_COUNTS] = counts_script,   [SCRIPT_DRAINS] = drains_script,
    [SCRIPT_TICKETS] = tickets_script, [SCRIPT_LEASES] = leases_script,
    [SCRIPT_SECRET] = secret_script,
};
