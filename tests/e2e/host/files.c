/* The files of test_memory_files.py. */
#include "host.h"

enum {
    LARGE = 300000
};

void add_files(edge_server *server) {
    static char large[LARGE];
    for (size_t i = 0; i < sizeof large; i++)
        large[i] = (char)(i % 251);
    char page[] = "<h1>Front</h1>";
    edge_file_add(server,
                  EDGE_FILE(.path = "memory:/www/index.html", .text = page, .modified = 86400));
    memset(page, 0, sizeof page);
    edge_file_add(server, EDGE_FILE(.path = "memory:/www/deep/large.txt", .bytes = large,
                                    .length = LARGE, .lent = EDGE_ON));
    edge_file_add(server, EDGE_FILE(.path = "memory:/www/empty.txt", .text = ""));
    edge_file_add(server, EDGE_FILE(.path = "memory:/www/app.js", .text = "plain"));
    edge_file_add(server, EDGE_FILE(.path = "memory:/www/app.js.br", .text = "small"));
    edge_file_add(server, EDGE_FILE(.path = "memory:/secret", .text = "key"));

    edge_scope *files =
        edge_location_add(server, EDGE_LOCATION(.prefix = "/files/", .alias = "memory:/www/"));
    edge_set_files(files, EDGE_FILES(.precompressed = EDGE_LIST("br")));
    edge_set_compression(files, EDGE_COMPRESSION(.gzip = EDGE_ON));
    edge_scope *app =
        edge_location_add(server, EDGE_LOCATION(.prefix = "/deep/", .root = "memory:/www"));
    edge_try_files(app,
                   EDGE_TRY_FILES(.paths = EDGE_LIST("$uri"), .fallback = "/files/index.html"));
}
