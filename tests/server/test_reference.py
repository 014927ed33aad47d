def test_the_docs_page_shows_every_route_and_loads_nothing(server):
    page = server.http.get("/docs").text
    for path in server.http.get("/openapi.json").json()["paths"]:
        assert f" {path}</h2>" in page
    assert "<dt>output</dt><dd>speech, rest (default: speech)</dd>" in page
    assert "<script" not in page
    assert "//" not in page
