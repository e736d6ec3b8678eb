/* Runs a target on each line of a file of seeds, in which \r, \n and \xHH are bytes. */
#include "fuzz.h"

static void decode(struct text line, struct buffer *seed) {
    buffer_clear(seed);
    while (line.length) {
        unsigned byte = take_byte(&line);
        if (byte == '\\') {
            unsigned kind = take_byte(&line);
            byte = kind == 'r' ? '\r' : '\n';
            INSIST(kind == 'r' || kind == 'n' || (kind == 'x' && line.length >= 2));
            if (kind == 'x') {
                int high = ascii_hex_value((int)take_byte(&line));
                byte = (unsigned)(high * 16 + ascii_hex_value((int)take_byte(&line)));
            }
        }
        buffer_append_byte(seed, (char)byte);
    }
}

int main(int count, char **arguments) {
    FILE *seeds = count == 2 ? fopen(arguments[1], "r") : NULL;
    INSIST(seeds);
    static char line[1 << 16];
    struct buffer seed = roomy_buffer();
    size_t replayed = 0;
    for (; fgets(line, sizeof line, seeds); replayed++) {
        decode((struct text){line, strcspn(line, "\n")}, &seed);
        struct text input = isolate(buffer_text(&seed));
        fuzz(input);
        free((void *)input.data);
    }
    buffer_release(&seed);
    fclose(seeds);
    return replayed == 0;
}
