// Stands in for `tosajit run` on a compiled model with static inputs, through only the runtime-only library.
//
//   run_compiled run MODEL.tjit [--input X.npy]... --output-dir DIR [--cpu NAME] [--threads N]

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tosajit.h>

enum { MAX_TENSORS = 16 };

static void check(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "error: %s\n", what);
    exit(1);
}

static void ok(tosajit_status status) {
    check(status == TOSAJIT_OK, tosajit_last_error());
}

// The elements of a .npy file are its last bytes.
static void *read_elements(const char *path, size_t bytes) {
    void *data = malloc(bytes);
    FILE *file = fopen(path, "rb");
    check(data && file && fseek(file, -(long)bytes, SEEK_END) == 0 && fread(data, bytes, 1, file) == 1, path);
    fclose(file);
    return data;
}

// Its elements are f32, or integers.
static void write_array(const char *path, const tosajit_tensor *tensor, tosajit_output output) {
    char shape[80] = "";
    size_t width = output.bytes;
    for (size_t axis = 0; axis < tosajit_tensor_rank(tensor); axis++) {
        snprintf(strchr(shape, 0), sizeof shape - strlen(shape), "%zu,", tosajit_tensor_shape(tensor)[axis]);
        width /= tosajit_tensor_shape(tensor)[axis];
    }
    char header[160], kind = tosajit_tensor_type(tensor) == TOSAJIT_TYPE_F32 ? 'f' : 'i';
    int length = snprintf(header, sizeof header, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (%s)}\n", kind, width, shape);
    FILE *file = fopen(path, "wb");
    check(file && fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, length, 0, header) > 0, path);
    check(fwrite(output.data, output.bytes, 1, file) == 1 && fclose(file) == 0, path);
}

int main(int argc, char **argv) {
    const char *paths[MAX_TENSORS], *folder = ".";
    size_t given = 0;
    tosajit_options *options;
    ok(tosajit_options_create(&options));
    check(argc >= 3 && argc % 2 == 1, "see the top of run_compiled.c for the arguments");
    for (char **flag = argv + 3; *flag; flag += 2) {
        if (!strcmp(*flag, "--input") && given < MAX_TENSORS) paths[given++] = flag[1];
        else if (!strcmp(*flag, "--output-dir")) folder = flag[1];
        else if (!strcmp(*flag, "--cpu")) ok(tosajit_options_set_cpu(options, flag[1]));
        else if (!strcmp(*flag, "--threads")) ok(tosajit_options_set_threads(options, strtoul(flag[1], NULL, 10)));
        else check(false, *flag);
    }

    tosajit_compiled *compiled;
    tosajit_model *model;
    tosajit_session *session;
    ok(tosajit_compiled_read_trusted(argv[2], &compiled));
    ok(tosajit_model_create_from_compiled(compiled, options, &model));
    tosajit_compiled_destroy(compiled);
    ok(tosajit_session_create(model, &session));

    size_t count = tosajit_model_output_count(model);
    check(given == tosajit_model_input_count(model) && count <= MAX_TENSORS, "wrong number of tensors");
    tosajit_input inputs[MAX_TENSORS];
    tosajit_output outputs[MAX_TENSORS];
    for (size_t index = 0; index < given; index++) {
        size_t bytes = tosajit_tensor_bytes(tosajit_model_input(model, index));
        inputs[index] = (tosajit_input){.data = read_elements(paths[index], bytes), .bytes = bytes};
    }
    for (size_t index = 0; index < count; index++) {
        size_t bytes = tosajit_tensor_bytes(tosajit_model_output(model, index));
        outputs[index] = (tosajit_output){.data = malloc(bytes), .bytes = bytes};
    }
    ok(tosajit_session_run(session, inputs, given, outputs, count, NULL));

    for (size_t index = 0; index < count; index++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/output_%zu.npy", folder, index);
        write_array(path, tosajit_model_output(model, index), outputs[index]);
    }
    return 0;
}
