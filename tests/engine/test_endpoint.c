/* Addresses and headers for hosted services. Resolving an endpoint connects to nothing. */
#include "tests/support/test.h"

#include "engine/provider/anthropic.h"
#include "engine/provider/chat.h"
#include "engine/provider/endpoint.h"
#include "engine/provider/responses.h"

static void assert_endpoint(const struct protocol *protocol, const char *base_url, const char *url,
                            const char *first_header)
{
    struct subtx_error err;
    AUTO(http_client_close_pointer) struct http_client *client = NULL;
    assert_ok(http_client_open(&client, &err));
    AUTO(arena_release) struct arena arena = {0};
    struct endpoint endpoint = {0};
    struct subtx_provider_options options = {.base_url = base_url, .key = "secret"};
    assert_system(unsetenv(protocol->vendor->url_variable) == 0);
    assert_ok(endpoint_resolve(&endpoint, &arena, protocol, client, &options, &err));
    assert_string_equal(endpoint.url, url);
    assert_string_equal(endpoint.headers.items[0], first_header);
    assert_null(strstr(endpoint.server.origin, "hidden"));
}

static void the_vendors_own_servers_are_the_default(void **state)
{
    (void)state;
    assert_endpoint(&protocol_responses, NULL, "https://api.openai.com/v1/responses",
                    "Authorization: Bearer secret");
    assert_endpoint(&protocol_anthropic, NULL, "https://api.anthropic.com/v1/messages",
                    "x-api-key: secret");
}

static void the_path_is_added_once_and_before_the_query(void **state)
{
    (void)state;
    assert_endpoint(&protocol_chat, "https://u:hidden@a.invalid/v1/chat/completions/?k=hidden",
                    "https://u:hidden@a.invalid/v1/chat/completions?k=hidden",
                    "Authorization: Bearer secret");
    assert_endpoint(&protocol_chat, "http://chat", "http://chat/chat/completions",
                    "Authorization: Bearer secret");
}

static void only_azure_gets_its_own_key_header(void **state)
{
    (void)state;
    assert_endpoint(&protocol_responses, "https://a.openai.azure.com/openai/v1",
                    "https://a.openai.azure.com/openai/v1/responses", "api-key: secret");
    assert_endpoint(&protocol_responses, "https://notazure.com", "https://notazure.com/responses",
                    "Authorization: Bearer secret");
}

static size_t count_keys(const char *base_url)
{
    struct subtx_error err;
    AUTO(http_client_close_pointer) struct http_client *client = NULL;
    assert_ok(http_client_open(&client, &err));
    AUTO(arena_release) struct arena arena = {0};
    struct endpoint endpoint = {0};
    struct subtx_provider_options options = {.base_url = base_url};
    assert_ok(endpoint_resolve(&endpoint, &arena, &protocol_chat, client, &options, &err));
    return endpoint.secrets.count;
}

static void a_vendors_key_is_only_for_the_vendor_and_its_own_variable(void **state)
{
    (void)state;
    assert_system(setenv("OPENAI_API_KEY", "dummy", 1) == 0);
    assert_system(setenv("OPENAI_BASE_URL", "https://gateway.invalid/mine/v1", 1) == 0);
    assert_int_equal(count_keys(NULL), 1);
    assert_int_equal(count_keys("https://gateway.invalid/mine/v1/"), 1);
    assert_int_equal(count_keys("https://api.openai.com/v1"), 1);
    assert_int_equal(count_keys("https://eu.api.openai.com/v1"), 1);
    assert_int_equal(count_keys("https://gateway.invalid/theirs/v1"), 0);
    assert_int_equal(count_keys("http://api.openai.com/v1"), 0);
    assert_int_equal(count_keys("https://api.openai.com.invalid/v1"), 0);
    assert_int_equal(count_keys("https://api.openai.com@other.invalid/v1"), 0);
}

static void a_key_is_hidden_even_where_a_quotation_is_cut(void **state)
{
    (void)state;
    AUTO(arena_release) struct arena arena = {0};
    struct endpoint endpoint = {0};
    assert_true(list_add(&endpoint.secrets, &arena, "KKKKKKKKKKKKKKKK"));
    for (int before = 980; before < 1010; before++) {
        AUTO(buffer_release) struct buffer quoted = {0};
        endpoint_quote(&endpoint, arena_format(&arena, "%0*dKKKKKKKKKKKKKKKK", before, 0), &quoted);
        assert_true(quoted.size > 980);
        assert_null(strchr(buffer_text(&quoted), 'K'));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_vendors_own_servers_are_the_default),
        cmocka_unit_test(the_path_is_added_once_and_before_the_query),
        cmocka_unit_test(only_azure_gets_its_own_key_header),
        cmocka_unit_test(a_vendors_key_is_only_for_the_vendor_and_its_own_variable),
        cmocka_unit_test(a_key_is_hidden_even_where_a_quotation_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
