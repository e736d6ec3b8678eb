"""A Flash video from any byte on, beside nginx."""


def test_a_video_starts_where_it_does_in_nginx(edge, write, version):
    write("html/a.flv", "0123456789")
    queries = ["", "start=0", "start=4", "a=1&start=9", "start=10", "start=x", "restart=4", "start"]

    def bodies(client):
        return [client.get(f"/a.flv?{query}").body for query in queries]

    site = "location / { flv; }"
    ours = bodies(edge(site).client(version))
    assert ours == bodies(edge.nginx(site).client("http1")) and ours[2].startswith(b"FLV")


def test_a_branch_inherits_it_and_a_nested_location_does_not(edge, write):
    write("html/a.flv", "0123456789")
    write("html/inner/a.flv", "0123456789")
    site = "location / { location /inner/ { } flv; if ($arg_b) { set $a 1; } }"

    def bodies(server):
        targets = ["/inner/a.flv?start=4", "/a.flv?start=4&b=1"]
        return [server.client("http1").get(target).body for target in targets]

    assert bodies(edge(site)) == bodies(edge.nginx(site))
