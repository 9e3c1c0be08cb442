/* A request to the proxy is refused, or is passed on as one request that means the same. */
#include "fuzz/support/fuzz.h"

#include "engine/proxy/head.h"

static void check_host(const struct host *host)
{
    assert_true(host->port > 0);
    for (const char *at = host->name; *at; at++)
        assert_true(*at > ' ' && *at < 127 && !strchr("/@\\%*?#", *at));
    struct list rules = {(void *[]){(void *)host->name}, 1, 1};
    assert_true(host_is_allowed(host, &rules));
}

static void check_lines(const struct buffer *head)
{
    const char *text = buffer_text(head);
    assert_true(strlen(text) == head->size);
    assert_true(strstr(text, "\r\n\r\n") == text + head->size - 4);
    for (size_t i = 0; i < head->size; i++)
        assert_true((text[i] == '\r') == (text[i + 1] == '\n'));
    const char *host = strcasestr(text, "\nHost:");
    assert_true(host && !strcasestr(host + 1, "\nHost:"));
    assert_null(strcasestr(text, "\nProxy-Authorization:"));
}

void fuzz_one(struct bytes input)
{
    AUTO(buffer_release) struct buffer response = {0};
    if (head_status(input) != 0)
        head_forward_response(input, BODY_DROPPED, &response);
    uint64_t size = 0;
    assert_true(!head_parse_chunk(input, &size) || size < UINT64_C(1) << 60);

    struct request_head request;
    if (head_parse_request(input, &request))
        return;
    check_host(&request.host);
    AUTO(buffer_release) struct buffer head = {0};
    head_forward_request(&request, "", &head);
    check_lines(&head);
    struct request_head again;
    assert_null(head_parse_request(buffer_bytes(&head), &again));
    assert_string_equal(again.host.name, request.host.name);
    assert_true(again.host.port == request.host.port && again.is_tunnel == request.is_tunnel);
    assert_true(request.is_tunnel ||
                (again.is_chunked == request.is_chunked && again.body_bytes == request.body_bytes));
}
