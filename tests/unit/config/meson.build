unit_tests += {'config_prefix_tree': files('prefix_tree_test.c')}
