# What is worth running under ThreadSanitizer too: meson test --suite threads
replies = executable(
  'replies',
  'replies_test.c',
  c_args: '-D_POSIX_C_SOURCE=200809L',
  dependencies: [libedge_dep, posix_threads],
)
test('replies', replies, suite: 'threads', timeout: 120)
