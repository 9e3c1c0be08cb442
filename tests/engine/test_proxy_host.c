/* Which hosts the proxy lets through. Nothing here opens a socket or looks up a name. */
#include "tests/support/test.h"

#include "engine/proxy/upstream.h"

static struct host parsed(const char *text)
{
    struct host host;
    if (!host_parse(bytes_of(text), &host))
        fail_msg("%s was refused", text);
    return host;
}

static bool allows(const char *rule, const char *target)
{
    struct host host = parsed(target);
    return host_is_allowed(&host, &(struct list){(void *[]){(void *)rule}, 1, 1});
}

static bool is_local(const char *text, const struct ifaddrs *interfaces)
{
    struct host host = parsed(text);
    return host_is_local(&host, interfaces);
}

static void a_rule_allows_its_own_host_in_any_spelling(void **state)
{
    (void)state;
    assert_true(allows("example.com", "EXAMPLE.com.:8443"));
    assert_true(allows(" Example.COM.:443\r", "example.com:443"));
    assert_true(allows("::1", "[0:0::0001]:80"));
    assert_true(allows("10.0.0.7:80", "[::ffff:a00:7]:80"));
    assert_false(allows("example.com:443", "example.com:80"));
    assert_false(allows("example.com", "a.example.com:80"));
    assert_false(allows("example.com", "example.com.example.org:80"));
    assert_false(allows("localhost", "127.0.0.1:80"));
}

static void a_star_allows_only_subdomains(void **state)
{
    (void)state;
    assert_true(allows("*.example.com", "a.b.Example.com:443"));
    assert_false(allows("*.example.com", "example.com:443"));
    assert_false(allows("*.example.com", "badexample.com:443"));
    assert_false(allows("*.example.com:443", "a.example.com:22"));
    assert_false(allows("*.0.0.1", "127.0.0.1:80"));
}

static void unclear_hosts_are_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",     ".",      "a..b",  "a.b..",   "127.1",      "0x7f000001", "0177.0.0.1",
        "a:0",  "a:",     "a:+80", "a:65536", "2130706433", "1.2.3.256",  "[127.0.0.1]",
        "[::1", "[::1]x", "a@b",   "a/b",     "a\\b",       "a b",        "[fe80::1%25lo]",
    };
    struct host host;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (host_parse(bytes_of(texts[i]), &host))
            fail_msg("%s was taken", texts[i]);
    assert_false(host_parse((struct bytes){"::1\0.a", 6}, &host));
}

static void only_the_public_internet_is_not_local(void **state)
{
    (void)state;
    static const char *const local[] = {
        "0.0.0.0",
        "0.1.2.3",
        "127.255.0.1",
        "10.255.255.255",
        "172.16.0.0",
        "172.31.255.255",
        "192.168.1.1",
        "169.254.1.1",
        "100.64.0.0",
        "100.127.255.255",
        "198.19.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fe80::1",
        "fec0::1",
        "fd00::1",
        "ff02::1",
        "::127.0.0.1",
        "::ffff:127.0.0.1",
        "::ffff:0:10.0.0.1",
        "64:ff9b::10.0.0.1",
        "64:ff9b:1::1",
        "2002:7f00:1::",
        "2001:0:1::1",
    };
    static const char *const public[] = {
        "9.255.255.255",  "11.0.0.0",         "172.15.255.255",     "172.32.0.0",
        "100.63.255.255", "100.128.0.0",      "192.0.2.1",          "223.255.255.255",
        "2001:db8::1",    "::ffff:192.0.2.1", "64:ff9b::192.0.2.1", "2002:c000:201::",
    };
    for (size_t i = 0; i < COUNT_OF(local); i++)
        if (!is_local(local[i], NULL))
            fail_msg("%s is local", local[i]);
    for (size_t i = 0; i < COUNT_OF(public); i++)
        if (is_local(public[i], NULL))
            fail_msg("%s is public", public[i]);
}

static void this_machines_public_addresses_are_local(void **state)
{
    (void)state;
    struct sockaddr_in four = {AF_INET, .sin_addr = {htonl(0xc0000201)}};
    struct sockaddr_in6 six = {AF_INET6, .sin6_addr = parsed("2001:db8::1").address};
    struct ifaddrs interfaces[] = {
        {.ifa_next = &interfaces[1]},
        {.ifa_next = &interfaces[2], .ifa_addr = (struct sockaddr *)&four},
        {.ifa_addr = (struct sockaddr *)&six},
    };
    assert_true(is_local("192.0.2.1", interfaces));
    assert_true(is_local("64:ff9b::192.0.2.1", interfaces));
    assert_true(is_local("2001:db8::1", interfaces));
    assert_false(is_local("192.0.2.2", interfaces));
}

static bool goes_direct(const char *no_proxy, const char *target)
{
    assert_system(clearenv() == 0 && setenv("all_proxy", "127.0.0.1:1", 1) == 0 &&
                  setenv("NO_PROXY", no_proxy, 1) == 0);
    AUTO(upstream_release) struct upstream upstream = {0};
    upstream_choose(&(struct request_head){.host = parsed(target)}, &upstream);
    return !upstream.variable;
}

static void no_proxy_takes_domains_ports_and_ranges(void **state)
{
    (void)state;
    assert_true(goes_direct("*", "example.com:80"));
    assert_true(goes_direct("a, .example.com", "b.Example.com:80"));
    assert_true(goes_direct("example.com:80", "example.com:80"));
    assert_true(goes_direct("10.0.0.0/8,::1", "10.1.2.3:80"));
    assert_true(goes_direct("10.0.0.0/8,::1", "[::1]:80"));
    assert_false(goes_direct("10.0.0.0/8,,", "11.1.2.3:80"));
    assert_false(goes_direct("example.com:81", "example.com:80"));
    assert_false(goes_direct("example.com", "badexample.com:80"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_allows_its_own_host_in_any_spelling),
        cmocka_unit_test(a_star_allows_only_subdomains),
        cmocka_unit_test(unclear_hosts_are_refused),
        cmocka_unit_test(only_the_public_internet_is_not_local),
        cmocka_unit_test(this_machines_public_addresses_are_local),
        cmocka_unit_test(no_proxy_takes_domains_ports_and_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
