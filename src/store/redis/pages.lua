-- The pages of one chain, and the sums that they keep up in its tally.
-- This counts exactly as src/chain/ledger/pages.rs does, and judges nothing.

local function text(number) return string.format('%.0f', number) end
local function marked(marks, mark) return math.floor(marks / 2 ^ mark) % 2 == 1 end
local function decoded(json) return json and cjson.decode(json) or nil end

local function new_tally(started)
    local marks = {}
    for mark = 1, MARK_COUNT do marks[mark] = 0 end
    return {
        pages = 0, bytes = 0, rows = 0, listed = 0, distinct = 0, repeats = 0, stale_run = 0, largest = 0,
        totals = 0, marks = marks, covered = 0, lost = false, started = started, touched = 0,
        empty_pages = 0, faulty_pages = 0,
    }
end

local function sheet_at(chain, start) return decoded(redis.call('HGET', chain.key, 'p' .. text(start))) end
local function has_page(chain, start) return redis.call('HEXISTS', chain.key, 'p' .. text(start)) == 1 end

local function is_past_the_end(tally, start)
    return tally.tail ~= nil and tally.tail.onward['end'] ~= nil and start > tally.tail.start
end

-- Counts a reference to a value up or down, and tells whether it was the first or the last.
local function refer(chain, field, sign)
    local count = redis.call('HINCRBY', chain.key, field, sign)
    if count <= 0 then redis.call('HDEL', chain.key, field) end
    return count == (sign > 0 and 1 or 0)
end

-- Counts the references to a page's ids, many to a command. Gives those that other pages have too.
local function refer_to_ids(chain, ids, sign)
    local repeated = {}
    for first = 1, #ids, 16 * IDS_A_COMMAND do
        local fields, kept, dropped = {}, {}, {}
        for at = first, math.min(#ids, first + 16 * IDS_A_COMMAND - 1), 16 do
            fields[#fields + 1] = 'i' .. ids:sub(at, at + 15)
        end
        for at, before in ipairs(redis.call('HMGET', chain.key, unpack(fields))) do
            local count = (before and tonumber(before) or 0) + sign
            if count > 0 then
                kept[#kept + 1], kept[#kept + 2] = fields[at], count == 1 and '1' or text(count)
            else
                dropped[#dropped + 1] = fields[at]
            end
            if count == (sign > 0 and 1 or 0) then
                chain.tally.distinct = chain.tally.distinct + sign
            else
                repeated[#repeated + 1] = fields[at]:sub(2)
            end
        end
        if kept[1] then redis.call('HSET', chain.key, unpack(kept)) end
        if dropped[1] then redis.call('HDEL', chain.key, unpack(dropped)) end
    end
    return table.concat(repeated)
end

-- Adds a page to the sums, or with a sign of -1 takes it out. Gives the ids that others have too.
local function sum(chain, sheet, ids, sign)
    local tally = chain.tally
    tally.pages = tally.pages + sign
    tally.listed = tally.listed + sign * #ids / 16
    if not marked(sheet.marks, POLL) then tally.bytes = tally.bytes + sign * sheet.bytes end
    for mark = 1, MARK_COUNT do
        if marked(sheet.marks, mark - 1) then tally.marks[mark] = (tally.marks[mark] or 0) + sign end
    end
    if sheet.records > 0 and not refer(chain, 'c' .. sheet.content, sign) then
        tally.repeats = tally.repeats + sign
    else
        tally.rows = tally.rows + sign * sheet.records
    end
    if sheet.total and refer(chain, 't' .. sheet.total, sign) then tally.totals = tally.totals + sign end
    return refer_to_ids(chain, ids, sign)
end

local function remove(chain, start)
    local sheet = sheet_at(chain, start)
    if not sheet then return nil end
    sum(chain, sheet, redis.call('HGET', chain.key, 'r' .. text(start)), -1)
    redis.call('HDEL', chain.key, 'p' .. text(start), 'r' .. text(start))
    redis.call('ZREM', chain.starts, text(start))
    return sheet
end

local function insert(chain, start, sheet, ids)
    local tally = chain.tally
    local repeated = sum(chain, sheet, ids, 1)
    tally.largest = math.max(tally.largest, sheet.records)
    tally.total = sheet.total or tally.total
    if sheet.low then
        -- Hexadecimal of one width sorts as its numbers do.
        if not tally.low or sheet.low < tally.low then tally.low = sheet.low end
        if not tally.high or sheet.high > tally.high then tally.high = sheet.high end
    end
    redis.call('HSET', chain.key, 'p' .. text(start), cjson.encode(sheet), 'r' .. text(start), ids)
    redis.call('ZADD', chain.starts, text(start), text(start))
    return repeated
end

local function last_page(chain)
    local start = tonumber(redis.call('ZRANGE', chain.starts, -1, -1)[1])
    return start, sheet_at(chain, start)
end

-- Keeps the failed positions for which `keep` holds, and `added` if there is one.
local function sift_failures(chain, keep, added)
    if not chain.tally.failed_at and not added then return end
    local kept = { added }
    for at in (redis.call('HGET', chain.key, 'failures') or ''):gmatch('%d+') do
        if tonumber(at) ~= added and keep(tonumber(at)) then kept[#kept + 1] = tonumber(at) end
    end
    table.sort(kept)
    kept[MAX_FAILURES + 1] = nil
    chain.tally.failed_at = kept[1]
    for index, at in ipairs(kept) do kept[index] = text(at) end
    redis.call('HSET', chain.key, 'failures', table.concat(kept, ' '))
end

-- Tells whether the failure counts.
local function fail(chain, start, loses_page)
    local tally = chain.tally
    tally.lost = tally.lost or loses_page
    if has_page(chain, start) or start < tally.covered or is_past_the_end(tally, start) then return false end
    sift_failures(chain, function() return true end, start)
    return true
end

local function extend_cover(chain, start, finish)
    local tally = chain.tally
    if start > tally.covered then return end
    local visited = tally.covered
    tally.covered = math.max(tally.covered, finish)
    while visited < tally.covered do
        local starts = redis.call('ZRANGEBYSCORE', chain.starts, '(' .. text(visited), text(tally.covered))
        visited = tally.covered
        for _, at in ipairs(starts) do tally.covered = math.max(tally.covered, sheet_at(chain, tonumber(at))['end']) end
    end
end

-- Gives the page's ids that others have too, or nil if the page does not count.
local function add(chain, start, sheet, ids)
    local unreadable = marked(sheet.marks, UNREADABLE)
    if unreadable and has_page(chain, start) then return nil end
    if chain.tally.pages == 0 or chain.tally.pages == 1 and start == 0 and has_page(chain, 0) then
        remove(chain, 0)
        redis.call('HDEL', chain.key, 'failures')
        local touched = chain.tally.touched
        chain.tally = new_tally(chain.tally.started)
        chain.tally.touched = touched
    end
    local tally = chain.tally
    local is_stale = sheet.records > 0 and redis.call('HEXISTS', chain.key, 'c' .. sheet.content) == 1
    if is_past_the_end(tally, start) and (sheet.records == 0 and not unreadable or is_stale) then return nil end

    local earlier = remove(chain, start)
    if not earlier then
        tally.stale_run = is_stale and tally.stale_run + 1 or 0
    elseif earlier['end'] > sheet['end'] and start <= tally.covered then
        tally.covered = start
    end
    local repeated = insert(chain, start, sheet, ids)
    local last_start, last = last_page(chain)
    while sheet.onward['end'] and last_start > start and (not marked(sheet.marks, NUMBERED) or last.records == 0) do
        remove(chain, last_start)
        tally.covered = math.min(tally.covered, sheet['end'])
        last_start, last = last_page(chain)
    end
    tally.tail = {
        start = last_start, ['end'] = last['end'], records = last.records, digest = last.digest,
        marks = last.marks, onward = last.onward,
    }
    -- The total stated last may have been on a page that is gone.
    if tally.totals == 1 and redis.call('HEXISTS', chain.key, 't' .. tally.total) == 0 then
        for _, at in ipairs(redis.call('ZRANGE', chain.starts, 0, -1)) do
            tally.total = sheet_at(chain, tonumber(at)).total or tally.total
        end
    end
    extend_cover(chain, start, sheet['end'])
    sift_failures(chain, function(at) return at ~= start and at >= tally.covered and not is_past_the_end(tally, at) end)
    return repeated
end

-- Rises with each page that repeats records, moves the total, or has a fault of its own.
local function signs_of_loss(tally)
    local marks = tally.marks[UNREADABLE + 1] + tally.marks[CAPPED + 1] + tally.marks[SKIPS + 1]
    return marks + tally.listed - tally.distinct + math.max(tally.totals - 1, 0)
end

-- Sets the newest page's bit in one of the tally's rows of pages.
local function draw(tally, row, is_set)
    local place = math.min(tally.pages, 32) - 1
    if is_set and not marked(tally[row], place) then tally[row] = tally[row] + 2 ^ place end
end
