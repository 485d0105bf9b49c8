// Reads ten handwritten digits with a model that is linked into the program. It first gives up the right to make memory
// executable, as a locked-down device would. CMakeLists.txt builds it.

#include <stdio.h>
#include <sys/prctl.h>
#include <tosajit.h>

// They are in Linux 6.3 and later.
#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#define PR_MDWE_REFUSE_EXEC_GAIN 1
#endif

enum { DIGITS = 10, PIXELS = 8 * 8 };

// From `tosajit compile -o model.o`.
extern const tosajit_object model_tjit;

static tosajit_status read_digits(const int8_t *images, int32_t *digits) {
    tosajit_compiled *compiled = NULL;
    tosajit_model *model = NULL;
    tosajit_session *session = NULL;
    tosajit_input input = {.data = images, .bytes = DIGITS * PIXELS};
    tosajit_output output = {.data = digits, .bytes = DIGITS * sizeof *digits};

    tosajit_status status = tosajit_compiled_link_trusted(&model_tjit, &compiled);
    if (status == TOSAJIT_OK) status = tosajit_model_create_from_compiled(compiled, NULL, &model);
    if (status == TOSAJIT_OK) status = tosajit_session_create(model, &session);
    if (status == TOSAJIT_OK) status = tosajit_session_run(session, &input, 1, &output, 1, NULL);
    tosajit_session_destroy(session);
    tosajit_model_destroy(model);
    tosajit_compiled_destroy(compiled);
    return status;
}

int main(void) {
    if (prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, 0L, 0L, 0L) != 0) perror("executable memory is still allowed");

    int8_t images[DIGITS * PIXELS];
    int32_t digits[DIGITS];
    if (fread(images, PIXELS, DIGITS, stdin) != DIGITS) {
        fprintf(stderr, "usage: linked < IMAGES, which holds ten 8x8 images of int8\n");
        return 2;
    }
    if (read_digits(images, digits) != TOSAJIT_OK) {
        fprintf(stderr, "error: %s\n", tosajit_last_error());
        return 1;
    }
    for (int index = 0; index < DIGITS; index++) printf("%d%c", digits[index], index + 1 < DIGITS ? ' ' : '\n');
    return 0;
}
