/* Fabric files as people type them, right and wrong. */
#include "fabric/document.h"
#include "samples.h"

#define HEAD "version: 1\nhosts:\n  h0: [eth0, eth1]\n  h1: [eth0]\nswitches: [tor]\n"
#define LINK(ends, more) "- {between: [" ends "], " more "}\n"

static const char plain[] = "version: 1\nhosts:\n  h0: [eth0]\n  h1: [eth0]\nlinks:\n"
                            "  - {between: [h0/eth0, h1/eth0], rate: 25Gbit}\n";

static void assert_reads_as(const void *bytes, size_t size, const char *expected)
{
    fabric *graph = NULL;
    fault why;

    assert_ok(fabric_parse("f", bytes, size, &graph, &why), why);

    char *text = sample_written(graph);
    assert_string_equal(text, expected);
    free(text);
    fabric_free(graph);
}

static void assert_refused(const char *text, size_t size, const char *cause)
{
    fabric *graph = NULL;
    fault why;

    assert_int_equal(fabric_parse("f", text, size, &graph, &why), PLAIT_ERROR_ARGUMENT);
    assert_contains(why.text, cause);
    assert_null(graph);
}

TEST(the_stored_file_of_version_1_opens)
{
    fabric *graph = sample(STORED_FILE);
    char *text = sample_written(graph);

    assert_string_equal(
        text, "version: 1\nhosts:\n"
              "  h0: {eth0: 198.18.1.1, eth1: 198.18.2.1}\n"
              "  gpu-1: {eth0: 198.18.1.2, eth1: 198.18.2.2, ib0.100: \"fd00::2\"}\n"
              "  spare: [eno1]\nswitches: [tor, spine-1]\naggregators:\n"
              "  a0: {at: tor, address: \"198.18.1.254:7400\"}\n  a1: {at: spare}\nlinks:\n"
              "  - {between: [h0/eth0, tor], rate: 25Gbit, latency: 1500ns}\n"
              "  - {between: [gpu-1/eth0, tor], rate: 25Gbit}\n"
              "  - {between: [h0/eth1, gpu-1/eth1], rate: 2.5Gbit}\n"
              "  - {between: [tor, spine-1], rate: 100Gbit, latency: 800ns}\n"
              "  - {between: [spine-1, spare/eno1], rate: 10Gbit}\n");
    free(text);
    fabric_free(graph);
}

TEST(the_example_in_the_manual_opens)
{
    static char page[1 << 15];
    FILE *from = fopen(FABRICS_PAGE, "r");

    assert_true(from && fread(page, 1, sizeof page - 1, from) && !fclose(from));

    char *start = strstr(page, "```yaml\n") + strlen("```yaml\n");
    *strstr(start, "```") = '\0';
    fabric_free(sample(start));
}

TEST(any_style_gives_the_same_fabric)
{
    static const char *const styles[] = {
        "\xef\xbb\xbf# caf\xc3\xa9\r\nversion: 1 # one\r\nhosts:\r\n  h0:\r\n    - eth0\r\n  "
        "h1:\r\n    eth0:\r\n"
        "switches:\r\nlinks:\r\n- between:\r\n  - h0/eth0\r\n  - h1/eth0\r\n  rate: 25 Gbps\r\n  "
        "latency: 5us",
        "{\n\t\"links\":[{\"rate\":\"25Gb/s\",\"between\":[\"h0\\/eth0\",\"h1/"
        "eth0\"],\"latency\":null}],\n"
        "\t\"hosts\":{\"h0\":{\"eth0\":null},\"h1\":{\"eth0\":\"\"}},\"aggregators\":{},"
        "\"version\":1}",
        "%YAML 1.1\n---\nhosts: {h0: &nics [eth0], h1: *nics}\nversion: '1'\nlinks:\n" LINK(
            "h0/eth0, h1/eth0", "rate: 25GbE") "---\n",
    };
    char wide[2][2 * sizeof plain] = {"\xff\xfe", "\xfe\xff"};

    for (size_t i = 0; i < COUNT_OF(styles); i++)
        assert_reads_as(styles[i], strlen(styles[i]), plain);
    for (size_t big_endian = 0; big_endian < 2; big_endian++) {
        for (size_t i = 0; plain[i]; i++)
            wide[big_endian][2 + 2 * i + big_endian] = plain[i];
        assert_reads_as(wide[big_endian], sizeof wide[0], plain);
    }
}

TEST(a_mistake_gets_its_line_and_cause)
{
    static const char *const cases[][2] = {
        {"", "f:1: the file is empty"},
        {"hello", "f:1: the file is not a map"},
        {"hosts: {h0: []}", "f:1: the file has no version"},
        {"racks: 3\nversion: 2", "f:2: the file has version 2"},
        {"version: one", "f:1: \"one\" is not a version"},
        {"version: 1", "f:1: the fabric has no hosts"},
        {HEAD "lniks: []", "f:6: unknown key \"lniks\"; did you mean links?"},
        {HEAD "switches: []", "f:6: switches is given twice; it was first on line 5"},
        {HEAD "links: {a: b}", "f:6: links must be a list"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "rate: 25"),
         "f:7: link h0/eth0 - tor: \"25\" is not a rate; add a unit"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "\n  rate: 3GB/s"),
         "f:8: link h0/eth0 - tor: \"3GB/s\" counts bytes"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "rate: 25\xc2\xa0G"),
         "\"25\\xc2\\xa0G\" is not a rate"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "latency: 1us"),
         "f:7: link h0/eth0 - tor: it has no rate"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "rate: 1G, latency: 5"), "\"5\" is not a latency"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "rate: 1G, latency: off"),
         "a latency from 0s to 60s"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "speed: 1G"),
         "the keys here are between, rate, latency"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "<<: {rate: 1G}"), "f:7: merge keys"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "rate: *fast"), "f:7: alias *fast has no anchor"},
        {HEAD "links: &all [*all]", "f:6: alias *all lies within its own anchor"},
        {HEAD "links:\n" LINK("h0/eth0, tro", "rate: 1G"), "no switch \"tro\"; did you mean tor?"},
        {HEAD "links:\n" LINK("h1/eth1, tor", "rate: 1G"),
         "host h1 has no NIC \"eth1\"; it has eth0"},
        {HEAD "links:\n" LINK("h0, tor", "rate: 1G"), "h0 is a host, so add a NIC"},
        {HEAD "links:\n" LINK("h0/eth0, tor/1", "rate: 1G"), "name it without a port"},
        {HEAD "links:\n" LINK("h0/eth0", "rate: 1G"), "f:7: a link must be between two ends"},
        {HEAD "links:\n" LINK("h0/eth0, h0/eth1", "rate: 1G"), "joins a host to itself"},
        {HEAD "links:\n" LINK("tor, tor", "rate: 1G"), "joins a switch to itself"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "rate: 1G") LINK("h1/eth0, h0/eth0", "rate: 1G"),
         "f:8: link h1/eth0 - h0/eth0 uses h0/eth0, which is already linked to tor"},
        {HEAD "links:\n" LINK("h0/eth0, tor", "rate: 1G"),
         "f:4: the fabric is split: no links lead from h0 to h1"},
        {HEAD "aggregators: {a: {at: top}}", "f:6: aggregator a is at \"top\""},
        {HEAD "aggregators: {a: {}}", "f:6: aggregator a must be at one"},
        {HEAD "aggregators: {a: {at: tor, address: 'fd00::1:7400'}}",
         "write an address and a port"},
        {HEAD "aggregators: {a: {at: tor}, a: {at: h0}}", "already an aggregator named a"},
        {HEAD "aggregators: {a: {at: tor, address: '[::1]:7'}, b: {at: h0, address: '[0::1]:7'}}",
         "which a already has"},
        {HEAD "---\nversion: 1", "f:7: a second document"},
        {"version: 1\nhosts:\n  h0:\n  h0:", "f:4: there is already a host named h0"},
        {"version: 1\nhosts: {h0: }\nswitches: [h0]", "f:3: there is already a host named h0"},
        {"version: 1\nhosts: {h0: [a, a]}", "host h0 already has a NIC named a"},
        {"version: 1\nhosts: {h0: 10.0.0.1}", "host h0 must have NICs"},
        {"version: 1\nhosts: {h0: {a: 10.0.0.1/33}}", "h0/a has address \"10.0.0.1/33\""},
        {"version: 1\nhosts:\n  h0: {a: '::1'}\n  h1: {a: '0::1'}",
         "f:4: h1/a has address ::1, which h0/a already has"},
        {"version: 1\nhosts: {'a;b': []}", "host name \"a;b\" is not allowed"},
        {"version: 1\nhosts: {h0: [-x]}", "NIC name \"-x\" is not allowed"},
        {"version: 1\nhosts: {h0: [abcdefghijklmnop]}", "more than 15 characters"},
        {"version: 1\nhosts: {\"h\\0\": []}", "f:2: a text holds a zero byte"},
        {"version: 1\nhosts:\n\th0: []", "f:3: YAML allows no tab here"},
        {"version: 1\nhosts: {h0: [a}\n", "; the line is: hosts: {h0: [a}"},
        {"version: 1\n# caf\xe9 noir\n",
         "f:2: invalid trailing UTF-8 octet; save the file as UTF-8"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

TEST(what_is_past_the_limits_is_refused)
{
    char *text = malloc(DOCUMENT_BYTES_MAX + 1);
    size_t used = 0;

    memset(text, '[', DOCUMENT_BYTES_MAX + 1);
    assert_refused(text, DOCUMENT_BYTES_MAX + 1, "larger than 64 MiB");
    assert_refused(text, MIB, "nested more than 8 deep");
    memset(text, 'a', MIB);
    assert_refused(text, MIB, "aaa...\" is longer than 1024 bytes");
    for (int i = 0; i < 1000; i++)
        used += (size_t)sprintf(text + used, "%%TAG !t%d! x\n", i);
    assert_refused(text, used, "more than 100 %TAG directives");
    used = (size_t)sprintf(text, "version: 1\nhosts:\n  h:\n");
    for (int i = 0; i <= FABRIC_HOST_NICS_MAX; i++)
        used += (size_t)sprintf(text + used, "  - eth%d\n", i);
    assert_refused(text, used, "f:36: host h may have at most 32 NICs");
    free(text);
}

TEST(what_is_written_reads_back_the_same)
{
    static const char odd[] =
        "version: 1\nhosts: {null: {no: 10.0.0.1, '0': }, 007: [x]}\nlinks:\n" LINK(
            "null/0, 007/x", "rate: 999999999999999bit, latency: 0s");
    static const char *const texts[] = {odd, "rails:1@1G", "bcube:16x16x16@1G",
                                        "fattree:6@198.734512Mbit", "random:3x50@1G,2.5G"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        fabric *graph = sample(texts[i]);
        char *text = sample_written(graph);
        fabric *copy = sample(text);

        assert_true(fabric_digest(copy) == fabric_digest(graph));
        assert_reads_as(text, strlen(text), text);
        fabric_free(copy);
        free(text);
        fabric_free(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stored_file_of_version_1_opens),
        cmocka_unit_test(the_example_in_the_manual_opens),
        cmocka_unit_test(any_style_gives_the_same_fabric),
        cmocka_unit_test(a_mistake_gets_its_line_and_cause),
        cmocka_unit_test(what_is_past_the_limits_is_refused),
        cmocka_unit_test(what_is_written_reads_back_the_same),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
