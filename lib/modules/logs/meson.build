lib_sources += files('access_log.c', 'log_file.c', 'log_writer.c', 'module.c', 'named_files.c', 'syslog.c', 'syslog_name.c')
