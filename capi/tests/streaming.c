// On a CPU with SME: a run keeps the registers that the procedure call standard promises, commits a pending lazy save of
// ZA, and refuses a thread whose vectors have another length. .ci/bindings.sh builds it, and runs it under QEMU.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <tosajit.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) CHECK((call) == TOSAJIT_OK)

static void fail(int line, const char *condition) {
    fprintf(stderr, "line %d: %s (last error: %s)\n", line, condition, tosajit_last_error());
    exit(1);
}

enum { ROWS = 192, DEPTH = 200, COLUMNS = 136, KEPT = 18, LONGEST = 256 };

static const char PRODUCT[] =
    "func.func @main(%a: tensor<1x192x200xi8>, %b: tensor<1x200x136xi8>) -> tensor<1x192x136xi32> {"
    "  %z = \"tosa.const\"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>"
    "  %c = tosa.matmul %a, %b, %z, %z"
    "    : (tensor<1x192x200xi8>, tensor<1x200x136xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x192x136xi32>"
    "  return %c : tensor<1x192x136xi32> }";

static int8_t a[ROWS][DEPTH], b[DEPTH][COLUMNS];
static int32_t c[ROWS][COLUMNS], expected[ROWS][COLUMNS];

static tosajit_status run(tosajit_session *session) {
    tosajit_input inputs[] = {{.data = a, .bytes = sizeof a}, {.data = b, .bytes = sizeof b}};
    return tosajit_session_run(session, inputs, 2, &(tosajit_output){c, sizeof c}, 1, NULL);
}

// Calls `function` with x19 to x28 and d8 to d15 loaded from `kept`, and stores them there afterwards.
tosajit_status call_keeping(tosajit_session *session, tosajit_status (*function)(tosajit_session *), uint64_t *kept);
__asm__(".macro each op, base\n"
        "  \\op x19, x20, [\\base]\n  \\op x21, x22, [\\base, 16]\n  \\op x23, x24, [\\base, 32]\n"
        "  \\op x25, x26, [\\base, 48]\n  \\op x27, x28, [\\base, 64]\n  \\op d8, d9, [\\base, 80]\n"
        "  \\op d10, d11, [\\base, 96]\n  \\op d12, d13, [\\base, 112]\n  \\op d14, d15, [\\base, 128]\n"
        ".endm\n"
        ".text\n"
        "call_keeping:\n"
        "  sub sp, sp, 160\n  each stp, sp\n  stp x2, x30, [sp, 144]\n"
        "  each ldp, x2\n  blr x1\n"
        "  ldp x2, x30, [sp, 144]\n  each stp, x2\n"
        "  each ldp, sp\n  add sp, sp, 160\n  ret\n"
        ".arch armv9-a+sme\n");

#define READ(instruction) __extension__({ uint64_t value; __asm__ volatile(instruction : "=r"(value)); value; })

static void runs_like_a_function(tosajit_session *session) {
    uint64_t kept[KEPT];
    for (int at = 0; at < KEPT; at++) kept[at] = 0x0123456789abcdefULL * (at + 1);
    memset(c, 0, sizeof c);
    OK(call_keeping(session, run, kept));
    for (int at = 0; at < KEPT; at++) CHECK(kept[at] == 0x0123456789abcdefULL * (at + 1));
    CHECK(!memcmp(c, expected, sizeof c));
    CHECK((READ("mrs %0, svcr") & 1) == 0);
}

static void commits_a_lazy_save(tosajit_session *session) {
    static _Alignas(16) uint8_t live[LONGEST * LONGEST], saved[LONGEST * LONGEST];
    uint64_t bytes = READ("rdsvl %0, 1"), rows = bytes - 3;
    _Alignas(16) uint64_t block[2] = {(uintptr_t)saved, rows};
    for (size_t at = 0; at < sizeof live; at++) live[at] = 1 + rand() % 255;
    __asm__ volatile("smstart za");
    for (uint64_t row = 0; row < bytes; row++) {
        __asm__ volatile("mov x12, %0\n ldr za[w12, 0], [%1]" : : "r"(row), "r"(live + row * bytes) : "x12", "memory");
    }
    __asm__ volatile("msr tpidr2_el0, %0" : : "r"(block) : "memory");
    runs_like_a_function(session);
    CHECK(READ("mrs %0, tpidr2_el0") == 0 && READ("mrs %0, svcr") == 0);
    CHECK(!memcmp(saved, live, rows * bytes) && saved[rows * bytes] == 0);
}

static void refuses_another_length(tosajit_session *session) {
    enum { PR_SET_STREAMING_LENGTH = 63 };
    long bytes = READ("rdsvl %0, 1"), other = bytes == 32 ? 64 : 32;
    CHECK(prctl(PR_SET_STREAMING_LENGTH, other, 0L, 0L, 0L) == other);
    CHECK(run(session) != TOSAJIT_OK && strstr(tosajit_last_error(), "length of SME vectors"));
    CHECK(prctl(PR_SET_STREAMING_LENGTH, bytes, 0L, 0L, 0L) == bytes);
    runs_like_a_function(session);
}

int main(void) {
    for (size_t at = 0; at < sizeof a; at++) a[at / DEPTH][at % DEPTH] = rand();
    for (size_t at = 0; at < sizeof b; at++) b[at / COLUMNS][at % COLUMNS] = rand();
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            for (int at = 0; at < DEPTH; at++) expected[row][column] += a[row][at] * b[at][column];

    for (size_t threads = 1; threads <= 2; threads++) {
        tosajit_options *options;
        tosajit_model *model;
        tosajit_session *session;
        OK(tosajit_options_create(&options));
        OK(tosajit_options_set_cpu(options, "native+forcesme"));
        OK(tosajit_options_set_threads(options, threads));
        OK(tosajit_model_create(PRODUCT, strlen(PRODUCT), options, &model));
        OK(tosajit_session_create(model, &session));
        runs_like_a_function(session);
        // With two threads, the other may take all the work.
        if (threads == 1) {
            commits_a_lazy_save(session);
            refuses_another_length(session);
        }
        tosajit_session_destroy(session);
        tosajit_model_destroy(model);
        tosajit_options_destroy(options);
    }
    return 0;
}
