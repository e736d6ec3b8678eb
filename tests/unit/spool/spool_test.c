/* The spool and its budget, with real threads and files. */
#include "../base/support.h"
#include "io/backends.h"
#include "io/file.h"
#include "io/temp_file.h"
#include "spool/spool.h"

#if __has_include(<sys/resource.h>)
#include <sys/resource.h>
#endif

struct rig {
    size_t allowed;
    struct memory memory;
    struct loop loop;
    struct task task;
    struct offload *threads;
    struct spool_budget *budget;
    struct spool spool;
    uint64_t seed;
};

static void do_nothing(struct task *task) {
    (void)task;
}

static void set_limits(struct rig *rig, uint64_t memory, uint64_t disk, uint64_t files) {
    char storage[LONGEST_FILE_PATH] = "";
    struct buffer folder = buffer_over(storage, sizeof storage - 1);
    temp_folder_default(&folder);
    spool_budget_configure(rig->budget, (struct spool_amounts){{memory, disk, files}}, storage);
}

static int set_up(void **state) {
    struct rig *rig = *state = memory_zalloc(&memory_system, sizeof *rig);
    rig->allowed = SIZE_MAX;
    rig->memory = memory_allowing(&rig->allowed);
    rig->task.run = do_nothing;
    rig->threads = offload_new(&memory_system, 2);
    rig->budget = spool_budget_new(&rig->memory);
    assert_true(loop_init(&rig->loop, system_factory.create(NULL, &memory_system), &rig->memory));
    set_limits(rig, 64 * MIB, 64 * MIB, 8);
    return 0;
}

static void wait_for_disk(struct rig *rig) {
    while (rig->loop.jobs)
        loop_turn(&rig->loop, NEVER);
}

static uint64_t used(struct rig *rig, enum spool_resource resource) {
    return spool_budget_used(rig->budget).of[resource];
}

static void assert_nothing_is_held(struct rig *rig) {
    wait_for_disk(rig);
    for (unsigned i = 0; i < SPOOL_RESOURCES; i++) {
        assert_int_equal(used(rig, i), 0);
        assert_int_equal(rig->loop.counters.values[COUNTER_SPOOL_MEMORY + i], 0);
    }
}

static int tear_down(void **state) {
    struct rig *rig = *state;
    if (rig->spool.options.loop)
        spool_release(&rig->spool);
    assert_nothing_is_held(rig);
    offload_free(rig->threads);
    spool_budget_free(rig->budget);
    loop_release(&rig->loop);
    memory_free(&memory_system, rig);
    return 0;
}

static struct address client(uint8_t number) {
    return (struct address){{192, 0, 2, number}, 0, ADDRESS_IPV4};
}

static void open_spool(struct rig *rig, enum spool_mode mode, size_t memory, uint64_t file) {
    spool_init(&rig->spool,
               &(struct spool_options){mode, &rig->loop, &rig->task, rig->threads, rig->budget,
                                       client(1), "/no/such/folder", memory, file});
}

static char byte_at(uint64_t offset) {
    return (char)(offset + offset / 251 + offset / 65521);
}

/* Appends one slice of some size, if the spool takes it. Lack of memory counts as being full. */
static enum spool_state append_some(struct rig *rig, uint64_t total) {
    static char bytes[PAGE_BYTES];
    enum spool_state state = spool_advance(&rig->spool);
    uint64_t start = spool_length(&rig->spool);
    if (state != SPOOL_OPEN || start == total)
        return state;
    size_t size = PAGE_BYTES >> random_below(&rig->seed, 3) * random_below(&rig->seed, 9);
    struct slice slice = slice_borrow((struct text){bytes, (size_t)MIN(size, total - start)});
    for (size_t i = 0; i < slice.length; i++)
        bytes[i] = byte_at(start + i);
    return spool_append(&rig->spool, &slice, start + slice.length == total) ? state : SPOOL_FULL;
}

/* Says whether all of it fitted. */
static bool fill(struct rig *rig, uint64_t total) {
    while (spool_length(&rig->spool) < total) {
        enum spool_state state = append_some(rig, total);
        if (state == SPOOL_FULL)
            return false;
        if (state == SPOOL_BUSY)
            wait_for_disk(rig);
    }
    return true;
}

/* Pulls once and checks the bytes. `ranges` counts those that came as ranges of the file. */
static enum body_status read_some(struct rig *rig, size_t *ranges) {
    static char copy[MIB];
    uint64_t start = rig->spool.position;
    struct demand demand = {1 + random_below(&rig->seed, PAGE_BYTES), ranges != NULL};
    struct slice slice;
    enum body_status status = body_pull(&rig->spool.body, demand, &slice);
    const char *bytes = slice_is_file(&slice) ? copy : slice.data;
    if (slice_is_file(&slice) && ranges) {
        assert_int_equal(file_read(slice.owner->file, copy, slice.length, slice.offset),
                         slice.length);
        *ranges += slice.length;
    } else {
        assert_true(slice.length <= demand.limit && !slice_is_file(&slice));
    }
    for (size_t i = 0; i < slice.length; i++)
        if (bytes[i] != byte_at(start + i))
            fail_msg("byte %ju is wrong", (uintmax_t)(start + i));
    slice_release(&slice);
    if (status == BODY_WAIT)
        wait_for_disk(rig);
    return status;
}

static enum body_status read_rest(struct rig *rig, size_t *ranges) {
    enum body_status status;
    do
        status = read_some(rig, ranges);
    while (status == BODY_MORE || (status == BODY_WAIT && spool_has_unread(&rig->spool)));
    return status;
}

static void small_body_needs_no_budget(void **state) {
    struct rig *rig = *state;
    set_limits(rig, 0, 0, 0);
    open_spool(rig, SPOOL_REPLAY, 64 * KIB, UINT64_MAX);
    assert_true(spool_has_room_for(&rig->spool, 16 * KIB) && fill(rig, 16 * KIB));
    assert_int_equal(read_rest(rig, NULL), BODY_LAST);
    assert_false(spool_has_room_for(&rig->spool, MIB));
}

static void large_body_goes_to_disk_and_can_be_read_again(void **state) {
    struct rig *rig = *state;
    open_spool(rig, SPOOL_REPLAY, 64 * KIB, UINT64_MAX);
    assert_true(fill(rig, 5 * MIB + 1));
    assert_true(used(rig, SPOOL_DISK) > 4 * MIB && used(rig, SPOOL_MEMORY) < MIB / 2);
    assert_int_not_equal(read_some(rig, NULL), BODY_FAILED);
    spool_rewind(&rig->spool);
    size_t ranges = 0;
    assert_int_equal(read_rest(rig, &ranges), BODY_LAST);
#ifdef _WIN32
    assert_int_equal(ranges, 0); /* Windows can't say that a range is in memory. */
#else
    assert_true(ranges > 4 * MIB);
#endif
    spool_rewind(&rig->spool);
    assert_int_equal(read_rest(rig, NULL), BODY_LAST);
    assert_int_equal(rig->spool.position, 5 * MIB + 1);
}

static void spent_memory_sends_a_body_to_disk_sooner(void **state) {
    struct rig *rig = *state;
    set_limits(rig, 256 * KIB, 64 * MIB, 8);
    open_spool(rig, SPOOL_REPLAY, 8 * MIB, UINT64_MAX);
    assert_true(fill(rig, 2 * MIB) && used(rig, SPOOL_DISK) > MIB);
    assert_int_equal(read_rest(rig, NULL), BODY_LAST);
}

static void queue_carries_more_than_its_limit_in_any_order_of_events(void **state) {
    struct rig *rig = *state;
    open_spool(rig, SPOOL_QUEUE, 32 * KIB, MIB / 2);
    size_t ranges = 0;
    uint64_t most_disk = 0;
    for (enum body_status status = BODY_MORE; status != BODY_LAST;) {
        bool favours_writer = rig->spool.position / MIB % 2 == 0;
        for (size_t n = random_below(&rig->seed, favours_writer ? 30 : 3); n > 0; n--)
            if (append_some(rig, 12 * MIB) == SPOOL_BUSY && random_below(&rig->seed, 2))
                wait_for_disk(rig);
        status = read_some(rig, &ranges);
        assert_int_not_equal(status, BODY_FAILED);
        assert_true(spool_length(&rig->spool) - rig->spool.position < MIB);
        most_disk = MAX(most_disk, used(rig, SPOOL_DISK));
    }
    assert_true(rig->spool.position == 12 * MIB && ranges == 0 && most_disk >= MIB / 2);
}

static void queue_gives_back_what_has_been_read(void **state) {
    struct rig *rig = *state;
    open_spool(rig, SPOOL_QUEUE, 32 * KIB, 64 * MIB);
    assert_true(fill(rig, 4 * MIB) && used(rig, SPOOL_DISK) > 3 * MIB);
    wait_for_disk(rig);
    assert_int_equal(read_rest(rig, NULL), BODY_LAST);
    assert_nothing_is_held(rig);
}

#ifdef RLIMIT_FSIZE
static void full_disk_loses_nothing(void **state) {
    struct rig *rig = *state;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB + 5, before.rlim_max}), 0);
    open_spool(rig, SPOOL_QUEUE, 32 * KIB, 64 * MIB);
    bool fitted = fill(rig, 4 * MIB);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_false(fitted);
    assert_non_null(strstr(spool_failure(&rig->spool).text, "File too large"));
    while (read_rest(rig, NULL) == BODY_WAIT)
        fill(rig, 4 * MIB);
    assert_int_equal(rig->spool.position, 4 * MIB);
    assert_int_equal(rig->loop.counters.values[COUNTER_SPOOL_DISK_FAILED], 1);
}
#endif

static void spool_can_be_released_with_work_under_way(void **state) {
    struct rig *rig = *state;
    for (int slices = 0; slices < 40; slices++) {
        open_spool(rig, SPOOL_REPLAY, 1, UINT64_MAX);
        for (int i = 0; i < slices; i++)
            if (append_some(rig, UINT64_MAX) == SPOOL_BUSY)
                wait_for_disk(rig);
        struct slice kept;
        assert_int_not_equal(body_pull(&rig->spool.body, (struct demand){100, true}, &kept),
                             BODY_FAILED);
        spool_release(&rig->spool);
        wait_for_disk(rig);
        assert_int_equal(used(rig, SPOOL_FILES), slice_is_file(&kept));
        slice_release(&kept);
        assert_nothing_is_held(rig);
    }
}

static void each_allocation_may_fail(void **state) {
    struct rig *rig = *state;
    bool has_succeeded = false;
    for (size_t allowed = 0; !has_succeeded; allowed++) {
        assert_true(allowed < 1000);
        rig->allowed = allowed;
        rig->seed = 0;
        open_spool(rig, SPOOL_REPLAY, 32 * KIB, UINT64_MAX);
        has_succeeded = fill(rig, 400 * KIB) && read_rest(rig, NULL) == BODY_LAST;
        spool_release(&rig->spool);
        assert_nothing_is_held(rig);
    }
}

static uint64_t take_all(struct spool_usage *usage, enum spool_resource resource) {
    while (spool_usage_add(usage, resource, 1) == SPOOL_GRANTED)
        continue;
    return usage->held.of[resource];
}

static struct spool_usage usage_for(struct rig *rig, struct address address) {
    return (struct spool_usage){.budget = rig->budget, .loop = &rig->loop, .client = address};
}

static void give_all(struct spool_usage *usages, size_t count) {
    for (size_t i = 0; i < count * SPOOL_RESOURCES; i++)
        spool_usage_remove(&usages[i / SPOOL_RESOURCES], i % SPOOL_RESOURCES, UINT64_MAX);
}

static void client_holds_no_more_than_it_leaves(void **state) {
    struct rig *rig = *state;
    set_limits(rig, 0, 0, 800);
    struct address network = {{0x20, 1, 0xd, 0xb8}, 0, ADDRESS_IPV6};
    struct address neighbour = network;
    neighbour.ip[15] = 1;
    struct spool_usage usages[] = {usage_for(rig, client(1)), usage_for(rig, client(1)),
                                   usage_for(rig, network), usage_for(rig, neighbour),
                                   usage_for(rig, (struct address){.family = ADDRESS_UNIX})};
    const uint64_t expected[] = {400, 0, 200, 0, 200};
    for (size_t i = 0; i < COUNT_OF(usages); i++)
        assert_int_equal(take_all(&usages[i], SPOOL_FILES), expected[i]);
    give_all(usages, COUNT_OF(usages));
}

static void only_upload_gets_most_of_the_disk_and_a_response_little(void **state) {
    struct rig *rig = *state;
    set_limits(rig, 0, 800, 0);
    struct spool_usage usages[] = {usage_for(rig, client(1)), usage_for(rig, client(1)),
                                   usage_for(rig, client(2))};
    const uint64_t expected[] = {700, 0, 50};
    for (size_t i = 0; i < COUNT_OF(usages); i++)
        assert_int_equal(take_all(&usages[i], SPOOL_DISK), expected[i]);
    give_all(usages, COUNT_OF(usages));
    usages[0].is_optional = true;
    assert_int_equal(take_all(&usages[0], SPOOL_DISK), 200);
    give_all(usages, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(small_body_needs_no_budget),
        TEST(large_body_goes_to_disk_and_can_be_read_again),
        TEST(spent_memory_sends_a_body_to_disk_sooner),
        TEST(queue_carries_more_than_its_limit_in_any_order_of_events),
        TEST(queue_gives_back_what_has_been_read),
#ifdef RLIMIT_FSIZE
        TEST(full_disk_loses_nothing),
#endif
        TEST(spool_can_be_released_with_work_under_way),
        TEST(each_allocation_may_fail),
        TEST(client_holds_no_more_than_it_leaves),
        TEST(only_upload_gets_most_of_the_disk_and_a_response_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
