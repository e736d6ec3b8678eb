/* A host that uses OpenSSL itself, and is its own TLS server's client. Arguments: certificate, key.
 */
#include <edge/edge.h>

#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>

static int ask(int port, char *answer, int size) {
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    BIO *connection = BIO_new_ssl_connect(context);
    BIO_set_conn_hostname(connection, address);
    BIO_puts(connection, "GET / HTTP/1.1\r\nHost: a\r\n\r\n");
    int length = BIO_read(connection, answer, size);
    BIO_free_all(connection);
    SSL_CTX_free(context);
    return length;
}

int main(int count, char **arguments) {
    if (count != 3)
        return 2;
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0", .tls = EDGE_ON));
    edge_set_tls(edge_server_scope(server),
                 EDGE_TLS(.certificate = arguments[1], .key = arguments[2]));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .body = "both libraries"));
    char answer[512] = "";
    if (edge_start(server) != EDGE_OK || ask(edge_port(server), answer, sizeof answer - 1) <= 0)
        fprintf(stderr, "no answer: %s\n", edge_server_error(server));
    edge_server_free(server);
    return strstr(answer, "both libraries") == NULL;
}
