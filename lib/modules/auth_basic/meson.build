lib_sources += files(
  'auth_basic.c',
  'module.c',
  'named_user_files.c',
  'password_hash.c',
  'password_queue.c',
  'passwords.c',
  'user_file.c',
  'user_file_loader.c',
  'user_file_reader.c',
)
