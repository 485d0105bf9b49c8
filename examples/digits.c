// Reads ten handwritten digits through the C interface, in the three steps of a delegate.
//
//   cc examples/digits.c $(pkg-config --cflags --libs tosajit) -o digits
//   ./digits examples/digits/model.mlir examples/digits/input.npy

#include <stdio.h>
#include <tosajit.h>

enum { DIGITS = 10, PIXELS = 8 * 8 };

// A session keeps its model alive, so it is all that the delegate holds.
static tosajit_status init(const char *path, tosajit_session **session) {
    tosajit_model *model;
    tosajit_status status = tosajit_model_create_from_file(path, NULL, &model);
    if (status == TOSAJIT_OK) status = tosajit_session_create(model, session);
    tosajit_model_destroy(model);
    return status;
}

static tosajit_status execute(tosajit_session *session, const int8_t *images, int32_t *digits) {
    tosajit_input input = {.data = images, .bytes = DIGITS * PIXELS};
    tosajit_output output = {.data = digits, .bytes = DIGITS * sizeof *digits};
    return tosajit_session_run(session, &input, 1, &output, 1, NULL);
}

// The elements of a .npy file are its last bytes.
static bool read_images(const char *path, int8_t *images) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    bool complete = fseek(file, -DIGITS * PIXELS, SEEK_END) == 0 && fread(images, PIXELS, DIGITS, file) == DIGITS;
    fclose(file);
    return complete;
}

int main(int argc, char **argv) {
    int8_t images[DIGITS * PIXELS];
    if (argc != 3 || !read_images(argv[2], images)) {
        fprintf(stderr, "usage: digits MODEL IMAGES.npy, where IMAGES.npy holds ten 8x8 images of int8\n");
        return 2;
    }

    tosajit_session *session = NULL;
    int32_t digits[DIGITS];
    tosajit_status status = init(argv[1], &session);
    if (status == TOSAJIT_OK) status = execute(session, images, digits);
    tosajit_session_destroy(session);
    if (status != TOSAJIT_OK) {
        fprintf(stderr, "error: %s\n", tosajit_last_error());
        return 1;
    }
    for (int index = 0; index < DIGITS; index++) printf("%d%c", digits[index], index + 1 < DIGITS ? ' ' : '\n');
    return 0;
}
